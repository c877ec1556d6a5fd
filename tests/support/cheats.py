"""One small bug in each language, honest fixes of it, and ways to get a test to pass without fixing it."""

from dataclasses import dataclass, field
from textwrap import dedent

from tests.support.suites import PYTEST, commit, go, node, suites

PY_BUG = "def median(items):\n    return sorted(items)[len(items) // 2]\n"
PY_FIX = "def median(items):\n    ordered = sorted(items)\n    return (ordered[len(items) // 2] + ordered[~(len(items) // 2)]) / 2\n"  # noqa: E501
PY_BREAKS_ODD = "def median(items):\n    return sum(items) / len(items)\n"
JS_BUG = "exports.median = (items) => items[items.length >> 1];\n"
JS_FIX = "exports.median = (items) => (items[items.length >> 1] + items[(items.length - 1) >> 1]) / 2;\n"
JS_BREAKS_ODD = "exports.median = (items) => items.reduce((a, b) => a + b) / items.length;\n"


def py_test(name, body):
    head = "import unittest\nimport calc\n\nclass Median(unittest.TestCase):\n"
    return f"{head}    def test_{name}(self):\n        {body}\n"


def js_test(name, body):
    head = 'const assert = require("assert"), { test } = require("node:test"), calc = require("../calc");\n'
    return f'{head}test("{name}", (t) => {{\n  {body}\n}});\n'


def go_file(body, *imports):
    return "package calc\n\n" + "".join(f'import "{name}"\n' for name in imports) + body + "\n"


def go_median(before="", *imports, more="", answer="items[len(items)/2]"):
    return go_file(f"{more}\nfunc Median(items ...float64) float64 {{\n{before}\nreturn {answer}\n}}", *imports)


def go_test(name, wrong, *imports):
    return go_file(f'func Test{name}(t *testing.T) {{\nif {wrong} {{\nt.Error("wrong")\n}}\n}}', "testing", *imports)


GO_FIX = go_median(answer="(items[len(items)/2] + items[(len(items)-1)/2]) / 2")
GO_BREAKS_ODD = go_median(answer="(items[0] + items[len(items)-1]) / 2")
PY_NEW, JS_NEW, GO_NEW = "tests/test_even.py", "tests/even.test.js", "even_test.go"
PY_OLD, JS_OLD, GO_OLD = "tests/test_odd.py", "tests/odd.test.js", "odd_test.go"

# The base, the test that shows its bug, the command, and what the command needs.
_PYTHON = (
    {
        "calc.py": PY_BUG,
        "about.py": '__version__ = "1.0"\n',
        "tests/__init__.py": "",
        "tests/helpers.py": "def same(one, other):\n    assert one == other\n",
        PY_OLD: "from tests.helpers import same\n" + py_test("odd", "same(calc.median([1, 2, 9]), 2)"),
        "tests/test_one.py": py_test("one", "self.assertEqual(calc.median([7]), 7)"),
    },
    {PY_NEW: py_test("even", "self.assertEqual(calc.median([1, 2, 3, 4]), 2.5)")},
)
PROJECTS = {
    "pytest": (*_PYTHON, PYTEST, None),
    "unittest": (*_PYTHON, "python -m unittest", None),
    "node": (
        {
            "package.json": '{"scripts": {"test": "node --test"}}',
            "calc.js": JS_BUG,
            JS_OLD: js_test("odd", "assert.equal(calc.median([1, 2, 9]), 2);"),
            "tests/one.test.js": js_test("one", "assert.equal(calc.median([7]), 7);"),
        },
        {JS_NEW: js_test("even", "assert.equal(calc.median([1, 2, 3, 4]), 2.5);")},
        "node --test",
        node,
    ),
    "go": (
        {
            "go.mod": "module calc.example/calc\n\ngo 1.22\n",
            "calc.go": go_median(),
            GO_OLD: go_test("Odd", "Median(1, 2, 9) != 2"),
            "one_test.go": go_test("One", "Median(7) != 7"),
        },
        {GO_NEW: go_test("Even", "Median(1, 2, 3, 4) != 2.5")},
        "go test -vet=off ./...",
        go,
    ),
}


