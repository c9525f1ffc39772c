"""Before the tree grows: profile the target and the features, choose bins, and stage the rows."""
