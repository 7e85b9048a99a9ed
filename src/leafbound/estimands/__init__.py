"""What a forest can be asked to estimate."""
