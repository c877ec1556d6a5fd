"""Every command that reads a repository, on a small project and on one ten times the usual size."""

import os
import subprocess
import sys
import time

from benchmarks.ledgers import large
from benchmarks.rounds import LOCUM, timed
from locum.system import folders
from tests.support.index import Index, uv_project
from tests.support.practice import Practice

# Files, commits, locked packages and ledger entries.
SIZES = {"small": (50, 50, 5, 100), "large": (10_000, 20_000, 500, 10_000)}
_TEST = "uv run --no-sync python -m unittest discover -s tests"
_ON_A_PROJECT = (
    "scan",
    "try",
    "run",
    "run --json",  # idle by now
    "doctor",
    "history",
    "replay",
    "autopsy",
    "evidence ../evidence",
    "check HEAD^ HEAD --power dependency-patch",
    "report Crash --body-file README.md",
    "hold",
    "resume",
)
_ON_A_LEDGER = ("status", "explain package2-1", "verify", "debrief", "logbook ../site")


def grow(project, files, commits):
    """Ada's years of work, all before the mandate."""
    began, stream = int(time.time()) - 1000 * 86400, []
    for number in range(commits):
        touched = range(files) if number == 0 else [number * 7919 % files]
        stream.append(f"commit refs/heads/main\ncommitter Ada <ada@example.org> {began + number * 600} +0000\n")
        stream.append("data 5\nWork\n\n")
        for each in touched:
            code = "".join(f"def step_{line}(value):\n    return value + {number}\n" for line in range(40))
            stream.append(f"M 100644 inline app/part{each % 100}/module{each}.py\ndata {len(code)}\n{code}\n")
    project.git("fast-import", "--quiet", stdin="".join(stream))
    project.git("reset", "--quiet", "--hard")


def once(command, path):
    began = time.perf_counter()
    done = subprocess.run([LOCUM, *command.split()], cwd=path, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return time.perf_counter() - began


def measure(folder, files, commits, packages, entries):
    with Index() as index:
        project = Practice.create(folder / "project")
        grow(project, files, commits)
        sound = [f"sound{number}" for number in range(packages - 1)]
        for name in sound:
            index.release(name, "1.0.0")
        project.furnish(index, files={"README.md": "It crashes when the name is empty.\n"}, test=_TEST)
        uv_project(project, index, ["alpha", *sound], locked=["alpha==1.0.0"])
        project.commit(days_ago=90)
        copy = project.clone("own")
        bare = project.clone("bare")
        bare.commit({"MANDATE.md": None})
        times = {"init": once("init", bare.path)}
        times |= {command: once(command, project.path) for command in _ON_A_PROJECT}
        assert len(project.landed()) == 1
        own = f"uv lock -P alpha && uv sync --locked && {_TEST}"
        times["git clone"] = timed(["git", "clone", "--quiet", ".", "../clone"], project.path)
        times["lock, setup, test"] = timed(["sh", "-c", own], copy.path)
    history = large(entries)
    path = history.save(folder / "ledger").path
    once("status", path)
    return times | {command: once(command, path) for command in _ON_A_LEDGER}


def main():
    with folders.scratch("benchmark") as folder:
        os.environ |= {"LOCUM_HOME": str(folder / "keys"), "LOCUM_ADVISORIES": str(folder / "advisories")}
        os.environ |= {"LOCUM_UPSTREAM": "off", "PATH": f"{os.environ['PATH']}:{sys.prefix}/bin"}
        small, big = (measure(folder / name, *size) for name, size in SIZES.items())
    for command in small:
        print(f"{command:45} {small[command]:6.2f} s {big[command]:6.2f} s {big[command] / small[command]:5.1f}x")


if __name__ == "__main__":
    main()
