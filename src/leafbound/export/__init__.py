"""The plain forest for SHAP and Treelite."""

from leafbound.export.targets import to_matrix, to_shap, to_treelite

__all__ = ["to_matrix", "to_shap", "to_treelite"]
