"""Numbers and dates that are written as text, in a file or in a frame. These modules need Arrow."""
