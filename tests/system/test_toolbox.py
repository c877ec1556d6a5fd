import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from locum.rules.errors import BadInput
from locum.system import toolbox


@pytest.fixture
def fetches(tmp_path, monkeypatch):
    """An empty toolbox whose downloads are only counted."""
    asked = []

    def fetch(specs, draft, _prefix):
        asked.append(specs)
        (draft / "bin").mkdir(parents=True)
        time.sleep(0.1)
        (draft / "complete").touch()

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(toolbox, "_fetch", fetch)
    return asked


def a_program(path, version):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\necho {path.name} {version}\n")
    path.chmod(0o755)
    return path


def test_a_program_on_the_path_is_used_only_if_it_is_new_enough(tmp_path, monkeypatch, fetches):
    new, old = a_program(tmp_path / "new/bwrap", "0.12.0"), a_program(tmp_path / "old/bwrap", "0.8.0")
    monkeypatch.setenv("PATH", str(new.parent))
    assert (toolbox.program("bwrap"), fetches) == (new, [])
    monkeypatch.setenv("PATH", str(old.parent))
    assert toolbox.program("bwrap") == toolbox.install(fetches[0]) / "bin/bwrap"


def test_uv_is_the_users_own_but_never_a_shim_or_one_in_the_current_folder(tmp_path, monkeypatch):
    own, shim = a_program(tmp_path / "bin/uv", "1.0"), a_program(tmp_path / "shims/uv", "1.0")
    monkeypatch.setenv("PATH", f"{shim.parent}:{own.parent}")
    assert toolbox.program("uv") == own
    monkeypatch.chdir(own.parent)
    monkeypatch.setenv("PATH", f"{shim.parent}:.")
    assert not toolbox.program("uv").resolve().is_relative_to(tmp_path)


def test_installs_at_the_same_time_fetch_once_and_see_it_whole(fetches):
    with ThreadPoolExecutor(4) as threads:
        whole = threads.map(lambda specs: (toolbox.install(specs) / "complete").exists(), [["a", "b"], ["b", "a"]] * 2)
    assert list(whole) == [True] * 4
    assert fetches == [["a", "b"]]


def test_what_a_killed_install_left_is_not_used(fetches):
    prefix = toolbox.install(["a"])
    (prefix / "complete").rename(prefix / "half")
    prefix.rename(prefix.with_suffix(".draft"))
    assert sorted(path.name for path in toolbox.install(["a"]).iterdir()) == ["bin", "complete"]


@pytest.mark.parametrize("spec", ["other::go", "https://conda.example/go.conda", "./go", "go[channel=other]", "", "-a"])
def test_a_tool_comes_from_nowhere_else(spec, fetches):
    with pytest.raises(BadInput, match="is not a tool"):
        toolbox.install([spec])


@pytest.mark.slow
def test_a_real_package_is_installed_and_runs():
    bwrap = Path(toolbox.install(["bubblewrap=0.11.1"]), "bin/bwrap")
    assert subprocess.check_output([bwrap, "--version"], text=True) == "bubblewrap 0.11.1\n"


@pytest.mark.slow
def test_a_version_that_does_not_exist_is_named():
    with pytest.raises(BadInput, match=r"cannot supply bubblewrap=0\.0\.1"):
        toolbox.install(["bubblewrap=0.0.1"])
