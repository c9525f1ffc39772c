"""`python -m sqltree` is the `sqltree` command."""

from sqltree.cli import main

if __name__ == "__main__":
    main()
