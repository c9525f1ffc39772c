"""`python -m sqltree` is the `sqltree` command."""

from sqltree.cli import main

main()
