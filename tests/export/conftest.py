from pathlib import Path

import pytest

from tests.support import warehouses
from tests.support.marks import marked


@pytest.fixture(scope="module", params=marked(warehouses.DIALECTS))
def warehouse(request, tmp_path_factory):
    with warehouses.opened(request.param, request, tmp_path_factory.mktemp("rows")) as opened:
        yield opened


@pytest.fixture
def no_profile_of_the_user(monkeypatch, tmp_path):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")
    monkeypatch.delenv("DBT_PROFILES_DIR", raising=False)
    monkeypatch.delenv("DBT_ENGINE_PROFILES_DIR", raising=False)
