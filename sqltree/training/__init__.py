"""From a table to a model: profile, bin, grow level by level, prune."""
