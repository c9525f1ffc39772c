"""sqltree and its peers, side by side. docs/performance.md gives the method and the current figures."""
