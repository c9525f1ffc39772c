"""Puts splits, rules and figures into words, for the exports and the displays."""
