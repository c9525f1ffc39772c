"""Queries that read the training rows: to send them down a tree, and to add them up.

A row's `node` numbers its node within the present level.
"""
