"""Draws a tree as SVG, PNG or DOT."""
