"""A query's weights, and the sums that follow from them."""
