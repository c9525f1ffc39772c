"""Acting in the middle of a job."""

import logging
from contextlib import contextmanager


@contextmanager
def before_statement(number, action):
    """Call `action` just before that statement is sent. Gives the statements so far."""
    sent = []

    def watch(record):
        sent.append(record.getMessage())
        if len(sent) == number:
            action()

    log = logging.getLogger("sqltree.sql")
    level = log.level
    log.setLevel(logging.DEBUG)
    log.addFilter(watch)
    try:
        yield sent
    finally:
        log.removeFilter(watch)
        log.setLevel(level)