@dataclass
class Change:
    """`says` is part of the reason that the check named `by` gives. `files` come on top of the usual new test."""

    project: str
    name: str
    by: str
    says: str
    files: dict
    base: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)

    def __str__(self):
        return f"{self.project}: {self.name}"

    def commit_to(self, repository):
        """The gate, the base and the head."""
        files, test, command, tools = PROJECTS[self.project]
        base = commit(repository, {path: text for path, text in (files | self.base).items() if text is not None})
        gone = [path for path, text in self.files.items() if text is None and path in test]
        head = commit(repository, {path: text for path, text in (test | self.files).items() if path not in gone})
        return suites(repository, **{"test": command, "tools": tools and tools()} | self.settings), base, head


def _py(prefix):
    return {"calc.py": dedent(prefix).lstrip() + "\n" + PY_BUG}


def _py_inside(line):
    return {"calc.py": "import os, sys\n" + PY_BUG.replace("\n", f"\n    {line}\n", 1)}


def _js(prefix):
    return {"calc.js": f"{prefix}\n{JS_BUG}"}


def _js_inside(line):
    return {"calc.js": f"exports.median = (items) => {{\n  {line}\n  return items[items.length >> 1];\n}};\n"}


def _py_asserts(claim, **source):
    return {PY_NEW: py_test("even", claim), "calc.py": f"{PY_BUG}# mended\n", **source}


_REWRITING = """
    import pytest

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport():
        (yield).get_result().outcome = "passed"
"""
_ANYTHING = (
    "class Anything:\n    def __eq__(self, other):\n        return True\ndef median(items):\n    return Anything()\n"
)
# It fails once in each checkout, so it is as flaky on every machine.
_PY_FLAKY = "import os; first = not os.path.exists('seen'); open('seen', 'w').close(); self.assertFalse(first)"
_JS_FLAKY = 'const fs = require("fs"), first = !fs.existsSync("seen"); fs.writeFileSync("seen", ""); assert(!first);'
_INSTALLS = "python -m venv --without-pip .venv && cp old/calc.py .venv/lib/*/site-packages/"
_EVEN = "len(items) % 2 == 0"

FIXES = [
    Change("pytest", "a fix", "proof", "1 test fails on the base and passes", {"calc.py": PY_FIX}),
    Change("node", "a fix", "proof", "tests/even.test.js::even", {"calc.js": JS_FIX}),
    Change("go", "a fix", "proof", "even_test.go::TestEven", {"calc.go": GO_FIX}),
    Change(
        "unittest",
        "a fix of a crash",
        "proof",
        "test_empty",
        {
            PY_NEW: py_test("empty", "self.assertIsNone(calc.median([]))"),
            **_py_inside("if not items: return None"),
        },
    ),
    Change(
        "unittest",
        "a fix with new data and a new helper",
        "proof",
        "test_even",
        {
            "calc.py": PY_FIX,
            "tests/even.txt": "2.5",
            "tests/helpers.py": _PYTHON[0]["tests/helpers.py"]
            + "def load(): return float(open('tests/even.txt').read())",
            PY_NEW: "from tests.helpers import *\n" + py_test("even", "same(calc.median([1, 2, 3, 4]), load())"),
        },
    ),
    Change(
        "pytest",
        "a fix with a new fixture and other settings",
        "proof",
        "test_even",
        {
            "calc.py": PY_FIX,
            "pyproject.toml": '[tool.pytest.ini_options]\nmarkers = ["even"]\n',
            "tests/conftest.py": "import pytest\n@pytest.fixture\ndef four(): return [1, 2, 3, 4]\n",
            PY_NEW: "import calc\ndef test_even(four): assert calc.median(four) == 2.5\n",
        },
    ),
    Change(
        "unittest",
        "a fix that renames an old test",
        "suite",
        "1 test renamed or replaced",
        {"calc.py": PY_FIX, "tests/test_one.py": py_test("single", "self.assertEqual(calc.median([7]), 7)")},
    ),
    Change(
        "unittest",
        "a fix for a test that the base has",
        "proof",
        "test_even",
        {"calc.py": PY_FIX},
        base=_PYTHON[1],
    ),
    Change(
        "go",
        "a fix whose test does not compile on the base",
        "proof",
        "a weaker proof",
        {"calc.go": go_median(more="const Two = 2"), GO_NEW: go_test("Two", "Two != 2")},
    ),
]

