"""The plain forest for SHAP and Treelite."""

from leafbound.files.export import to_matrix, to_shap, to_treelite

__all__ = ["to_matrix", "to_shap", "to_treelite"]
