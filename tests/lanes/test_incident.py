import hashlib

import pytest

from locum.lanes import incident, revert
from locum.rules.changes import Revert
from locum.rules.errors import Refusal
from tests.support.agents import fixer, say, script
from tests.support.authoring import NEW_TEST, REPORT, RIGHT, WRONG, Case

TESTS = {"tests/test_new.py": NEW_TEST}


def author(case, tests=TESTS):
    return incident.author(case.shop, case.meter, REPORT, case.base, tests=tests, saved=case.saved, save=case.save)


def clause(case, tests=TESTS):
    with pytest.raises(Refusal) as refusal:
        author(case, tests)
    return refusal.value.clause


@pytest.mark.slow
def test_a_supplied_test_leads_to_a_revert_and_its_record_without_a_model(repository):
    case = Case(repository, source=RIGHT)
    culprit = repository.commit({"app.py": WRONG}, "Speed up double")
    repository.commit({"notes.txt": "later"})
    draft = author(case)
    assert (draft.recipe, draft.title) == (Revert(culprit), 'Revert "Speed up double"')
    assert draft.tree == revert.undo(case.shop.git, culprit, case.base)
    assert case.changed(draft) == {"app.py": RIGHT}
    record = case.saved
    assert (record.culprit, record.explanation, case.roles) == (culprit, "", [])
    assert record.pinned[0].sha256 == hashlib.sha256(NEW_TEST.encode()).hexdigest()
    assert "5 != 6" in record.red
    assert "OK" in record.green

    repository.commit({"notes.txt": "later still"})
    assert case.changed(author(case)) == {"app.py": RIGHT}
    assert case.saved.base == case.base


@pytest.mark.slow
def test_an_agent_reproduces_and_explains_a_break_that_came_in_a_merge(repository):
    case = Case(repository, fixer(TESTS, {}), source=RIGHT)
    repository.git("switch", "--create", "side")
    repository.commit({"app.py": WRONG})
    repository.git("switch", "main")
    repository.git("merge", "--no-ff", "--no-edit", "side")
    assert author(case, {}).recipe == Revert(case.base)
    assert author(case, {}).recipe == Revert(case.base)
    assert case.roles == ["reproduce", "incident"]
    assert case.saved.explanation == "The commit changed what the test relies on."


@pytest.mark.slow
def test_a_commit_that_cannot_tell_is_skipped(repository):
    repository.write({"settings.py": ""})
    case = Case(repository, source=f"import settings\n{RIGHT}")
    repository.commit({"settings.py": "syntax error("})
    culprit = repository.commit({"app.py": f"import settings\n{WRONG}"})
    repository.commit({"settings.py": ""})
    assert author(case).recipe == Revert(culprit)


@pytest.mark.slow
def test_the_supplied_test_may_be_the_projects_own(repository):
    case = Case(repository, source=RIGHT)
    repository.commit(TESTS)
    culprit = repository.commit({"app.py": WRONG})
    assert author(case).recipe == Revert(culprit)


@pytest.mark.slow
def test_what_never_worked_is_no_incident(repository):
    case = Case(repository)
    repository.commit({"notes.txt": "later"})
    assert clause(case) == "incident.no-culprit"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ({"app.py": WRONG.replace("n + 2", "2 + n")}, "revert.conflict"),
        ({"app.py": f"{WRONG}\n\n\n\n\ndef double(n):\n    return 2 + n\n"}, "incident.not-cured"),
    ],
    ids=["conflict", "broken twice"],
)
def test_no_revert_is_offered_that_does_not_cure(repository, later, expected):
    padding = "\n\n\n\n\n"
    case = Case(repository, source=RIGHT + padding)
    repository.commit({"app.py": WRONG + padding})
    repository.commit(later)
    assert clause(case) == expected


def test_a_test_that_passes_is_no_incident(repository):
    assert clause(Case(repository, source=RIGHT)) == "reproduce.not-red"


@pytest.mark.parametrize("path", ["app.py", "tests/../app.py", "/tests/test_new.py", "tests/a\0b.py"])
def test_only_test_files_can_be_supplied(repository, path):
    assert clause(Case(repository), {path: NEW_TEST}) == "incident.test"


@pytest.mark.parametrize(
    ("lines", "explanation"),
    [
        (f"""echo "$brief" | grep -q '+    return n + 2' && {say(True, "It adds.")}""", "It adds."),
        (say(False, "I cannot tell."), "No explanation: I cannot tell."),
        ("exit 75", "No explanation: the incident run found its provider busy."),
    ],
    ids=["yes", "no", "outage"],
)
def test_a_rollback_never_waits_for_its_explanation(repository, lines, explanation):
    case = Case(repository, script(incident=lines), source=RIGHT)
    commit = repository.commit({"app.py": WRONG})
    assert incident.explain(case.shop, case.meter, "12 of 20 probes failed", commit) == explanation
