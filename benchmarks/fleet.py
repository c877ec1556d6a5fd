"""An idle pass over a fleet, against one `locum run` for each repository."""

import ctypes
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from benchmarks.rounds import LOCUM
from locum.system import folders
from tests.support import fleets
from tests.support.advisories import flaw, publish

REPOSITORIES = 200
PACKAGES = 100
_SUBREAPER = 36


def measured(what, *commands):
    """Wall and CPU seconds, and the last output."""

    def run(command):
        done = subprocess.run([LOCUM, *map(str, command), "--json"], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    before = os.times()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        *_, output = pool.map(run, commands)
    wall = os.times().elapsed - before.elapsed
    # The fork server outlives its parent by a moment, and holds the rounds' CPU time.
    with suppress(ChildProcessError):
        while True:
            os.wait()
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    print(f"{what}: {wall:.1f} s, {cpu:.1f} s of CPU (load {os.getloadavg()[0]:.1f})", flush=True)
    return wall, cpu, json.loads(output)


def main():
    total = int(sys.argv[1]) if sys.argv[1:] else REPOSITORIES
    ctypes.CDLL(None).prctl(_SUBREAPER, 1, 0, 0, 0)
    with folders.scratch("benchmark") as folder:
        places = {"LOCUM_HOME": "keys", "LOCUM_ADVISORIES": "advisories", "XDG_CACHE_HOME": "cache"}
        os.environ |= {name: str(folder / place) for name, place in places.items()}
        flaws = [flaw(f"TEST-{n}", f"package-{n}", "0.9") for n in range(PACKAGES)]
        publish(*flaws)
        locked = "".join(f"package-{n}==1.0\n" for n in range(PACKAGES))
        paths = [one.path for one in fleets.copies(fleets.project(folder / "most", locked), folder, total - 1)]
        paths.append(fleets.project(folder / "one", f"{locked}rare==1.0\n").path)
        print(f"{total} repositories with {PACKAGES} packages each, on {os.cpu_count()} cores")

        measured("first pass", ("fleet", "run", *paths))
        wall, cpu, result = measured("idle pass", ("fleet", "run", *paths))
        assert [(row["outcome"], row["did"]) for row in result["repositories"]] == [("done", [])] * total
        each_wall, each_cpu, _ = measured("locum run in each, one for each core", *(("run", "-C", p) for p in paths))
        print(f"the idle pass takes {wall / each_wall:.2f} of that time and {cpu / each_cpu:.2f} of its CPU")

        publish(*flaws, flaw("TEST-rare", "rare", "1.1"))
        *_, result = measured("--touched, after an advisory for one", ("fleet", "run", "--touched", *paths))
        assert len(result["repositories"]) == 1
        *_, result = measured("where", ("fleet", "where", "package-7"))
        assert len(result["places"]) == total
        measured("page", ("fleet", "page", folder / "site"))


if __name__ == "__main__":
    main()
