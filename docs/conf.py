"""Sphinx's settings for the manual. `make docs` builds it."""

from leafbound import __version__

project = "leafbound"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["README.md", "templates"]
templates_path = ["templates"]
default_role = "code"
myst_heading_anchors = 3
autodoc_typehints = "none"
napoleon_custom_sections = [("Attributes", "params_style")]
strip_signature_backslash = True  # Keeps the underscore that ends a fitted attribute's name.
smartquotes = False
napoleon_use_rtype = False
html_theme = "furo"
html_title = "leafbound"
html_show_copyright = False
html_copy_source = False
