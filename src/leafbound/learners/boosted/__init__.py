"""Gradient boosting of oblivious trees, in several chains that each hold out one fold of the units."""
