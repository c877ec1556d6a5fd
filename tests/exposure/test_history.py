from datetime import UTC, datetime, timedelta

import pytest

from locum.advisories import Advisories
from locum.exposure.history import measure
from locum.rules.commits import LOCUM
from locum.rules.errors import BadInput
from locum.system.git import Git
from tests.support.advisories import flaw, publish

BROKEN = "<<<<<<< HEAD\na==1.0.0\n=======\na==1.0.1\n>>>>>>> other\n"


def advisory(name, package, fixed, days_ago, severity="HIGH", **more):
    published = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()
    return flaw(name, package, fixed, published=published, database_specific={"severity": severity}, **more)


@pytest.fixture
def pin(repository):
    def pin(days_ago, text, **more):
        return repository.commit({"requirements.txt": text.replace(" ", "\n") + "\n"}, days_ago=days_ago, **more)

    return pin


@pytest.fixture
def history(repository):
    def history(*records, **options):
        publish(*records)
        return measure(Git(repository.path), "HEAD", Advisories(), now=datetime.now(UTC), **options)

    return history


def days(found):
    return round(found.exposed_days), round(found.clean_days), round(found.unknown_days)


def waits(found):
    return {wait.flaw.ids[0]: round(wait.days) for wait in found}


def test_a_wait_runs_from_the_advisory_or_the_flawed_versions_arrival_to_the_fix(pin, history):
    pin(100, "a==1.0.0 c==1.0.0 d==1.0.0 e==1.0.0")
    pin(80, "a==1.0.1 c==1.0.0 d==2.0.0 e==1.0.0")
    fix = pin(70, "a==1.0.2 c==1.0.0 d==2.0.0 e==1.0.0")
    pin(50, "a==1.0.2 b==1.0.0 c==1.0.0 d==2.0.0 e==1.0.0")
    pin(40, "a==1.0.2 c==1.0.0 d==2.0.0 e==1.0.0")
    found = history(
        advisory("A", "a", "1.0.2", 90),
        advisory("A-ALIAS", "a", "1.0.2", 85, aliases=["A"]),
        advisory("B", "b", "1.0.1", 500),
        advisory("OPEN", "c", "1.0.1", 30, "LOW"),
        advisory("GONE-BEFORE", "d", "1.5.0", 60),
        advisory("NO-FIX", "e", None, 99),
    )
    assert (waits(found.fixed), found.median_days, found.fixed[0].commit) == ({"A": 20, "B": 10}, 15, fix)
    assert waits(found.still_open) == {"OPEN": 30}
    assert days(found) == (30, 70, 0)
    assert found.exposed_share == pytest.approx(0.3, abs=0.001)


def test_overlapping_flaws_count_each_day_once_and_a_flaw_follows_its_lock(repository, pin, history):
    pin(100, "a==1.0.0 b==1.0.0")
    repository.commit({"requirements.txt": None, "app/requirements.txt": "a==1.0.0\nb==1.0.0\n"}, days_ago=50)
    found = history(advisory("A", "a", "1.0.1", 80), advisory("B", "b", "1.0.1", 60, "CRITICAL"))
    assert (days(found), waits(found.still_open)) == ((80, 20, 0), {"A": 80, "B": 60})
    assert (found.fixed, found.median_days, found.upgrades) == ((), None, ())


@pytest.mark.parametrize("blind", [BROKEN, "a>=1.0.0\n", None], ids=["conflicted", "unpinned", "deleted"])
def test_days_without_a_lock_to_read_are_unknown_and_time_no_fix(repository, pin, history, blind):
    pin(100, "a==1.0.0")
    repository.commit({"requirements.txt": blind}, days_ago=60)
    pin(20, "a==1.0.1")
    found = history(advisory("A", "a", "1.0.1", 90))
    assert (days(found), found.fixed, found.untimed, found.upgrades) == ((30, 30, 40), (), 1, ())
    assert found.unreadable == (blind == BROKEN)


def test_a_flaw_without_a_date_makes_no_day_clean(pin, history):
    pin(10, "a==1.0.0")
    found = history(advisory("A", "a", "1.0.1", 0) | {"published": ""})
    assert (days(found), found.untimed, found.exposed_share) == ((0, 0, 10), 1, None)


