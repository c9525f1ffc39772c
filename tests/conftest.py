import os

import pytest
from hypothesis import settings

from sqltree.training import counting, dataset
from tests.support.servers import postgres_url, spark  # noqa: F401 (fixtures)
from tests.support.sites import site  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture
def as_if_large(monkeypatch):
    """Small tables take the roads of large ones: packed bins, subtraction and refinement."""
    monkeypatch.setattr(dataset, "SMALL_TABLE_ROWS", 10)
    monkeypatch.setattr(dataset, "MIN_REFINED_ROWS", 10)
    monkeypatch.setattr(dataset, "MIN_REFINED_KEYS", 10)
    monkeypatch.setattr(counting, "MIN_LARGE_LEVEL", 10)
    monkeypatch.setattr(counting, "MIN_STORED_VALUES", 10)
    monkeypatch.setattr(counting, "MIN_SUBTRACTED_ENTRIES", 5)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `-n 2 --dist loadgroup`, only one worker has to start Spark."""
    for item in items:
        if "spark" in item.name:
            item.add_marker(pytest.mark.xdist_group("spark"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI every engine and oracle is installed, so a skip there is a failure."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("SQLTREE_NO_SKIPS"):
        report.outcome = "failed"
    return report
