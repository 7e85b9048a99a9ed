"""Rate studies, learning curves and test problems."""
