"""Fitted estimators in model files."""
