import os
from pathlib import Path

import pytest

from tests.support.advisories import publish


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    """A fleet's reports and clones go with the test. The tools are still shared."""
    tools = Path(os.environ["XDG_CACHE_HOME"], "locum/tools")
    tools.mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache/locum").mkdir(parents=True)
    (tmp_path / "cache/locum/tools").symlink_to(tools)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    publish(folder=tmp_path / "advisories")
