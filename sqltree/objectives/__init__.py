"""What a tree minimises: the sums that a row adds, a split's gain from them, and a node's value."""
