"""Running the `sqltree` command in this process, which spares each test a second of imports."""

import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from sqltree.cli import run


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str


def run_command(arguments):
    stdout, stderr = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True), io.StringIO()
    with redirect_stdout(stdout), redirect_stderr(stderr):
        status = run([str(argument) for argument in arguments])
    return Outcome(status, stdout.buffer.getvalue().decode(), stderr.getvalue())
