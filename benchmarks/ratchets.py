"""How often the built-in ratchets would have blocked a real project's own commits, and what they cost.

    python -m benchmarks.ratchets REPOSITORY [--commits 250]

Times are in proportion to `git diff` of the same commits, in the same run.
"""

import argparse
import statistics
import time
from datetime import UTC, datetime
from pathlib import Path

from locum.ecosystems.locks import is_lock
from locum.gates import ratchets
from locum.rounds.fitting import fit
from locum.rules import mandate_text
from locum.system.git import Git
from locum.system.sandbox import Sandbox
from locum.system.workshop import Workshop
from tests.support.repository import ADA, a_mandate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--commits", type=int, default=250)
    options = parser.parse_args()
    git, now = Git(options.repository), datetime.now(UTC)
    mandate = mandate_text.parse(fit(git, "HEAD", steward=ADA, keys=a_mandate().keys, today=now.date()))
    shop = Workshop(git, mandate, Sandbox(mandate.project), now)

    commits = git.log(["HEAD"], "--first-parent", "--min-parents=1", f"--max-count={options.commits}")
    blocked, times = 0, {}
    for commit in commits:
        began = time.perf_counter()
        git.patch(commit.parents[0], commit.id)
        between = time.perf_counter()
        failed = [check for check in ratchets.check(shop, commit.parents[0], commit.id) if not check.passed]
        took = time.perf_counter() - between
        locks_only = all(is_lock(change.path) for change in git.diff(commit.parents[0], commit.id))
        times.setdefault("locks only" if locks_only else "others", []).append((took, took / (between - began)))
        blocked += bool(failed)
        for check in failed:
            print(commit.id[:8], check.reason)
    print(f"{blocked} of {len(commits)} commits up to {commits[0].id[:8]} blocked")
    for kind, pairs in times.items():
        seconds, ratio = map(statistics.median, zip(*pairs, strict=True))
        print(f"{kind}: {len(pairs)} commits, median {seconds * 1000:.0f} ms, {ratio:.0f} times git diff")


if __name__ == "__main__":
    main()
