"""The progress bar shows on a terminal, and nowhere else."""

import io
import sys
import threading

import pytest

from sqltree.api import progress


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.drawn = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        if "Level [3]" in text:
            self.drawn.set()
        return super().write(text)


@pytest.fixture(autouse=True)
def capable_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")


def test_a_long_job_shows_its_last_report(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    with progress.progress_bar() as report:
        report(3, 8, "Level [3]")
        assert sys.stderr.drawn.wait(timeout=30)
    assert "\x1b[?25h" in sys.stderr.getvalue()  # the cursor is shown again


def test_a_short_job_shows_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "DELAY_SECONDS", 600)
    with progress.progress_bar() as report:
        report(3, 8, "Level [3]")
    assert sys.stderr.getvalue() == ""


def test_a_log_file_gets_nothing(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    with progress.progress_bar() as report:
        report(3, 8, "Level [3]")
    assert capsys.readouterr() == ("", "")
