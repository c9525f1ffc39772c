"""A model for people to look at: text, tables, pictures and a web page."""
