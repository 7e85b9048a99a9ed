"""Honest sampling, partition rules, growing and routing."""
