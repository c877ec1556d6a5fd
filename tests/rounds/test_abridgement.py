import pytest

from locum.rounds import abridgement, cra, people, status
from locum.rounds.journal import Journal, fold
from locum.rounds.round import run
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules.errors import Refusal
from locum.rules.forge import Posted
from tests.support.advisories import flaw, publish
from tests.support.signed import RELEASE, SignedHistory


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


def test_a_manufacturer_hears_of_an_exploited_flaw_in_a_version_published_long_ago(tmp_path, monkeypatch):
    monkeypatch.setattr(abridgement, "WORTH_IT", 5)
    publish(kev=["CVE-2030-0002"])
    history = SignedHistory(more='[release]\ntarget = "publish"\nversion = "bump"\n[manufacturer]\nname = "Example"')
    history.take_over()
    history.fix("old-1")
    history.ledger.save("ledger")
    project = history.save(tmp_path / "long")
    run(project.path)
    publish(flaw("TEST-old-1", "old", "1.0.1", aliases=["CVE-2030-0001"]), kev=["CVE-2030-0001"])
    run(project.path)
    assert list(cra.assessments(Journal(Site.open(project.path), writes=False).refresh())) == ["CVE-2030-0001"]


def test_none_is_made_while_the_forge_is_owed_a_release_or_a_debrief():
    forge = '[forge]\nkind = "gitea"\nurl = "https://gitea.example"\nproject = "a/b"'
    history = SignedHistory(more=f"{RELEASE}\n{forge}")
    history.take_over()
    history.come_back()
    state = fold(history.chain.entries)
    for owed in (*state.shipments, state.absence):
        assert not abridgement.suffices(state)
        state.apply(Posted(key=owed.key), history.now)
    assert abridgement.suffices(state)
