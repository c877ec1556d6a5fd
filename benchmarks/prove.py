"""How often `locum prove` finds a proof, and whether it is the right one.

    python -m benchmarks.prove labelled    the cases of ../shared/cases/proof-cases.json
    python -m benchmarks.prove unseen      20 further advisories, drawn by a seeded rule
    python -m benchmarks.prove unseen --list

Set LOCUM_UPSTREAM to a folder of clones, or to `off`. Further words choose cases by id or package.
"""

import ctypes
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from datetime import UTC, datetime

from packaging.version import Version

from locum.advisories import Advisories
from locum.ecosystems.locks import is_lock
from locum.ecosystems.tools.registries import pypi
from locum.exposure.trees import Folder
from locum.proofs.upstream.repository import linked_commits
from locum.rules.dependencies import Package, normalised
from tests.support.shared import SHARED

SEED, DRAWN, SINCE = 5, 20, "2021"


def labelled():
    return json.loads((SHARED / "cases/proof-cases.json").read_text())["cases"]


def unseen():
    """One advisory each of packages that a shared lock file holds and no labelled case is about."""
    locks = Folder(SHARED / "lockfiles")
    packages = [one for path in filter(is_lock, locks.paths()) for one in locks.lock(path, ()).packages]
    names = {one.name for one in packages if one.ecosystem == "PyPI"} - {case["package"] for case in labelled()}
    fixes = {}
    with zipfile.ZipFile(SHARED / "advisories/osv/PyPI/all.zip") as pack:
        for record in (json.loads(pack.read(name)) for name in sorted(pack.namelist()) if not name.startswith("MAL")):
            for part in record.get("affected", ()) if record.get("published", "") >= SINCE else ():
                name = normalised("PyPI", part["package"]["name"])
                events = (event for span in part.get("ranges", ()) if span["type"] != "GIT" for event in span["events"])
                if name in names and "withdrawn" not in record:
                    fixes.setdefault(name, []).extend((record["id"], one["fixed"]) for one in events if "fixed" in one)
    draw, advisories, cases = random.Random(SEED), Advisories(), []
    index = pypi.Index(pypi.default_url(os.environ), (), datetime.now(UTC))
    for name in draw.sample(sorted(name for name in fixes if fixes[name]), sum(map(bool, fixes.values()))):
        flaw, fixed = draw.choice(fixes[name])
        earlier = [one for one in map(Version, index.versions(name)) if one < Version(fixed) and not one.is_prerelease]
        old, release = str(max(earlier, default="")), index.release(name, fixed)
        recent = release and release.published and str(release.published.year) >= SINCE
        if recent and old and any(flaw in one.ids for one in advisories.findings(Package("PyPI", name, old))):
            links = sorted({url for url, _ in linked_commits(advisories.records(flaw, "PyPI"))})
            cases.append({"id": flaw, "package": name, "vulnerable": old, "fixed": fixed, "links": links})
        if len(cases) == DRAWN:
            break
    return cases


def attempt(case):
    def cpu():
        with suppress(ChildProcessError):
            while True:
                os.wait()
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    command = ["prove", f"pkg:pypi/{case['package']}", case["vulnerable"], case["fixed"], "--advisory", case["id"]]
    began, used = time.monotonic(), cpu()
    done = subprocess.run([sys.executable, "-m", "locum", *command, "--json"], capture_output=True, check=False)
    said = json.loads(done.stdout or "{}")
    failed = {"proof": "none", "tests": [], "tied_by": None, "reason": said.get("error") or done.stderr.decode()[-600:]}
    return failed | said | {"wall": time.monotonic() - began, "cpu": cpu() - used}


def agrees(case, result):
    """Whether a tied test is one that the case's labels give to this advisory. Unlabelled ties are for reading."""
    own = {name.partition("[")[0] for name in case.get("red_green_tests", ())}
    return any(name.partition("[")[0] in own for name in result["tests"])


def main(corpus, *words):
    cases = {"labelled": labelled, "unseen": unseen}[corpus]()
    if "--list" in words:
        print(*cases, sep="\n")
        return
    # A sandbox's processes end as orphans. Adopting them (PR_SET_CHILD_SUBREAPER) lets their CPU time be counted.
    ctypes.CDLL(None).prctl(36, 1)
    results = []
    for case in (case for case in cases if not words or {case["id"], case["package"]} & set(words)):
        result = attempt(case)
        result["disputed"] = result["proof"] == "advisory" and "outcome" in case and not agrees(case, result)
        results.append(result)
        verdict = f"{result['proof']} {result['tied_by'] or ''}{' NOT AS LABELLED' * result['disputed']}"
        print(f"{case['id']} {case['package']} {case['fixed']} [{case.get('outcome', '')}]: {verdict}", end=" ")
        print(f"({result['wall']:.0f} s, {result['cpu']:.0f} s CPU) {result['reason']}", flush=True)
        print("".join(f"    {name[:150]}\n" for name in result["tests"][:6] if result["tied_by"]), end="", flush=True)
    for label, number in {
        "red and green": sum(one["proof"] != "none" for one in results),
        "tied to the advisory": sum(one["proof"] == "advisory" for one in results),
        "tied, but not as labelled": sum(one["disputed"] for one in results),
    }.items():
        print(f"{label}: {number} of {len(results)} ({number / len(results):.0%})")
    wall, cpu = (statistics.median(one[kind] for one in results) for kind in ("wall", "cpu"))
    print(f"median: {wall:.1f} s, {cpu:.1f} s of CPU")


if __name__ == "__main__":
    main(*sys.argv[1:])
