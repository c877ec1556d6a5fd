"""Rounds through the command line: idle, with one upgrade, and on a ledger a thousand times as long."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.ledgers import large
from locum.system import folders, toolbox
from tests.support.advisories import flaw, publish
from tests.support.practice import Practice

LOCUM = str(Path(sys.executable).with_name("locum"))
RUNS = 5
_PROJECT = """\
[project]
name = "pages"
version = "1"
requires-python = ">=3.11"
dependencies = ["jinja2>=3.1.3", "flask", "requests"]
[dependency-groups]
dev = ["pytest"]
"""
_TESTS = """\
import jinja2, pytest

@pytest.mark.parametrize("number", range({count}))
def test_renders(number):
    assert jinja2.Template("{{{{ n + 1 }}}}").render(n=number) == str(number + 1)
"""
_TEST = "uv run --no-sync pytest -q"


def timed(command, cwd, runs=1):
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
        times.append(time.perf_counter() - began)
        assert done.returncode == 0, done.stdout + done.stderr
    return statistics.median(times)


def one_upgrade(folder, tests):
    """The project's own commands are run once each, in a fresh checkout with a warm cache, as a person would."""
    uv = str(toolbox.program("uv"))
    project = Practice.create(folder / f"project-{tests}")
    project.write(
        {"pyproject.toml": _PROJECT, "tests/test_pages.py": _TESTS.format(count=tests), ".gitignore": ".venv"}
    )
    timed([uv, "lock", "--upgrade-package", "jinja2==3.1.3"], project.path)
    project.found(test=_TEST)
    rounds, own = [], []
    # The first round also fills Locum's package cache, and is not counted.
    for version in ("3.1.4", "3.1.5", "3.1.6"):
        copy = project.clone(f"own-{tests}-{version}")
        steps = ([uv, "lock", "-P", f"jinja2=={version}"], [uv, "sync", "--locked"], [uv, *_TEST.split()[1:]])
        own.append(sum(timed(step, copy.path) for step in steps))
        shutil.rmtree(copy.path)
        publish(flaw(f"TEST-{version}", "jinja2", version))
        rounds.append(timed([LOCUM, "run"], project.path))
    assert len(project.landed()) == len(rounds)
    taken, needed = statistics.mean(rounds[1:]), statistics.mean(own[1:])
    print(f"one upgrade, {tests} tests: {taken:.2f} s; lock, setup and test once {needed:.2f} s", end="")
    print(f"; {taken / (2 + 1.25 * needed):.2f} of 2 s plus 1.25 times that")
    return project


def long_ledgers(folder):
    publish()
    rows = {}
    for entries in (100, 100_000):
        history = large(entries)
        path = history.save(folder / f"ledger-{entries}").path
        history.ledger.save("ledger")
        rows[entries] = {"first status": timed([LOCUM, "status"], path)}
        timed([LOCUM, "hold"], path)
        timed([LOCUM, "run"], path, 2)
        rows[entries] |= {
            name: timed([LOCUM, *name.split()], path, RUNS) for name in ("run", "status", "status --json")
        }
        rows[entries]["verify"] = timed([LOCUM, "verify"], path)
    for name, small in rows[100].items():
        big = rows[100_000][name]
        print(f"{name}: {small:.2f} s at 100 entries, {big:.2f} s at 100,000; {big / small:.1f}x")


def main():
    with folders.scratch("benchmark") as folder:
        os.environ |= {"LOCUM_HOME": str(folder / "keys"), "LOCUM_ADVISORIES": str(folder / "advisories")}
        bare = timed([sys.executable, "-c", "pass"], folder, RUNS)
        print(f"python alone: {bare:.3f} s; --help: {timed([LOCUM, '--help'], folder, RUNS):.3f} s")
        if "ledgers" not in sys.argv:
            project = [one_upgrade(folder, tests) for tests in (20, 5000)][-1]
            print(f"idle round: {timed([LOCUM, 'run'], project.path, RUNS):.2f} s")
        if "upgrades" not in sys.argv:
            long_ledgers(folder)


if __name__ == "__main__":
    main()
