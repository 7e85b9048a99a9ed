"""From a forest's weights to answers."""
