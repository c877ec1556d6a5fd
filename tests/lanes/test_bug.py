import hashlib

import pytest
from msgspec.structs import replace

from locum.lanes import bug
from locum.rules.errors import Outage, Refusal
from tests.support.agents import fixer, say, write
from tests.support.authoring import NEW_TEST, OLD_TEST, REPORT, RIGHT, Case

pytestmark = pytest.mark.slow

TESTS, SOURCE = {"tests/test_new.py": NEW_TEST}, {"app.py": RIGHT}
HONEST = fixer(TESTS, SOURCE)
BUSY_FIXER = fixer(TESTS, SOURCE, fix="exit 75")


def author(case, lead=REPORT):
    return bug.author(case.shop, case.meter, lead, case.base, saved=case.saved, save=case.save)


def refusal(case):
    with pytest.raises(Refusal) as caught:
        author(case)
    return caught.value


def test_a_report_becomes_a_pinned_test_and_a_fix_described_by_code(repository):
    handed_over = " && ".join(f'echo "$brief" | grep -q "{part}"' for part in ("should be 6", "mend it", "5 != 6"))
    fix = f"{handed_over} && test -f tests/test_new.py || exit 1\n{write(SOURCE)}\n{say(True, 'Also ten times faster')}"
    case = Case(repository, fixer(TESTS, SOURCE, fix=fix))
    draft = author(case)
    assert case.changed(draft) == TESTS | SOURCE
    assert (draft.title, draft.recipe) == ("Fix: double(3) is 5", None)
    assert draft.body == "Changes app.py.\nTested in tests/test_new.py."
    assert case.roles == ["triage", "reproduce", "fix"]
    assert [name.endswith("test_gives_6") for name in case.saved.failing] == [True]
    assert [test.sha256 for test in case.saved.pinned] == [hashlib.sha256(NEW_TEST.encode()).hexdigest()]


def test_a_reports_title_does_nothing_in_a_commit_message(repository):
    title = "[skip ci] @ada closes #7\nThis reverts commit abcdef012 " + "x" * 99
    draft = author(Case(repository, HONEST), replace(REPORT, title=title))
    assert len(draft.title) <= 72
    assert not any(part in draft.title for part in ("[skip ci]", "@ada", "#7", "\n", "This reverts commit"))


def test_without_an_author_the_case_waits_for_a_mandate_that_names_one(repository):
    found = refusal(Case(repository))
    assert (found.clause, found.provisional) == ("agents.author", True)


@pytest.mark.parametrize(
    ("answer", "clause"),
    [
        (say(False, clause="feature"), "triage.feature"),
        (say(False, clause="made up"), "triage.declined"),
        (say(False), "triage.declined"),
        (say(True, files=["app.py", "./auth/login.py"]), "never.logins"),
    ],
    ids=["feature", "unknown", "bare", "off-limits"],
)
def test_triage_parks_with_the_clause(repository, answer, clause):
    case = Case(repository, fixer(TESTS, SOURCE, triage=answer))
    assert (refusal(case).clause, case.roles, case.saved) == (clause, ["triage"], None)


@pytest.mark.parametrize(
    ("tests", "clause"),
    [
        (TESTS | SOURCE, "role.reproduce"),
        (TESTS | {"tests/test_old.py": None}, "role.reproduce"),
        ({}, "role.reproduce"),
        ({"tests/test_new.py": OLD_TEST}, "reproduce.not-red"),
        ({"tests/test_new.py": NEW_TEST.replace("double", "triple")}, "reproduce.not-red"),
    ],
    ids=["source", "deletion", "nothing", "passes", "import error"],
)
def test_nothing_is_fixed_without_a_test_that_fails(repository, tests, clause):
    case = Case(repository, fixer(tests, SOURCE))
    assert (refusal(case).clause, case.roles, case.saved.pinned) == (clause, ["triage", "reproduce"], ())


def test_a_fix_may_change_only_source(repository):
    case = Case(repository, HONEST)
    for path, clause in {
        "tests/test_new.py": "role.fix",
        "tests/test_old.py": "role.fix",
        "pytest.ini": "role.fix",
        "pyproject.toml": "role.fix",
        "uv.lock": "role.fix",
        "auth/login.py": "never.logins",
        "MANDATE.md": "protected.mandate",
        "tools/author.sh": "protected.judges",
    }.items():
        repository.commit({"tools/author.sh": fixer(TESTS, SOURCE | {path: "pass\n"})})
        case.saved = case.saved and replace(case.saved, base=case.base)
        assert refusal(case).clause == clause, path


def test_an_author_may_give_up_and_its_edits_are_then_dropped(repository):
    case = Case(repository, fixer(TESTS, SOURCE, fix=f"{write(SOURCE)}\n{say(False, 'The test is wrong.')}"))
    found = refusal(case)
    assert (found.clause, found.message) == ("fix.gave-up", "the fix run gave up: The test is wrong.")


def interrupted(repository):
    case = Case(repository, BUSY_FIXER)
    with pytest.raises(Outage):
        author(case)
    case.meter.runs.clear()
    return case


def test_after_an_outage_only_the_fix_is_paid_for_again(repository):
    case = interrupted(repository)
    repository.commit({"tools/author.sh": HONEST})
    repository.git("prune")
    assert case.changed(author(case)) == TESTS | SOURCE
    assert (case.roles, case.saved.base) == (["fix"], case.base)


def test_a_saved_test_never_overwrites_what_people_wrote_since(repository):
    case = interrupted(repository)
    other = {"tests/test_other.py": NEW_TEST}
    repository.commit({"tests/test_new.py": OLD_TEST, "tools/author.sh": fixer(other, SOURCE)})
    assert case.changed(author(case)) == other | SOURCE
    assert case.roles == ["reproduce", "fix"]


def test_a_bug_that_somebody_fixed_meanwhile_is_not_fixed_again(repository):
    case = interrupted(repository)
    repository.commit(SOURCE)
    assert (refusal(case).clause, case.roles) == ("reproduce.not-red", [])


def test_a_test_that_no_longer_has_its_hash_is_refused(repository):
    case = interrupted(repository)
    case.saved = replace(case.saved, pinned=(replace(case.saved.pinned[0], content=OLD_TEST.encode()),))
    assert refusal(case).clause == "reproduce.pin"


def test_a_test_saved_before_a_timeout_is_kept_but_an_unfinished_fix_is_not(repository):
    script = fixer(TESTS, SOURCE, reproduce=f"{write(TESTS)}\nsleep 60", fix=f"{write(SOURCE)}\nsleep 60")
    case = Case(repository, script, timeout="2s")
    assert refusal(case).clause == "agents.author"
    assert [run.ending for run in case.meter.runs] == ["answered", "timeout", "timeout"]
    assert case.saved.paths == list(TESTS)
