import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.repository import Repository

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

CACHE = Path(__file__).parents[1] / ".test_cache"


def pytest_xdist_auto_num_workers():
    """Tests spend half of their time waiting for servers, holds and registries."""
    return min(2 * os.cpu_count(), 12)


@pytest.fixture(autouse=True, scope="session")
def _own_machine():
    """No test sees the developer's git settings or caches. Downloaded tools are kept between runs."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("LOCUM_", "GIT_AUTHOR", "GIT_COMMITTER")) or name == "PYTHONDONTWRITEBYTECODE":
                patch.delenv(name)
        patch.setenv("XDG_CACHE_HOME", str(CACHE))
        patch.setenv("LOCUM_UPSTREAM", "off")
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("PATH", f"{os.environ['PATH']}:{Path(sys.executable).parent}")
        yield


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCUM_HOME", str(tmp_path / "locum-home"))
    # A test that forgets to name its advisories gets an error, not a download.
    monkeypatch.setenv("LOCUM_ADVISORIES", str(tmp_path / "advisories"))


@pytest.fixture
def repository(tmp_path):
    return Repository.create(tmp_path / "project")
