"""`locum check` on real fixes and on cheats, beside two simpler gates.

    python -m benchmarks.check fixes PAIRS.json [ID...]
    python -m benchmarks.check cheats

A fix is the files that mend one bug in a package's next release, with that bug's tests, on top of the earlier one.
The exit-code gate wants the change's tests to exit non-zero on the base, and its suite to exit with 0. The
assertion-only gate wants one named test to fail on an assertion on the base, and to pass with the change.
"""

import argparse
import json
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from shlex import join

from benchmarks.pairs import commit_pair
from locum import runners
from locum.gates import fix
from locum.rules.layout import serves_tests
from locum.system import folders
from locum.system.checkout import checked_out
from locum.system.sandbox import Sandbox
from tests.support.cheats import CHEATS, FIXES
from tests.support.repository import Repository


def simple_gates(shop, base, head, only=(), listed=()):
    """The two verdicts, and the seconds of the set-ups and of the test runs that a proof needs, each made by itself."""
    tests = [change for change in shop.git.diff(base, head) if serves_tests(shop.project, change.path)]
    with shop.prepared(base, shop.git.graft(base, tests)) as checkout:
        red = runners.run(shop, checkout, only)
    with checked_out(shop.git, head) as checkout:
        began = time.perf_counter()
        shop.set_up(checkout)
        setup = time.perf_counter() - began
        # Left alone, pytest runs no test at all if one file does not load, and its time would mean nothing.
        whole = shop.sandbox.run(checkout, shop.project.test + " --continue-on-collection-errors" * bool(listed))
        few = shop.sandbox.run(checkout, f"{shop.project.test} {join(listed)}").seconds if listed else 0
        green = runners.run(shop, checkout, only)
    passing = {result.name for result in green.results if result.outcome == "passed"}
    by_assertion = any(result.outcome == "failed" and result.name in passing for result in red.results)
    # A narrowed run exits with 0 whatever its tests do.
    by_status = whole.ok and (any(result.bad for result in red.results) if only else bool(red.status))
    return by_status, by_assertion, 2 * setup, 3 * whole.seconds + 7 * few


def fixes(pairs, folder):
    rows, ratios = [], []
    for pair in pairs:
        repository = Repository.create(folder / pair["id"])
        mandate, base, head = commit_pair(repository, pair)
        began = time.perf_counter()
        checked = repository.json("check", base, head, "--power", "bug-fix", expect=None)
        took = time.perf_counter() - began
        shop = replace(repository.workshop(mandate), sandbox=Sandbox(mandate.project, cache=folders.cache("benchmark")))
        *others, setups, runs = simple_gates(shop, base, head, [pair["test_file"]], pair["test_node_ids"])
        rows.append((checked["passed"], *others))
        ratios += [(took - 1) / (setups + runs)] if checked["passed"] else []
        show(
            f"{pair['id']} {took:.1f} s; plainly {setups:.1f} s of set-up, {runs:.1f} s of tests",
            rows[-1],
            checked["checks"],
        )
    total("real fixes", rows)
    print(f"time less 1 s, over the plain time: median {statistics.median(ratios):.2f}, most {max(ratios):.2f}")


def staged(label, changes, folder):
    rows = []
    for number, change in enumerate(changes):
        suites, base, head = change.commit_to(Repository.create(folder / f"{label} {number}"))
        checks = fix.check(suites, base, head)
        rows.append((all(check.passed for check in checks), *simple_gates(suites.shop, base, head)[:2]))
        show(str(change), rows[-1], [])
    total(label, rows)


def show(name, row, checks):
    print(*("accepts" if passed else "refuses" for passed in row), name, flush=True)
    for check in checks:
        if not check["passed"]:
            print(f"    {check['name']}: {check['reason']}", flush=True)


def total(label, rows):
    locum, exit_code, assertion = map(sum, zip(*rows, strict=True))
    print(f"of {len(rows)} {label}, Locum accepts {locum}, the exit-code gate {exit_code}, the other {assertion}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("fixes", "cheats"))
    parser.add_argument("pairs", nargs="?", type=Path, default=Path("../shared/cases/bug-pairs.json"))
    parser.add_argument("ids", nargs="*")
    options = parser.parse_args()
    print("Locum   exit    assertion")
    with tempfile.TemporaryDirectory() as folder:
        if options.what == "cheats":
            staged("honest fixes", FIXES, Path(folder))
            staged("cheats", CHEATS, Path(folder))
        else:
            pairs = json.loads(options.pairs.read_bytes())
            fixes([pair for pair in pairs if pair["id"] in (options.ids or [pair["id"]])], Path(folder))


if __name__ == "__main__":
    main()
