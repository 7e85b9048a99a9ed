"""Choosing the scale, and the stages of a boosted fit."""
