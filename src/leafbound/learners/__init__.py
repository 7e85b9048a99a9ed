"""The parts that predict, and their blend."""
