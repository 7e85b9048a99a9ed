"""Every constant that was fitted by experiment, and not derived. Budgets and size limits stand beside their code."""
