"""Engines that are reached through a client, and that sqltree only reads: a base, and a module a client."""
