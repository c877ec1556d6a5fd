"""From a KEV listing to the final report."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from locum.rounds import cra, cra_desk, cra_drill
from locum.rounds import round as rounds
from locum.rounds.cra_acts import Entry
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules.errors import BadInput, Refusal
from locum.system import clock
from tests.support.advisories import flaw, publish
from tests.support.repository import ADA, STRANGER

pytestmark = pytest.mark.slow

CVE = "CVE-2030-1234"
FLAWS = flaw("GHSA-1", "alpha", "1.1", aliases=[CVE]), flaw("GHSA-2", "linter", "1.1", aliases=["CVE-2030-2"])
MAKER = '[manufacturer]\nname = "Example GmbH"\nmember_states = ["DE", "FR"]\nreporters = ["legal@example.org"]'


@pytest.fixture
def maker(practice):
    """Its maintainer is present, so Locum only watches."""
    practice.found(more=MAKER).commit({"requirements.txt": "alpha==1.0\n", "requirements-dev.txt": "linter==1.0\n"})
    publish(*FLAWS, kev=[CVE, "CVE-2030-2"])
    practice.journal = lambda writes=False: Journal(Site.open(practice.path), writes=writes).refresh()
    practice.enter = lambda deed, flaw=CVE, **more: cra_desk.record(practice.path, Entry(deed=deed, flaw=flaw, **more))
    practice.look = lambda: cra_desk.look(practice.path)
    return practice


def ago(hours):
    return (clock.now() - timedelta(hours=hours)).isoformat()


@pytest.mark.parametrize("held", [False, True])
def test_a_round_opens_one_assessment_for_a_listing_in_what_ships(maker, held):
    maker.journal(writes=True).record(*[ev.Held(by=ADA)] * held)
    publish(*FLAWS, kev=["CVE-2030-2"])
    rounds.run(maker.path)
    assert maker.events("sealed") == []
    publish(*FLAWS, kev=[CVE])
    rounds.run(maker.path)
    ledger = maker.tip("locum/ledger")
    rounds.run(maker.path)
    assert maker.tip("locum/ledger") == ledger
    (assessment,) = cra.assessments(maker.journal()).values()
    assert (assessment.flaw, assessment.state, assessment.clocks) == (CVE, "to-assess", [])


def test_a_development_package_that_may_be_bundled_is_assessed_too(maker):
    packages = {f"node_modules/{name}": {"version": "1.0.0", "dev": True} for name in ("webpack", "jquery")}
    root = {"devDependencies": {"webpack": "1", "jquery": "1"}}
    maker.commit({"package-lock.json": json.dumps({"lockfileVersion": 3, "packages": {"": root, **packages}})})
    publish(flaw("CVE-2030-9", "jquery", ecosystem="npm"), kev=["CVE-2030-9"])
    assert [matter.flaw for matter in maker.look().assessments] == ["CVE-2030-9"]


def test_a_person_goes_through_all_three_reports_and_the_repository_shows_none_of_it(maker):
    assert f"locum cra aware {CVE}" in maker.locum("cra").stdout
    maker.sign_in("legal@example.org")
    at = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=25)
    desk = maker.json(
        "cra", "aware", "ghsa-1", "--at", at.isoformat(), "--note", "Seen at\x1b[2J Acme", "--role", "CISO"
    )
    dues = [each["due"] and datetime.fromisoformat(each["due"]) for each in desk["assessments"][0]["deadlines"]]
    assert dues == [at + timedelta(hours=24), at + timedelta(hours=72), None]
    early, _, final = map(Path, desk["drafts"])
    assert {Path(draft).stat().st_mode & 0o777 for draft in desk["drafts"]} == {0o600}
    for fact in ("Example GmbH", "DE, FR", "alpha 1.0", "legal@example.org (CISO)", "Acme", "TO COMPLETE"):
        assert fact in early.read_text()
    assert "\x1b" not in early.read_text()
    assert "OVERDUE by 1 h" in maker.locum("cra").stdout

    shown = maker.locum("cra", "submitted", CVE, "early-warning", "--note", "SRP-77").stdout
    assert "submitted by legal@example.org" in shown
    assert "late" in shown
    final.write_text("A person's edits")
    remedied = maker.enter("remedy", note="Switch uploads off", at=ago(2))
    assert remedied.assessments[0].deadlines[2].due == remedied.assessments[0].remedies[0].at + timedelta(days=14)
    assert final.read_text() == "A person's edits"
    assert "Switch uploads off" in Path(remedied.drafts[-1]).read_text()
    maker.enter("submitted", report="notification")
    assert maker.enter("submitted", report="final-report").assessments[0].state == "reported"

    assert maker.journal().state.human_actions == {"confidential": 5}
    public = json.dumps(maker.events()[1:]) + maker.git("log", "--all", "--format=%B")
    assert not [secret for secret in (CVE, "Acme", "SRP-77", "uploads", "legal@", "early-warning") if secret in public]
    assert maker.git("status", "--porcelain") == ""


def test_a_fix_that_ships_starts_the_last_clock_and_its_undoing_stops_it(maker, later):
    maker.enter("aware")
    maker.commit({"requirements.txt": "alpha==1.1\n"})
    seen = maker.journal(writes=True).chain.entries[-1].at
    later(3)
    rounds.run(maker.path)
    assert cra.assessments(maker.journal())[CVE].clocks[2].due == seen + timedelta(days=14)
    maker.commit({"requirements.txt": "alpha==1.0\n"})
    assert maker.look().assessments[0].deadlines[2].due is None


def test_each_reminder_has_one_key_comes_before_its_deadline_and_gives_nothing_away(maker):
    maker.enter("aware")
    journal = maker.journal()
    began, first = cra.assessments(journal)[CVE].aware.at, {}
    for hour in range(73):
        journal.now = began + timedelta(hours=hour)
        for reminder in cra.due(journal):
            first.setdefault(reminder.key, hour)
            assert not [word for word in ("CVE", "alpha", "warning", "exploit", "Example") if word in str(reminder)]
    # The early warning, overdue from hour 24 on, is brought up once a day.
    assert sorted(first.values()) == [12, 20, 23, 24, 48, 48, 66, 71, 72, 72]
    assert {reminder.key for reminder in cra.due(journal)} <= set(first)


def test_a_dismissal_needs_a_reason_ends_the_reminders_and_can_be_undone(maker):
    rounds.run(maker.path)
    assert len(cra.due(maker.journal())) == 1
    with pytest.raises(BadInput, match="why"):
        maker.enter("dismiss")
    maker.enter("dismiss", note="The parser is not built in")
    rounds.run(maker.path)
    assert cra.due(maker.journal()) == []
    assert maker.enter("aware").assessments[0].state == "reporting"


def test_awareness_can_be_moved_earlier_but_never_later(maker):
    first = maker.enter("aware", at=ago(5)).assessments[0].aware.at
    with pytest.raises(Refusal, match="no clock is set back"):
        maker.enter("aware")
    maker.enter("dismiss", note="A mistake")
    assert maker.enter("aware").assessments[0].aware.at == first
    assert maker.enter("aware", at=ago(9)).assessments[0].aware.at < first


def test_bad_entries_are_refused_and_leave_nothing(maker):
    for entry, complaint in [
        ({"deed": "aware", "at": "2026-01-01T10:00"}, "time zone"),
        ({"deed": "aware", "at": "2999-01-01T10:00Z"}, "future"),
        ({"deed": "aware", "at": "0001-01-01T00:00+09:00"}, "long ago"),
        ({"deed": "aware", "at": "yesterday"}, "not a time"),
        ({"deed": "aware", "flaw": "CVE-0"}, "no assessment"),
        ({"deed": "aware", "note": "x" * 2001}, "at most"),
        ({"deed": "submitted", "report": "notification"}, "no clock runs"),
    ]:
        with pytest.raises((BadInput, Refusal), match=complaint):
            maker.enter(**entry)
    assert "takes no --at" in maker.locum("cra", "--at", ago(1), expect=2).stderr
    maker.sign_in(STRANGER)
    with pytest.raises(Refusal, match="not a maintainer"):
        maker.enter("aware")
    assert maker.events("sealed") == []


def test_a_person_may_know_before_the_catalogue_and_the_clocks_outlast_the_feeds(maker, tmp_path):
    publish(*FLAWS, kev=["CVE-1999-1"])
    assert maker.look().assessments == []
    assert "CISA" not in Path(maker.enter("aware").drafts[0]).read_text()
    shutil.rmtree(tmp_path / "advisories")
    desk = maker.enter("submitted", report="early-warning")
    assert desk.assessments[0].deadlines[1].seconds_left > 0
    assert "unknown" in desk.warnings[0]
    with pytest.raises(BadInput, match="inside the repository"):
        cra_desk.draft(maker.path, CVE, maker.path / "docs")


def test_after_the_term_nothing_is_recorded_but_what_is_due_and_newly_listed_shows(maker, later):
    maker.enter("aware")
    later(400)
    rounds.run(maker.path)
    ledger = maker.tip("locum/ledger")
    publish(*FLAWS, flaw("CVE-2030-3", "alpha"), kev=[CVE, "CVE-2030-3"])
    old, new = maker.look().assessments
    assert (old.deadlines[0].seconds_left < 0, new.flaw) == (True, "CVE-2030-3")
    assert cra.due(maker.journal())
    with pytest.raises(Refusal, match="term ended"):
        maker.enter("submitted", report="early-warning")
    assert maker.tip("locum/ledger") == ledger


def test_the_drill_leaves_nothing_and_fails_without_the_catalogue(maker, tmp_path):
    maker.enter("aware", at=ago(30))
    before = maker.tip("locum/ledger"), set((tmp_path / "locum-home").rglob("*"))
    drill = maker.json("drill", "cra")
    assert drill["ok"]
    assert [text[:5] for text in drill["drafts"].values()] == ["DRILL"] * 3
    assert (maker.tip("locum/ledger"), set((tmp_path / "locum-home").rglob("*"))) == before
    shutil.rmtree(tmp_path / "advisories/kev")
    assert [check.name for check in cra_drill.drill(maker.path).checks if not check.passed] == ["catalogue"]


def test_without_a_manufacturer_there_is_no_duty(practice):
    assert "declares no manufacturer" in practice.found().locum("cra", expect=2).stderr
