"""What the estimators return: figures and findings, then their text."""
