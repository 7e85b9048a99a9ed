"""The container of a model file, and forests in it."""
