"""Every runner tells the same story of the same five tests, and of a file that does not load."""

import pytest

from tests.support.suites import PYTEST, go, node, node_packages, run

PYTHON = {
    "calc.py": "def first(items):\n    return items[0]\n",
    "tests/__init__.py": "",
    "tests/test_calc.py": """
        import unittest
        import calc

        class Calc(unittest.TestCase):
            def test_passes(self): self.assertEqual(calc.first([1]), 1)
            def test_asserts(self): self.assertEqual(calc.first([1]), 2)
            def test_skips(self): self.skipTest("not today")
            def test_misnames(self): calc.second([1])
            def test_crashes(self): calc.first([])
    """,
    "tests/test_broken.py": "import missing",
    "tests/test_other.py": "import unittest\nclass Other(unittest.TestCase):\n    def test_other(self): pass",
}


def javascript(imports, equal, broken='require("./missing");'):
    return {
        "package.json": "{}",
        "calc.js": "exports.first = (items) => items[0].valueOf();",
        "tests/calc.test.js": f"""
            {imports}
            describe("calc", () => {{
              it("passes", () => {{ {equal.format("calc.first([1])", 1)}; }});
              it("asserts", () => {{ {equal.format("calc.first([1])", 2)}; }});
              it.skip("skips", () => {{}});
              it("misnames", () => {{ calc.second([1]); }});
              it("crashes", () => {{ calc.first([]); }});
            }});
        """,
        "tests/other.test.js": f'{imports}\nit("other", () => {{}});',
        **({"tests/broken.test.js": broken} if broken else {}),
    }


CALC = 'const calc = require("../calc"), assert = require("assert");'
NODE = javascript(f'{CALC} const {{ describe, it }} = require("node:test");', "assert.equal({}, {})")
JEST = javascript(CALC, "expect({}).toBe({})")
VITEST = javascript(
    'import calc from "../calc"; import { describe, it, expect } from "vitest";',
    "expect({}).toBe({})",
    'import "./no";',
)
MOCHA = javascript(CALC, "assert.equal({}, {})", broken=None)
GO = {
    "go.mod": "module calc.example/calc\n\ngo 1.22\n",
    "calc.go": "package calc\n\nfunc First(items []int) int { return items[0] }\n",
    "a_other_test.go": 'package calc\n\nimport "testing"\n\nfunc TestOther(t *testing.T) {}\n',
    "calc_test.go": """
        package calc

        import "testing"

        func TestPasses(t *testing.T)   { First([]int{1}) }
        func TestAsserts(t *testing.T)  { t.Errorf("got %d", First([]int{1})) }
        func TestSkips(t *testing.T)    { t.Skip() }
        func TestCrashes(t *testing.T)  { First(nil) }
        func TestMisnames(t *testing.T) {}
    """,
    "broken/broken_test.go": 'package broken\n\nimport "testing"\n\nfunc TestBroken(t *testing.T) { missing() }\n',
}


def script(files, command):
    return files | {"package.json": f'{{"scripts": {{"test": "{command}"}}}}'}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


RUNNERS = {
    "pytest": (PYTHON, PYTEST, None),
    "unittest": (PYTHON, "python -m unittest", None),
    "node:test": (NODE, "node --test", node),
    "node:test with a reporter": slow(script(NODE, "node --test --test-reporter=tap"), "npm test", node),
    "jest": slow(script(JEST, "NODE_OPTIONS=--no-warnings jest --bail -i"), "npm test", node_packages),
    "vitest": slow(VITEST, "vitest run", node_packages),
    "go": slow(GO, "go test ./...", go),
    "mocha to $LOCUM_JUNIT": slow(MOCHA, "mocha tests -R xunit -O output=$LOCUM_JUNIT", node_packages),
    "mocha to the checkout": slow(MOCHA, "mocha tests -R xunit -O output=out/report.xml", node_packages),
}
every_runner = pytest.mark.parametrize(("files", "command", "tools"), RUNNERS.values(), ids=RUNNERS)


def named(report, word):
    [result] = [result for result in report.results if word in result.name.lower().rpartition("::")[2]]
    return result


@every_runner
def test_each_test_is_reported_by_name_file_and_outcome(repository, files, command, tools):
    report = run(repository, files, command, tools=tools and tools())
    expected = {"passes": "passed", "asserts": "failed", "skips": "skipped", "misnames": "error", "crashes": "crashed"}
    assert not report.unfinished, report.output
    assert {word: named(report, word).outcome for word in expected} == expected, report.output
    assert {named(report, word).file for word in expected} == {
        path for path in files if "calc" in path and "test" in path
    }
    assert "1" in named(report, "asserts").message
    assert "asserts" in report.output.lower() or "mocha" in command or "crashes" in report.output
    assert (report.passed, report.meddling, report.stale) == (2, set(), set())
    unloaded = [result.outcome for result in report.results if "broken" in result.name]
    assert unloaded == ["unbuilt" if path.endswith(".go") else "error" for path in files if "broken" in path]


@every_runner
def test_a_run_can_be_narrowed_to_a_file(repository, files, command, tools):
    [other] = [path for path in files if "other" in path]
    report = run(repository, files, command, [other], tools=tools and tools())
    assert [(result.file, result.outcome) for result in report.results] == [(other, "passed")], report.output
    assert not report.unfinished
