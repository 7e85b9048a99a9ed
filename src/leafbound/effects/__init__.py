"""Treatment effects: from a study to its scores, and to the averages, tests and policies that follow from them."""
