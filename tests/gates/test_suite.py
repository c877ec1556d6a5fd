import pytest

from locum.gates.suite import Suites
from locum.rules.errors import Outage
from locum.rules.mandate import Project
from locum.system.workshop import Workshop
from tests.support.repository import a_mandate
from tests.support.suites import commit, suites

UNITTEST = "python -m unittest"
FILES = {
    "value.py": "VALUE = 1",
    "test_value.py": """
        import unittest
        from value import VALUE

        class Value(unittest.TestCase):
            def test_one(self): self.assertEqual(VALUE, 1)
            def test_positive(self): self.assertGreater(VALUE, 0)
            def test_old_failure(self): self.fail()
    """,
}


def test_a_base_is_run_once_and_a_head_serves_as_the_next_base(repository):
    base = commit(repository, FILES)
    good = commit(repository, {"notes": "harmless"})
    bad = commit(repository, {"value.py": "VALUE = 2"})
    gate = suites(repository, UNITTEST)

    [passed], [refused] = gate.check(base, good), gate.check(good, bad)

    assert (passed.passed, passed.reason) == (True, "2 passed, as on the base; 1 fails on both")
    assert (refused.passed, refused.provisional) == (False, False)
    assert refused.reason == "1 test newly fails: test_value.py::Value::test_one"
    assert "2 != 1" in refused.detail
    assert gate.check(base, bad) == [refused]
    assert gate.runs == 3


@pytest.mark.parametrize(
    ("settings", "clause", "reason"),
    [
        ({"setup": "false"}, "project.setup", "on the base, `false` exited with 1"),
        ({"test": "true"}, "project.test", "on the base, `true` exited with 0 and left no test report"),
        ({"test": f"{UNITTEST} -k nothing"}, "project.test", "ran no test"),
        ({"test": f"{UNITTEST} -k old"}, "project.test", "fails 1 of 1 test"),
        ({"test": None}, "project.test", "the mandate names no command that tests or builds it"),
    ],
)
def test_a_base_that_shows_nothing_has_not_passed(repository, settings, clause, reason):
    base, head = commit(repository, FILES), commit(repository, {"notes": "harmless"})
    [check] = suites(repository, **{"test": UNITTEST} | settings).check(base, head)
    assert (check.passed, check.provisional, check.clause) == (False, True, clause)
    assert check.reason.endswith(reason)


@pytest.mark.parametrize(
    "settings", [{"test": UNITTEST, "setup": "test ! -e bad"}, {"test": f"{UNITTEST} -k one && test ! -e bad"}]
)
def test_a_change_that_breaks_another_step_is_refused_for_good(repository, settings):
    base, head = commit(repository, FILES), commit(repository, {"bad": "yes"})
    [check] = suites(repository, **settings).check(base, head)
    assert (check.passed, check.provisional) == (False, False)


def test_an_outage_is_no_verdict_and_lasts_only_for_its_round(repository, monkeypatch):
    def unreachable(*_):
        raise Outage("no registry")

    base, head = commit(repository, FILES), commit(repository, {"notes": "harmless"})
    gate = suites(repository, UNITTEST)
    with monkeypatch.context() as patch:
        patch.setattr(Workshop, "set_up", unreachable)
        with pytest.raises(Outage):
            gate.check(base, head)
    with pytest.raises(Outage):
        gate.check(base, head)
    assert suites(repository, UNITTEST).check(base, head)[0].passed


def test_a_change_runs_the_components_that_it_affects(repository):
    components = {
        "api": Project(path="api", test=UNITTEST),
        "web": Project(path="web", build="test ! -e bad"),
        "site": Project(path="site", build="ls ../web", trust_untested=True),
    }
    gate = Suites(repository.workshop(a_mandate(project=Project(), components=components)))
    files = {f"api/{path}": text for path, text in FILES.items()} | {"web/page": "1", "site/uses": "../web"}
    base = commit(repository, files)
    api, web, shared, broken = (commit(repository, {path: "2"}) for path in ("api/x", "web/page", "top", "web/bad"))

    assert [check.reason for check in gate.check(base, api)] == [
        "components.api: 2 passed, as on the base; 1 fails on both"
    ]
    assert gate.untested(base, api) == []
    assert [(check.passed, check.reason) for check in gate.check(api, web)] == [
        (True, f"components.{name}: it has no tests; it sets up and builds") for name in ("web", "site")
    ]
    assert gate.untested(api, web) == ["components.web"]
    assert len(gate.affected(web, shared)) == 3
    assert [(check.passed, check.provisional) for check in gate.check(shared, broken)] == [
        (False, False),
        (True, False),
    ]


def test_the_lock_at_the_top_does_not_affect_a_component_with_a_lock_of_its_own(repository):
    components = {"docs": Project(path="docs", build="true"), "member": Project(path="member", build="true")}
    gate = Suites(repository.workshop(a_mandate(project=Project(test="true"), components=components)))
    base = repository.commit({"uv.lock": "1", "docs/package-lock.json": "", "member/pyproject.toml": ""})
    locked = repository.commit({"uv.lock": "2"})
    assert list(gate.affected(base, locked)) == ["project", "components.member"]
    assert len(gate.affected(base, repository.commit({"shared.css": ""}))) == 3


def test_a_pass_says_when_the_changed_lock_may_not_have_been_installed(repository):
    gate = suites(repository, UNITTEST, setup="cat requirements/tests.txt")
    base = commit(repository, FILES | {"requirements/tests.txt": "", "requirements/docs.txt": ""})
    used, unused = (commit(repository, {f"requirements/{name}.txt": "lib==2"}) for name in ("tests", "docs"))
    assert "no `setup` names" not in gate.check(base, used)[0].reason
    assert "no `setup` names requirements/docs.txt" in gate.check(used, unused)[0].reason
    assert (gate.untested(base, used), gate.untested(used, unused)) == ([], ["requirements/docs.txt"])
