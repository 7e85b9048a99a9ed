"""From a user's settings to the plan by which trees are grown."""
