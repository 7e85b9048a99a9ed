"""Statements, bounds, rates and critical values."""
