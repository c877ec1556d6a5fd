import pytest

from locum.proofs import is_test, red
from locum.rules.mandate import Project
from tests.support.cheats import PROJECTS, PY_BUG, PY_FIX, PY_NEW, PY_OLD, py_test
from tests.support.suites import commit, workshop

BASE, TEST, COMMAND, _ = PROJECTS["unittest"]


def reproduce(repository, files, base=BASE):
    shop = workshop(repository, COMMAND)
    return shop, red.reproduce(shop, commit(repository, base), commit(repository, files) + "^{tree}")


def test_patterns_start_at_the_projects_folder():
    api = Project(path="api", tests=("tests/**", "*_test.go"))
    paths = ["api/tests/a.py", "api/deep/a_test.go", "tests/a.py", "api/a.go", "apis/tests/a.py"]
    assert [path for path in paths if is_test(api, path)] == paths[:2]


def test_a_reproduction_can_be_tried_on_other_commits(repository):
    unloadable = commit(repository, {"tests/__init__.py": ""})
    good = commit(repository, {"calc.py": PY_FIX})
    bad = commit(repository, {"calc.py": PY_BUG})
    shop, found = reproduce(repository, TEST)

    assert found.tests == (f"{PY_NEW}::Median::test_even",)
    assert "3 != 2.5" in found.output
    assert [red.probe(shop, one, found).verdict for one in (unloadable, good, bad)] == ["unknown", "green", "red"]


@pytest.mark.parametrize(
    ("files", "reason", "clause"),
    [
        ({}, "no test is new or changed", ""),
        ({PY_NEW: py_test("even", "pass")}, "no new or changed test fails", ""),
        ({PY_NEW: "import missing"}, "No module named 'missing'", ""),
        (
            {PY_NEW: py_test("even", "assert not __import__('os').system('test -e seen || ! mkdir seen')")},
            "flaky",
            "flaky",
        ),
        (TEST | {"calc.py": PY_FIX}, "not calc.py", ""),
        (TEST | {"tests/helpers.py": "same = max"}, "not tests/helpers.py", ""),
    ],
)
def test_what_is_no_reproduction_says_why(repository, files, reason, clause):
    _, found = reproduce(repository, files)
    assert (found.tests, found.clause) == ((), clause)
    assert reason in found.reason


def test_a_test_that_failed_already_is_no_reproduction(repository):
    failing = py_test("odd", "self.fail()")
    _, found = reproduce(repository, {PY_OLD: f"{failing}    def test_new(self): pass\n"}, BASE | {PY_OLD: failing})
    assert not found.tests
