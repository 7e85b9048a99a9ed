"""Treatment effects: cases whose true effect is known, the peers, and the tables that compare them."""
