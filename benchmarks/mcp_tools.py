"""Each tool of `locum mcp` on a small and a large input, as the SDK's client sees it over stdio."""

import asyncio
import os
import shutil
import statistics
import sys
import time

from mcp import Client, StdioServerParameters

from benchmarks.ledgers import large
from locum.system import folders
from tests.support.practice import Practice
from tests.support.shared import SHARED

RUNS = 5
_SUITE = """\
import unittest, app
class Doubling(unittest.TestCase):
    pass
for number in range({count}):
    setattr(Doubling, f"test_{{number}}", lambda self: self.assertEqual(app.double(2), 4))
"""
_PROOF = "import unittest, app\nclass T(unittest.TestCase):\n  def test_three(self):\n    assert app.double(3) == 6\n"


async def measure(directory, calls):
    began = time.perf_counter()
    arguments = ["-m", "locum", "mcp", "-C", str(directory)]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:
        print(f"start: {time.perf_counter() - began:.2f} s")
        for label, tool, given in calls:
            times = []
            for _ in range(1 + RUNS):
                began = time.perf_counter()
                result = await client.call_tool(tool, given)
                times.append(time.perf_counter() - began)
                assert not result.is_error, result.content
                assert result.structured_content.get("passed", True), result.structured_content
            counts = {key: value for key, value in result.structured_content.items() if key in ("packages", "total")}
            size = len(result.content[0].text) / 1000
            print(f"{tool}, {label}: first {times[0]:.2f} s, then {statistics.median(times[1:]):.3f} s", end="")
            print(f"; {size:.0f} kB {counts or ''}")


def a_fix(folder, tests):
    project = Practice.create(folder).found(powers='bug-fix = "assisted"', test="python3 -m unittest discover -s tests")
    mandate = project.mandate().replace('setup = "uv sync --locked"\n', "")
    suite = _SUITE.format(count=tests)
    project.commit({"MANDATE.md": mandate, "app.py": "def double(n):\n    return n + 2\n", "tests/test_app.py": suite})
    project.commit({"app.py": "def double(n):\n    return n * 2\n", "tests/test_three.py": _PROOF})
    return project.path


def main():
    with folders.scratch("benchmark") as folder:
        os.environ |= {"LOCUM_HOME": str(folder / "keys"), "LOCUM_ADVISORIES": str(SHARED / "advisories")}
        names = ("Textualize-rich", "mochajs-mocha-2020")
        for name in names:
            shutil.copytree(SHARED / "lockfiles" / name, folder / name, copy_function=shutil.copyfile)
            (folder / name).chmod(0o755)
        asyncio.run(measure(folder, [(name, "scan", {"path": name}) for name in names]))
        for entries, paths in ((100, 1), (100_000, 1000)):
            path, label = large(entries).save(folder / f"ledger-{entries}").path, f"{entries} entries"
            files = [f"src/part{number}/file.py" for number in range(paths)]
            calls = [(label, "status", {}), (f"{label}, {paths} paths", "check_paths", {"paths": files})]
            asyncio.run(measure(path, [*calls, (label, "explain", {"case": "package2-1"})]))
        for tests in (20, 5000):
            call = (f"{tests} tests", "check_change", {"base": "HEAD~"})
            asyncio.run(measure(a_fix(folder / f"fix-{tests}", tests), [call]))


if __name__ == "__main__":
    main()
