"""Queries that read staged rows: to send them down a tree, to add them up, and to choose splits.

A `slot` numbers a node within its level.
"""
