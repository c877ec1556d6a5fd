import pytest

from locum.rounds import abridgement, people, status
from locum.rounds.journal import Journal
from locum.rounds.round import run
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules.errors import Refusal
from tests.support.advisories import publish
from tests.support.signed import SignedHistory


@pytest.fixture
def long(tmp_path, monkeypatch):
    """Twelve upgrades that have stood for weeks, and one that is parked."""
    monkeypatch.setattr(abridgement, "WORTH_IT", 10)
    publish()
    history = SignedHistory(more="")
    history.take_over()
    for number in range(12):
        history.merge(history.key(f"old-{number + 1}", history.open(f"old-{number + 1}")))
        if number == 5:
            history.open("stuck-1")
            history.tell(ev.Declined(by="ada", case="stuck-1"))
    history.ledger.save("ledger")
    return history.save(tmp_path / "long")


def is_abridged(project):
    journal = Journal(Site.open(project.path), writes=False, may_abridge=True).refresh()
    return bool(journal.abridged) and list(journal.state.cases) == ["stuck-1"]


def test_status_and_an_idle_round_say_the_same_with_and_without_it(long):
    run(long.path)
    whole = status.of(Journal(Site.open(long.path), writes=False).refresh())
    assert is_abridged(long)
    assert status.status(long.path) == whole
    assert whole.levels["dependency-patch"] == "hands-off"
    again = run(long.path)
    assert (again.cases, again.entries) == (whole.cases, whole.entries)


def test_a_round_with_something_to_write_knows_every_case(long):
    run(long.path)
    oldest = long.git("rev-list", "--reverse", "main").split()[1]
    long.commit(message=f"Undo\n\nThis reverts commit {oldest}.")
    assert run(long.path).cases[0].state in ("rolled-back", "closed")
    assert '"type":"reverted"' in long.git("show", "locum/ledger:" + long.git("ls-tree", "--name-only", "locum/ledger"))


def test_a_damaged_one_is_made_again_and_a_stale_one_hides_no_cut(long):
    expected = run(long.path).cases
    path, before = Site.open(long.path).git.path.with_suffix(".abridged"), long.git("rev-parse", "locum/ledger")
    path.write_bytes(path.read_bytes().replace(b"stuck", b"stick"))
    assert status.status(long.path).cases == expected
    assert is_abridged(long)
    people.hold(long.path, "")
    long.git("update-ref", "refs/heads/locum/ledger", before)
    with pytest.raises(Refusal, match="was cut"):
        status.status(long.path)
