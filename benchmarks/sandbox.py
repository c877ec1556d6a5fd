"""What the sandbox adds to a command, beside bubblewrap with no walls at all."""

import statistics
import subprocess
import time

from locum.rules.mandate import Project
from locum.system import folders, toolbox
from locum.system.sandbox import Sandbox, self_test
from tests.support.repository import Repository
from tests.support.sandboxes import a_checkout

RUNS = 30


def main():
    with folders.scratch("benchmark") as folder:
        checkout = a_checkout(Repository.create(folder / "project"), folder / "checkout")
        plain, cached = Sandbox(Project()), Sandbox(Project(), cache=folder / "cache")
        bare = [toolbox.program("bwrap"), "--unshare-all", "--ro-bind", "/", "/", "true"]
        cases = {
            "bubblewrap alone": lambda: subprocess.run(bare, check=False).returncode == 0,
            "sandbox": lambda: plain.run(checkout, "true").ok,
            "with a package cache": lambda: cached.run(checkout, "true").ok,
            "with a cache and the network": lambda: cached.run(checkout, "true", network=True).ok,
            "self-test": lambda: all(check.passed for check in self_test()),
        }
        times = {name: [] for name in cases}
        for _ in range(RUNS):
            for name, case in cases.items():
                started = time.perf_counter()
                assert case()
                times[name].append(time.perf_counter() - started)
    floor = statistics.median(times["bubblewrap alone"])
    for name, taken in times.items():
        median = statistics.median(taken)
        print(f"{name:30} {median * 1000:5.0f} ms  {median / floor:4.1f}x")


if __name__ == "__main__":
    main()
