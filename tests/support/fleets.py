"""Many small projects at little cost, and `locum fleet` run on them."""

import json
import shutil
import subprocess
import sys

import psutil

from tests.support.practice import Practice
from tests.support.repository import locum
from tests.support.temporal import until

# Locum only watches these, so a flaw opens a case and nothing is built.
WATCHING = {"days_ago": 0}


def project(path, requirements="alpha==1.0.0\n", files=None, **terms):
    made = Practice.create(path)
    made.write({"requirements.txt": requirements, **(files or {})})
    return made.found(**WATCHING | terms)


def copies(original, folder, total):
    """Bare repositories that have no ledger yet."""
    first = folder / "copy-0.git"
    original.git("clone", "--quiet", "--bare", "--template=", ".", first)
    return [Practice(first), *(Practice(shutil.copytree(first, folder / f"copy-{n}.git")) for n in range(1, total))]


def stall(repository, marker):
    """The next push to this bare repository writes a process id to `marker`, and fails once that is deleted."""
    hook = repository.path / "hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f'#!/bin/sh\nrm "$0"\necho $$ > "{marker}"\nwhile [ -e "{marker}" ]; do sleep 0.1; done\nexit 1\n')
    hook.chmod(0o755)


def fleet(*words, expect=0):
    return json.loads(locum("--json", "fleet", *words, expect=expect).stdout)


def outcomes(result):
    return {row["name"].rpartition("/")[2]: row["outcome"] for row in result["repositories"]}


def waiter(marker):
    return psutil.Process(int(until(lambda: marker.exists() and marker.read_text(), "the push")))


def round_of(process):
    return next(one for one in process.parents() if "multiprocessing" in " ".join(one.cmdline()))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start(*words, log=subprocess.DEVNULL):
    command = [sys.executable, "-m", "locum", "fleet", *map(str, words), "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log)
