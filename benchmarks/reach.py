"""Whether reach clears anything that an application's production code runs, and how long it takes.

    python -m benchmarks.reach FOLDER --lock uv.lock --setup COMMAND --test COMMAND

FOLDER is a git repository, of which HEAD is read. Every module of every locked package is taken to hold a flaw. The
test suite then runs in the sandbox, and any of the modules that would be cleared and still run is reported: as a
miss if the nearest caller in the project is production code. Exits 1 on a miss. The suite needs Python 3.12 or newer.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from locum.advisories import Advisories
from locum.exposure import reach
from locum.exposure.reach import distributions
from locum.exposure.reach.project import Project as Files
from locum.exposure.reach.python import Application
from locum.exposure.scan import scan_commit
from locum.rules.dependencies import normalised
from locum.rules.mandate import Project
from locum.system import folders
from locum.system.checkout import OUT, TREE
from locum.system.git import Git
from locum.system.sandbox import Sandbox
from locum.system.workshop import Workshop
from tests.support.repository import a_mandate

# Notes each dependency's module in which a function or the module's body starts, and who in the project called it.
TRACER = f"""
import atexit, importlib.metadata, json, os, sys
plan = json.load(open("{OUT}/plan.json"))
loadable, production, ran = set(plan["loadable"]), set(plan["production"]), {{}}

def started(code, _):
    frame = sys._getframe(1)
    name = frame.f_globals.get("__name__")
    if "/site-packages/" not in code.co_filename or ran.get(name):
        return sys.monitoring.DISABLE
    ran[name] = caller(frame) if name not in loadable else "loadable"

def caller(frame):
    while frame := frame.f_back:
        file = frame.f_code.co_filename
        if file.startswith("{TREE}/") and "/site-packages/" not in file:
            file = file[{len(TREE) + 1}:]
            return file if file in production and frame.f_globals.get("__name__") != "__main__" else ""
    return ""

def report():
    sys.monitoring.set_events(4, 0)
    json.dump([ran, importlib.metadata.packages_distributions()], open(f"{OUT}/ran-{{os.getpid()}}.json", "w"))

atexit.register(report)
sys.monitoring.use_tool_id(4, "reach")
sys.monitoring.register_callback(4, sys.monitoring.events.PY_START, started)
sys.monitoring.set_events(4, sys.monitoring.events.PY_START)
"""


def timed(work):
    began, used = time.monotonic(), time.process_time()
    result = work()
    return result, f"{time.monotonic() - began:.2f} s ({time.process_time() - used:.2f} s of CPU)"


def speed(shop, commit):
    advisories = Advisories()
    findings = scan_commit(shop.git, commit, advisories).findings
    findings = [one for one in findings if one.ecosystem == "PyPI"]
    usual = os.environ.get("XDG_CACHE_HOME", "")
    with tempfile.TemporaryDirectory() as empty:
        os.environ["XDG_CACHE_HOME"] = empty
        for run in ("cold", "cached"):
            judged, took = timed(lambda: reach.deep(shop, advisories, commit, findings))
            print(f"{run}: {took}")
        parsed = folders.cache("reach")
        os.environ["XDG_CACHE_HOME"] = usual
        shutil.copytree(parsed, folders.cache("reach"), dirs_exist_ok=True)
    print(f"{len(judged)} findings: {dict(Counter(one.reach for one in judged))}")
    for (package, verdict, reason), number in Counter((f.package, f.reach, f.reach_reason) for f in judged).items():
        print(f"  {number} of {package}: {verdict}, {reason}")


def misses(shop, commit, lock):
    blobs = shop.git.files(commit)
    files = Files(blobs, lambda paths: shop.git.read_many([f"{commit}:{path}" for path in paths]))
    with distributions.parsing():
        application = Application(shop, commit, files, lock)
    every = {name for one in application.installed.values() for name in one.modules}
    loadable = application.graph.loaded.keys()
    print(f"{len(application.packages)} packages ship; {len(every - loadable)} of {len(every)} modules never load")
    print(*(f"  nothing would be cleared, since {doubt}\n" for doubt in application.doubts), sep="", end="")
    with shop.prepared(commit) as checkout:
        plan = {"loadable": list(loadable), "production": files.production(files.folder_of(lock), (".py",))}
        (checkout.out / "plan.json").write_text(json.dumps(plan))
        (checkout.out / "sitecustomize.py").write_text(TRACER)
        done = shop.sandbox.run(checkout, shop.project.test, env={"PYTHONPATH": OUT})
        print(
            "the suite:",
            *re.findall(r"(?m)^(?:Ran \d+ .*|OK.*|FAILED \(.*|.*\d+ passed.*)", done.tail()) or [done.tail()],
        )
        reports = [json.loads(checkout.read_output(path.name)) for path in checkout.out.glob("ran-*.json")]
    locked = {one.name for one in files.lock(lock).packages}
    ran = {
        (name, by)
        for traced, owners in reports
        for name, by in traced.items()
        if any(normalised("PyPI", owner) in locked for owner in owners.get(name.partition(".")[0], ()))
    }
    # pytest's import hook runs under every import statement, whoever wrote it.
    ran = {(name, by) for name, by in ran if name.partition(".")[0] not in ("_pytest", "pluggy")}
    missed = sorted((name, by) for name, by in ran if by not in ("", "loadable"))
    by_tests = sorted(name for name, by in ran if not by and name in every)
    print(f"{len(ran)} modules ran; of those that would be cleared, {len(missed)} ran for production code")
    print(f"  and {len(by_tests)} of shipped packages only for tests:", *by_tests[:40])
    print(*(f"  MISSED {name}, called from {by}\n" for name, by in missed), sep="", end="")
    return bool(missed) or not ran


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lock", default="uv.lock")
    parser.add_argument("--tool", action="append", default=[], help="a conda-forge package, such as python=3.13")
    parser.add_argument("--setup")
    parser.add_argument("--test", help="without it, only the speed is measured")
    given = parser.parse_args()
    project = Project(setup=given.setup, test=given.test, tools=tuple(given.tool), timeout="30m")
    git = Git(given.folder.absolute() / ".git")
    shop = Workshop(git, a_mandate(project=project), Sandbox(project), datetime.now(UTC))
    commit = git.resolve("HEAD")
    speed(shop, commit)
    return bool(given.test) and misses(shop, commit, given.lock)


if __name__ == "__main__":
    sys.exit(main())
