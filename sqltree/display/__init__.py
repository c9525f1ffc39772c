"""Shows a tree to people: as text, tables, pictures and a web page."""
