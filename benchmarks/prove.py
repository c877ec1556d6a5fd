"""How often `locum prove` finds a proof, and whether it is the right one.

    python -m benchmarks.prove labelled    the sampled cases of ../shared/cases/proof-cases.json
    python -m benchmarks.prove picked      its other cases, picked for one application
    python -m benchmarks.prove tuned       20 further advisories, drawn by a seeded rule, that have shaped the code
    python -m benchmarks.prove unseen      20 more by the same rule, that have not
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
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

from packaging.version import Version

from locum.advisories import Advisories
from locum.ecosystems.locks import is_lock
from locum.ecosystems.tools.registries import pypi
from locum.exposure.trees import Folder
from locum.proofs.upstream.repository import linked_commits
from locum.rules.dependencies import Package, normalised
from locum.system import folders
from tests.support.shared import SHARED

TUNED_SEED, UNSEEN_SEED, DRAWN, SINCE, AT_ONCE = 5, 6, 20, "2021", 2


def labelled():
    return json.loads((SHARED / "cases/proof-cases.json").read_text())["cases"]


def sampled():
    return [case for case in labelled() if case["set"] != "linkding"]


def picked():
    return [case for case in labelled() if case["set"] == "linkding"]


def tuned():
    return drawn(TUNED_SEED)


def unseen():
    return drawn(UNSEEN_SEED, tuned())


def drawn(seed, used=()):
    """One advisory each of packages that a shared lock file holds and no labelled case is about.

    A package of the `used` cases is taken only when the others run out, and never with the same fixed release.
    """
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
    draw, advisories, cases = random.Random(seed), Advisories(), []
    index = pypi.Index(pypi.default_url(os.environ), (), datetime.now(UTC))
    taken = {case["package"]: case["fixed"] for case in used}
    fixes = {name: left for name in fixes if (left := [one for one in fixes[name] if one[1] != taken.get(name)])}
    for name in sorted(draw.sample(sorted(fixes), len(fixes)), key=taken.__contains__):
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

    # A sandbox's processes end as orphans. Adopting them (PR_SET_CHILD_SUBREAPER) lets their CPU time be counted.
    ctypes.CDLL(None).prctl(36, 1)
    for remembered in folders.cache("proofs").glob("[0-9a-f]" * 64):
        remembered.unlink(missing_ok=True)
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
    cases = {"labelled": sampled, "picked": picked, "tuned": tuned, "unseen": unseen}[corpus]()
    if "--list" in words:
        print(*cases, sep="\n")
        return
    cases = [case for case in cases if not words or {case["id"], case["package"]} & set(words)]
    results = []
    for case, result in zip(cases, ProcessPoolExecutor(AT_ONCE).map(attempt, cases), strict=True):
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
    print(f"median: {wall:.1f} s, {cpu:.1f} s of CPU; load average {os.getloadavg()[1]:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
