"""The self-contained web page about a model."""
