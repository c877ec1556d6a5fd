import shutil
from datetime import timedelta

import pytest

from locum.forges.repository import Repository
from locum.system import clock, folders
from tests.support.index import Index
from tests.support.practice import Practice


@pytest.fixture
def index():
    with Index() as served:
        yield served


@pytest.fixture
def practice(tmp_path):
    made = Practice.create(tmp_path / "a project")
    yield made
    if made.path.exists():
        shutil.rmtree(folders.cache("projects", Repository.find(made.path).identity), ignore_errors=True)


@pytest.fixture
def later(monkeypatch):
    """Moves the clock of rounds that run in this process."""
    real = clock.now
    return lambda days: monkeypatch.setattr(clock, "now", lambda: real() + timedelta(days=days))