def test_upgrades_get_their_power_and_stand_unless_undone_within_a_week(repository, pin, history):
    first = pin(100, "a==1.0.0")
    patch = pin(90, "a==1.0.1")
    pin(80, "a==1.0.1 b==1.0.0")
    minor = pin(70, "a==1.1.0 b==1.0.1")
    back = pin(65, "a==1.0.1 b==1.0.1")
    major = pin(60, "a==2.0.0 b==1.0.1")
    pin(50, "a==1.0.1 b==1.0.1")
    named = pin(40, "a==1.0.2 b==1.0.1")
    revert = repository.commit({"requirements.txt": BROKEN}, f"This reverts commit {named[:9]}.", days_ago=39)
    pin(30, "a==1.0.1")
    young = pin(3, "a==1.0.3")
    upgrades = history(advisory("A", "a", "1.0.1", 95)).upgrades
    assert [(one.commit, one.power, one.stood, one.undone_by) for one in upgrades] == [
        (patch, "dependency-patch", True, None),
        (minor, "dependency-minor", False, back),
        (major, "dependency-major", True, None),
        (named, "dependency-patch", False, revert),
        (young, "dependency-patch", False, None),
    ]
    assert (upgrades[0].parent, upgrades[0].lock) == (first, "requirements.txt")
    assert ([*map(str, upgrades[0].moves)], [one.ids for one in upgrades[0].fixes]) == (["a 1.0.0 -> 1.0.1"], [("A",)])


@pytest.mark.parametrize("by", ["ada@example.org", LOCUM.address])
def test_a_fix_lands_when_its_branch_is_merged_and_locums_is_never_credited(repository, pin, history, by):
    pin(100, "a==1.0.0")
    repository.git("switch", "--quiet", "--create", "fix")
    pin(80, "a==1.0.1", by=by)
    repository.git("switch", "--quiet", "main")
    repository.git("merge", "--quiet", "--no-ff", "--no-commit", "fix")
    merge = repository.commit(days_ago=50)
    found = history(advisory("A", "a", "1.0.1", 90))
    credited = ({}, []) if by == LOCUM.address else ({"A": 40}, [merge])
    assert (waits(found.fixed), [one.commit for one in found.upgrades]) == credited
    assert days(found) == (40, 60, 0)


def test_until_ends_the_measure_but_not_the_watch_for_a_move_back(repository, pin, history):
    pin(100, "a==1.0.0 b==1.0.0")
    pin(52, "a==1.0.0 b==1.0.1")
    until = repository.commit(days_ago=50)
    back = pin(48, "a==1.0.1 b==1.0.0")
    found = history(advisory("A", "a", "1.0.1", 90), advisory("LATER", "b", "2.0.0", 20), until=until)
    assert (days(found), waits(found.still_open), found.fixed) == ((40, 10, 0), {"A": 40}, ())
    assert [one.undone_by for one in found.upgrades] == [back]


def test_a_date_in_the_future_does_not_move_the_rest(pin, history):
    pin(100, "a==1.0.0")
    pin(-500, "a==1.0.0 b==1.0.0")
    pin(60, "a==1.0.1 b==1.0.0")
    assert waits(history(advisory("A", "a", "1.0.1", 90)).fixed) == {"A": 30}


def test_a_history_without_locks_says_so_and_a_wrong_commit_is_an_error(repository, history):
    repository.commit({"testdata/requirements.txt": "a==1.0.0\n"}, days_ago=10)
    found = history(advisory("A", "a", "1.0.1", 90))
    assert (found.start, found.exposed_share, days(found)) == (None, None, (0, 0, 0))
    with pytest.raises(BadInput, match="nowhere is not a commit"):
        history(until="nowhere")


def test_many_commits_are_read_in_few_calls(repository, history, monkeypatch):
    start = datetime.now(UTC).timestamp() - 400 * 86400
    stream = "".join(
        f"commit refs/heads/main\ncommitter A <a@example.org> {start + n * 86400:.0f} +0000\ndata 0\n"
        f"M 100644 inline requirements.txt\ndata <<END\na==1.0.{n}\nEND\n"
        for n in range(300)
    )
    repository.git("fast-import", "--quiet", stdin=stream)
    calls, attempt = [], Git.attempt
    monkeypatch.setattr(Git, "attempt", lambda *args, **more: calls.append(args) or attempt(*args, **more))
    assert len(history().upgrades) == 299
    assert len(calls) < 20
