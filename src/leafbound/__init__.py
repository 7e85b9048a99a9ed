"""Honest forests that say how far each prediction can be trusted, and what limits it."""
