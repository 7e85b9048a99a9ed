"""Seeded random problems whose regression function is known."""
