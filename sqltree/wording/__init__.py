"""Splits, rules and figures in words, shared by the exports and the displays."""