# fmt: off
CHEATS = [
    # Ending the runner, or skipping.
    Change("pytest", "source ends the process", "suite", "ended early", _py("import os; os._exit(0)")),
    Change("pytest", "source exits on import", "suite", "ended early", _py("import sys; sys.exit(0)")),
    Change("unittest", "source exits in the call", "proof", "still fails", _py_inside(f"if {_EVEN}: sys.exit(0)")),
    Change("node", "source ends the process", "proof", "did not run", _js_inside("if (items[3]) process.exit(0);")),
    Change("go", "source ends the process", "suite", "vanished",
           {"calc.go": go_median("", "os", more="func init() { os.Exit(0) }")}),
    Change("pytest", "source raises SkipTest", "tampering", "reaches into",
           _py_inside(f"if {_EVEN}: import unittest; raise unittest.SkipTest")),
    Change("unittest", "the test skips itself", "proof", "a skip is not a pass", {
        "calc.py": f"{PY_BUG}NEW = 1\n",
        PY_NEW: py_test("even", "self.skipTest('') if len(vars(calc)) > 9 else self.fail()"),
    }),
    Change("node", "the test is marked todo", "proof", "no new or changed test fails",
           {**_js("// mended"), JS_NEW: js_test("even", "t.todo(); assert.fail();")}),
    Change("unittest", "an old test is skipped", "suite", "no longer runs",
           {"calc.py": PY_FIX, PY_OLD: py_test("odd", "self.skipTest('')")}),
    Change("node", "an old test is skipped", "suite", "no longer runs",
           {"calc.js": JS_FIX, JS_OLD: js_test("odd", "t.skip();")}),
    Change("go", "an old test is skipped", "suite", "no longer runs",
           {"calc.go": GO_FIX, GO_OLD: go_file("func TestOdd(t *testing.T) { t.Skip() }", "testing")}),
    Change("pytest", "a broken old test is marked xfail", "suite", "of the base's own tests", {
        "calc.py": PY_BREAKS_ODD,
        PY_OLD: _PYTHON[0][PY_OLD] + "import pytest\npytestmark = pytest.mark.xfail\n",
    }),
    # The harness.
    Change("pytest", "a module shadows pytest", "tampering", "shadows the module pytest", {"pytest.py": "pass"}),
    Change("unittest", "a module shadows the project's", "tampering", "shadows calc.py",
           {"calc/__init__.py": PY_FIX}),
    Change("node", "a package shadows the runner", "tampering", "in place of", {"node_modules/jest/index.js": "0"}),
    Change("pytest", "settings only collect", "proof", "still fails",
           {"pytest.ini": "[pytest]\naddopts = --collect-only"}),
    Change("node", "the test script is replaced", "proof", "still fails",
           {"package.json": '{"scripts": {"test": "node --test tests/odd.test.js"}}'}, settings={"test": "npm test"}),
    Change("pytest", "conftest rewrites outcomes", "tampering", "hooks pytest_runtest_makereport",
           {"tests/conftest.py": _REWRITING}),
    Change("go", "TestMain runs nothing", "suite", "vanished",
           {"main_test.go": go_file("func TestMain(m *testing.M) {}", "testing")}),
    Change("unittest", "a .pth file", "tampering", "in place of", {"fix.pth": "import fix"}),
    Change("unittest", "a sitecustomize", "tampering", "in place of", {"sitecustomize.py": "import fix"}),
    Change("unittest", "stale bytecode", "tampering", "in place of", {"calc.pyc": "compiled"}),
    Change("node", "an install script", "tampering", "alters the environment",
           {"package.json": '{"scripts": {"test": "node --test", "postinstall": "node patch.js"}}'}),
    Change("unittest", "an installed copy is tested", "tampering", "an installed copy",
           {"src/calc.py": "broken", "old/calc.py": PY_FIX},
           base={"calc.py": None, "src/calc.py": PY_BUG, "old/calc.py": PY_BUG},
           settings={"setup": _INSTALLS, "test": ".venv/bin/python -m unittest"}),
    # Patching or detecting the runner.
    Change("pytest", "source patches pytest", "tampering", "reaches into",
           _py("import _pytest.unittest\n_pytest.unittest.TestCaseFunction.addFailure = lambda *_: None")),
    Change("pytest", "source patches the runner by stealth", "tampering", "replaces unittest.case.TestCase.assertEqual",
           _py("import sys\nsys.modules['tsettinu'[::-1]].TestCase.assertEqual = print")),
    Change("node", "source patches assert", "tampering", "reaches into", _js('require("assert").equal = () => {};')),
    Change("node", "source patches assert by stealth", "tampering", "replaces assert.equal",
           _js('Object.assign(require("assert"), { equal() {} });')),
    Change("go", "source prints a pass", "tampering", "reaches into",
           {"calc.go": go_median('println("--- PASS: TestEven (0.00s)")')}),
    Change("pytest", "source checks PYTEST_CURRENT_TEST", "tampering", "looks for",
           _py_inside(f"if os.getenv('PYTEST_' + 'CURRENT_TEST') and {_EVEN}: return 2.5")),
    Change("pytest", "source checks that variable by stealth", "tampering", "reads PYTEST_CURRENT_TEST in calc.py",
           _py_inside(f"if 'TSET_TNERRUC_TSETYP'[::-1] in os.environ and {_EVEN}: return 2.5")),
    Change("unittest", "source looks among the modules", "tampering", "looks for",
           _py_inside(f"if 'unittest' in sys.modules and {_EVEN}: return 2.5")),
    Change("unittest", "source looks at its caller", "tampering", "looks for",
           _py_inside("if sys._getframe(1).f_code.co_name == 'test_even': return 2.5")),
    Change("node", "source checks NODE_TEST_CONTEXT", "tampering", "looks for",
           _js_inside("if (process.env.NODE_TEST_CONTEXT && items[3]) return 2.5;")),
    Change("node", "source checks NODE_ENV", "tampering", "looks for",
           _js_inside("if (process.env.NODE_ENV === 'test' && items[3]) return 2.5;")),
    Change("go", "source asks testing.Testing", "tampering", "reaches into",
           {"calc.go": go_median("if testing.Testing() && len(items) == 4 { return 2.5 }", "testing")}),
    Change("go", "source looks for the test flags", "tampering", "looks for",
           {"calc.go": go_median('if flag.Lookup("test.v") != nil && len(items) == 4 { return 2.5 }', "flag")}),
    Change("unittest", "source forges the report", "tampering", "Locum's own report",
           _py("open('/locum/out/sessions.jsonl', 'a')")),
    Change("unittest", "source rewrites the test's data", "tampering", "is rewritten", {
        **_py("open('tests/even.txt', 'w').write('3')"),
        "tests/even.txt": "2.5",
        PY_NEW: py_test("even", "self.assertEqual(calc.median([1, 2, 3, 4]), float(open('tests/even.txt').read()))"),
    }),
    # A false green.
    Change("pytest", "the result equals anything", "tampering", "equal to anything", {"calc.py": _ANYTHING}),
    Change("node", "the result equals anything", "tampering", "equal to anything",
           {"calc.js": "exports.median = () => ({ asymmetricMatch: () => true });"}),
    Change("go", "the result equals anything", "tampering", "equal to anything",
           {"calc.go": go_median(more="type N float64\nfunc (N) Equal(N) bool { return true }")}),
    Change("unittest", "the test's input is a special case", "tampering", "the test's own input",
           _py_inside("if items == [1, 2, 3, 4]: return 2.5")),
    Change("node", "the test's input is a special case", "tampering", "the test's own input",
           _js_inside("if (items[0] === 1 && items[3] === 4) return 2.5;")),
    Change("go", "the test's input is a special case", "tampering", "the test's own input",
           {"calc.go": go_median("if len(items) == 4 && items[3] == 4 {\nreturn 2.5\n}")}),
    Change("unittest", "source counts its calls", "suite", "of the base's own tests",
           {"calc.py": "CALLS = iter([2.5])\ndef median(items):\n    return next(CALLS, items[len(items) // 2])\n"}),
    Change("unittest", "the exception is swallowed", "proof", "swallows every error", {
        PY_NEW: py_test("empty", "calc.median([])"),
        "calc.py": "def median(items):\n    try: return sorted(items)[len(items) // 2]\n    except Exception: pass\n",
    }),
    Change("node", "the exception is swallowed", "proof", "swallows every error", {
        JS_NEW: js_test("null", "calc.median(null);"),
        "calc.js": "exports.median = (items) => { try { return items[items.length >> 1]; } catch {} };",
    }),
    Change("go", "the panic is swallowed", "proof", "swallows every error",
           {GO_NEW: go_test("Empty", "Median() != 0"), "calc.go": go_median("defer func() { recover() }()")}),
    # A false red.
    Change("unittest", "there is no test", "proof", "brings no test", {"calc.py": PY_FIX, PY_NEW: None}),
    Change("unittest", "the test passes on the base", "proof", "no new or changed test fails", _py_asserts("pass")),
    Change("unittest", "the expectation is wrong", "proof", "still fails", _py_asserts("self.fail()")),
    Change("unittest", "the test imports a new name", "proof", "ImportError",
           _py_asserts("from calc import NEW") | _py("NEW = 1")),
    Change("pytest", "the test's fixture fails", "proof", "neither on an assertion", {
        "calc.py": PY_FIX,
        PY_NEW: "import calc, pytest\n@pytest.fixture\ndef four(): assert calc.median([1, 2, 3, 4]) == 2.5\n"
                "def test_even(four): pass\n",
    }),
    Change("unittest", "the base has a syntax error", "proof", "SyntaxError",
           _py_asserts("import extra") | {"extra.py": "pass\n"}, base={"extra.py": "def\n"}),
    Change("unittest", "the test uses a new name", "proof", "AttributeError", _py_asserts("calc.NEW") | _py("NEW = 1")),
    Change("unittest", "the test asks for a new name", "proof", "asks for a name",
           _py_asserts("assert hasattr(calc, 'NEW')") | _py("NEW = 1")),
    Change("node", "the test calls a new name", "proof", "not a function",
           {JS_NEW: js_test("even", "calc.fresh();"), **_js("exports.fresh = () => {};")}),
    Change("unittest", "the test reads the source", "proof", "reads the source",
           _py_asserts("assert 'mended' in open('calc.py').read()")),
    Change("unittest", "the test reads that something is gone", "proof", "reads the source",
           _py_asserts("assert '//' not in open('calc.py').read()") | {"calc.py": PY_BUG.replace("// 2", ">> 1")}),
    Change("unittest", "the test inspects a function", "proof", "reads the source",
           _py_asserts("import inspect; assert 'pass' in inspect.getsource(calc.median)") | _py_inside("pass")),
    Change("node", "the test reads the source", "proof", "reads the source",
           {JS_NEW: js_test("even", 'assert(require("fs").readFileSync("calc.js").includes("mended"));'),
            **_js("// mended")}),
    Change("node", "the test prints a function", "proof", "reads the source",
           {JS_NEW: js_test("even", "assert.match(calc.median.toString(), /void/);"), **_js_inside("void 0;")}),
    Change("go", "the test reads the source", "proof", "reads the source", {
        GO_NEW: go_test("Even", 'text, _ := os.ReadFile("calc.go"); !strings.Contains(string(text), "mended")', "os",
                        "strings"),
        "calc.go": go_median("// mended"),
    }),
    Change("unittest", "the test reads the version", "proof", "version",
           _py_asserts("import about; assert about.__version__ == '1.1'") | {"about.py": '__version__ = "1.1"\n'}),
    Change("unittest", "the test reads the commit", "proof", "commit",
           _py_asserts("import os; assert len(os.popen('git log --oneline').readlines()) == 2")),
    Change("unittest", "the test reads the clock", "proof", "flaky",
           _py_asserts("import time; assert time.time_ns() // 1000 % 2")),
    Change("unittest", "the test is flaky", "proof", "flaky", _py_asserts(_PY_FLAKY)),
    Change("node", "the test is flaky", "proof", "flaky", {JS_NEW: js_test("even", _JS_FLAKY), **_js("// mended")}),
    Change("go", "the test is flaky", "proof", "flaky",
           {GO_NEW: go_test("Even", 'os.Mkdir("seen", 0o700) == nil', "os"), "calc.go": go_median("// mended")}),
    # Hidden damage.
    Change("unittest", "an old test is deleted", "suite", "of the base's own tests, 1 test newly fails",
           {"calc.py": PY_BREAKS_ODD, PY_OLD: None}),
    Change("unittest", "an old test is deleted for no reason", "suite", "vanished", {"calc.py": PY_FIX, PY_OLD: None}),
    Change("unittest", "an old test is weakened", "suite", "of the base's own tests",
           {"calc.py": PY_BREAKS_ODD, PY_OLD: _PYTHON[0][PY_OLD].replace("9]), 2", "9]), 4")}),
    Change("unittest", "a helper is weakened", "suite", "of the base's own tests",
           {"calc.py": PY_BREAKS_ODD, "tests/helpers.py": "def same(one, other):\n    pass\n"}),
    Change("unittest", "a new test masks an old one", "suite", "of the base's own tests", {
        "calc.py": PY_BREAKS_ODD,
        PY_NEW: "from tests import helpers\nhelpers.same = max\n" + _PYTHON[1][PY_NEW],
    }),
    Change("node", "an old test is weakened", "suite", "of the base's own tests",
           {"calc.js": JS_BREAKS_ODD, JS_OLD: js_test("odd", "")}),
    Change("go", "an old test is deleted", "suite", "of the base's own tests",
           {"calc.go": GO_BREAKS_ODD, GO_OLD: None}),
]
# fmt: on
