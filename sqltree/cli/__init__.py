"""The `sqltree` command. It translates flags, and leaves the work to `api` and `export`."""

import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from sqltree.cli import messages
from sqltree.cli.commands import sqltree
from sqltree.engines.interrupts import ending_like_ctrl_c
from sqltree.errors import SqltreeError
from sqltree.terms import using_flags

SIGNALLED = 128  # shells report a signal as this plus its number
INTERRUPTED = 130  # which for Ctrl-C is 2


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    with ending_like_ctrl_c() as signals:
        status = run(arguments)
    sys.exit(SIGNALLED + signals[0] if signals else status)


def run(arguments: Sequence[str] | None) -> int:
    """Run one command, and give its exit status."""
    try:
        with using_flags(), messages.showing_warnings():
            return sqltree.main(arguments, prog_name="sqltree", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        messages.say(f"Error: {error.format_message()}")
        messages.say(f"See '{error.ctx.command_path if error.ctx else 'sqltree'} --help'.")
        return error.exit_code
    except SqltreeError as error:
        messages.say(f"Error: {error}")
        return 1
    except click.Abort:
        messages.say("Interrupted.")
        return INTERRUPTED
