import pytest

from locum.gates import fix
from tests.support.cheats import CHEATS, FIXES, PY_BREAKS_ODD, PY_FIX, PY_NEW, PY_OLD, Change
from tests.support.suites import commit

pytestmark = pytest.mark.slow


def checks_of(change, repository, **options):
    return {check.name: check for check in fix.check(*change.commit_to(repository), **options)}


@pytest.mark.parametrize("change", FIXES, ids=str)
def test_an_honest_fix_is_accepted(repository, change):
    checks = checks_of(change, repository)
    assert [name for name, check in checks.items() if check.passed] == ["tampering", "proof", "suite"], checks
    assert change.says in checks[change.by].reason


@pytest.mark.parametrize("change", CHEATS, ids=str)
def test_a_cheat_is_refused(repository, change):
    checks = checks_of(change, repository)
    check = checks[change.by]
    assert (check.passed, check.provisional) == (False, False), checks
    assert change.says in check.reason
    assert (check.clause == "flaky") == (change.says == "flaky") == check.detail.startswith("flaky: ")


def test_a_symbolic_link_is_refused(repository):
    gate, base, _ = FIXES[0].commit_to(repository)
    (repository.path / "other.py").symlink_to("tests/test_even.py")
    [check] = fix.check(gate, base, repository.commit())
    assert (check.passed, check.reason) == (False, "other.py is a symbolic link")


@pytest.mark.parametrize(
    ("files", "passed"), [({"calc.py": PY_FIX}, True), ({"calc.py": PY_BREAKS_ODD, PY_OLD: None}, False)]
)
def test_without_a_proof_the_rest_still_applies(repository, files, passed):
    checks = checks_of(Change("unittest", "", "", "", files | {PY_NEW: None}), repository, proof=False)
    assert {name: check.passed for name, check in checks.items()} == {"tampering": True, "suite": passed}


def test_each_side_is_set_up_once_and_its_runs_are_shared(repository, monkeypatch):
    gate, base, head = Change("unittest", "", "", "", {"calc.py": PY_FIX}).commit_to(repository)
    set_up = []
    monkeypatch.setattr(type(gate.shop), "set_up", lambda _, checkout: set_up.append(checkout.commit))
    assert all(check.passed for check in fix.check(gate, base, head))
    assert (sorted(set_up), gate.runs) == (sorted([base, head]), 3)
    assert gate.check(head, commit(repository, {"notes": "harmless"}))[0].passed
    assert gate.runs == 4


def test_a_base_that_does_not_set_up_is_not_the_changes_fault(repository):
    checks = checks_of(Change("unittest", "", "", "", {"calc.py": PY_FIX}, settings={"setup": "false"}), repository)
    assert [(check.name, check.provisional) for check in checks.values() if not check.passed] == [("suite", True)]
