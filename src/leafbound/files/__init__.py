"""Tables in and out, model files and export."""
