"""`sqltree doctor`."""

from contextlib import nullcontext

import click

from sqltree.api.database import connect
from sqltree.api.doctor import examine
from sqltree.cli import messages


def doctor(*, db: str, show_sql: bool) -> int:
    """Print each check as it ends, and give the exit status."""
    differing = 0
    with messages.showing_sql() if show_sql else nullcontext(), connect(db) as database:
        for finding in examine(database):
            if finding.difference is None:
                click.echo(f"ok       {finding.check}")
            else:
                click.echo(f"DIFFERS  {finding.check}: {finding.difference}")
                differing += 1
    if differing:
        click.echo(f"{differing} of the checks failed. Do not rely on sqltree with this database yet.")
    else:
        click.echo("This database gives the same trees and predictions as DuckDB.")
    return int(differing > 0)
