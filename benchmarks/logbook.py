"""The Logbook and the debrief with 10,000 cases, in processor time: python -m benchmarks.logbook [REPOSITORY]"""

import os
import resource
import sys
from pathlib import Path

from benchmarks import ledgers
from locum.system import folders
from tests.support import browser
from tests.support.repository import locum

CASES = 10_000


def spent(*words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    locum(*words)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def commands(project, site):
    locum("-C", project, "explain", "package7")
    cases = {
        "explain (reads the ledger)": ("explain", "package7"),
        "debrief": ("debrief",),
        "logbook": ("logbook", site),
        "logbook again": ("logbook", site),
    }
    times = {name: spent("-C", project, *words) for name, words in cases.items()}
    for name, seconds in times.items():
        print(f"{name:28} {seconds:6.1f} s  {seconds / next(iter(times.values())):4.1f}x")


def pages(site):
    with browser.launched() as chromium:
        page = chromium.new_page()
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy():
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            return next(
                m["value"] for m in tools.send("Performance.getMetrics")["metrics"] if m["name"] == "TaskDuration"
            )

        page.goto((site / "index.html").as_uri(), timeout=0)
        last = busy()
        print(f"{'opening the overview':28} {last * 1000:6.0f} ms  {(site / 'index.html').stat().st_size // 1000} kB")
        for name, words in (("first search", "package7"), ("next search", "upgrade"), ("another", "test-package31-2")):
            page.fill("input", words)
            page.wait_for_selector("#found a")
            before, last = last, busy()
            print(f"{name:28} {(last - before) * 1000:6.0f} ms  {page.inner_text('[role=status]')}")


def main():
    with folders.scratch("benchmark") as folder:
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        project = Path(sys.argv[1]) if sys.argv[1:] else ledgers.large(CASES * ledgers.PER_CASE).save(folder / "p").path
        commands(project, folder / "site")
        pages(folder / "site")


if __name__ == "__main__":
    main()
