import base64
import html
import json
import re
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import feedparser
import pytest
from msgspec import Struct

from locum.evidence import logbook
from locum.evidence.logbook import charts, diffs, wording
from locum.rounds import confidences, debriefing
from locum.rounds.journal import Journal
from locum.rounds.logbook import publish
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules.changes import Lead
from locum.rules.errors import BadInput
from locum.rules.rollouts import Point
from locum.system import clock
from locum.system.git import Git
from tests.support.repository import ADA, STRANGER, Repository
from tests.support.signed import SignedHistory
from tests.support.voyage import HOSTILE, season


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return season().save(tmp_path_factory.mktemp("season") / "shop")


@pytest.fixture(scope="module")
def site(project):
    assert project.json("logbook", "../site")["cases"] == 11
    return project.path.with_name("site")


def built(history, folder):
    publish(history.save(folder / "project").path, folder / "site")
    return folder / "site"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def text(path):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", path.read_text())).split())


def figures(site):
    return json.loads((site / "figures.json").read_text())


def test_the_figures_are_those_of_the_story(site):
    found = figures(site)
    assert found["cases"] == {"live": 7, "rolled-back": 1, "parked": 1, "closed": 1, "waiting": 1}
    counts = ("flaws_fixed", "releases", "rollbacks", "drills", "drills_passed", "needs_a_person", "days_left")
    assert [found[name] for name in counts] == [5, 7, 1, 1, 1, 3, 201]
    assert found["human_actions"] == {"approved": 1}
    late = [(flaw["case"], flaw["overdue"]) for flaw in found["open_flaws"]]
    assert late == [("pyjwt-1", True), ("flask-1", False), ("waitress-1", False)]
    assert found["before_locum"]["median_days"] == 67.5
    # The last had waited 41 days when Locum took over, and its clock does not start again.
    hours = [0.1, 0.2, 5, 72, 41 * 24 + 1]
    assert found["since_locum"]["days"] == pytest.approx([each / 24 for each in hours], abs=1e-6)


def test_pages_hold_the_evidence_and_every_link_leads_somewhere(site):
    expected = {
        "index.html": ("Grace Wrote request-1", "68 days median of 10 flaws", "25 days overdue", "locum retry pyjwt-1"),
        "cases/bug-1.html": ("FAILED test_capitals", "213 passed in 4.2s", "+def accept", "forge.example", "Key 2"),
        "cases/pyjwt-1.html": ("Canary rolled back", "600 probes", "+pyjwt==1.0.1", "Carbon"),
        "cases/flask-1.html": ("+flask==1.1.0", "locum approve flask-1"),
        "cases/waitress-1.html": ("Parked under powers.dependency-major", "Deadline"),
    }
    for name, phrases in expected.items():
        assert [phrase for phrase in phrases if phrase not in text(site / name)] == [], name
    for page in site.rglob("*.html"):
        for target in re.findall(r'(?:href|src)="(?!https://forge)([^"]+)"', page.read_text()):
            assert (page.parent / target).is_file(), (page, target)


def test_a_clone_with_no_key_computes_the_same_bytes(project, tmp_path, monkeypatch):
    now = datetime.now(UTC)
    monkeypatch.setattr(clock, "now", lambda: now)
    project.git("clone", "--quiet", "--single-branch", project.path.as_uri(), tmp_path / "another name")
    publish(project.path, tmp_path / "ours")
    publish(tmp_path / "another name", tmp_path / "theirs")
    assert contents(tmp_path / "theirs") == contents(tmp_path / "ours")
    assert not (tmp_path / "locum-home").exists()


def test_feed_and_badge_stay_well_formed_around_hostile_words(tmp_path):
    history = season(HOSTILE)
    lead = Lead(kind="bug", subject="odd", name="odd", title="Odd")
    history.tell(ev.Opened(case='../../"x', lead=lead))
    site = built(history, tmp_path)
    feed = feedparser.parse((site / "feed.xml").read_bytes())
    assert (feed.version, feed.bozo) == ("atom10", False)
    assert len({entry.id for entry in feed.entries}) == len(feed.entries) > 20
    assert all((site / entry.link).is_file() for entry in feed.entries)
    assert any("The release of pyjwt-1 was rolled back: <script>" in entry.title for entry in feed.entries)
    assert {entry.content[0].type for entry in feed.entries} == {"text/plain"}
    assert ElementTree.parse(site / "badge.svg").getroot().get("aria-label") == "locum: acting · 1 overdue"
    assert {path.name for path in tmp_path.iterdir()} == {"project", "site"}
    active = [name for name, page in contents(site).items() if re.search("[\x1b\u202e]", page.decode())]
    assert active == ["figures.json"]  # data, where the words are kept as they were


def test_nothing_of_the_users_is_deleted_or_replaced(project, tmp_path):
    theirs = {"CNAME": "example.org", "cases/notes.html": "Mine"}
    folder = Repository(tmp_path / "site")
    folder.write(theirs | {"index.html": "<h1>Mine</h1>"})
    before = contents(folder.path)
    assert "index.html, which Locum did not write" in project.locum("logbook", folder.path, expect=2).stderr
    assert contents(folder.path) == before

    (folder.path / "index.html").unlink()
    (folder.path / "index.html").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(BadInput, match=r"index\.html"):
        publish(project.path, folder.path)
    (folder.path / "index.html").unlink()
    first, second = publish(project.path, folder.path), publish(project.path, folder.path)
    assert first.changed == first.files
    assert second.changed <= 2  # the overview and the figures give the time
    assert all((folder.path / name).read_text() == content for name, content in theirs.items())
    with pytest.raises(BadInput, match="not a folder"):
        publish(project.path, folder.path / "CNAME")


def test_long_lists_are_paged_and_lose_no_case(project, tmp_path, monkeypatch):
    monkeypatch.setattr(logbook, "PER_PAGE", 4)
    publish(project.path, tmp_path)
    listed = [re.findall(r'href="cases/', (tmp_path / f"cases-{at}.html").read_text()) for at in (1, 2, 3)]
    assert list(map(len, listed)) == [4, 4, 3]


def test_before_the_first_round(practice_with_no_ledger, tmp_path):
    publish(practice_with_no_ledger.path, tmp_path / "site")
    words = text(tmp_path / "site/index.html")
    assert "The maintainers have the wheel." in words
    assert "Nothing waits for a person" in words
    assert (figures(tmp_path / "site")["entries"], figures(tmp_path / "site")["before_locum"]) == (0, None)


@pytest.fixture
def practice_with_no_ledger(tmp_path):
    project = SignedHistory(days_ago=1).save(tmp_path / "project")
    project.git("branch", "--delete", "--force", "locum/ledger")
    return project


def test_a_hold_a_tripwire_and_the_end_of_the_term_wait_for_a_person(tmp_path):
    held = SignedHistory(term=2)
    held.tell(ev.Held(by=ADA, reason="moving house"))
    words = text(built(held, tmp_path / "held") / "index.html")
    assert all(each in words for each in ("Locum is on hold.", "moving house", "locum resume", "term ends in 3 days"))

    words = text(built(SignedHistory(term=-1), tmp_path / "ended") / "index.html")
    assert all(each in words for each in ("Locum has stood down.", "0 days left", "The term has ended"))

    acting = SignedHistory()
    acting.take_over()
    project = acting.save(tmp_path / "tripped")
    project.commit({"back-door": "open"}, by=STRANGER)
    publish(project.path, tmp_path / "site")
    assert all(each in text(tmp_path / "site/index.html") for each in ("1 thing waits", "Tripwire", "locum resume"))


def test_a_flaw_is_open_until_its_fix_is_in_production(tmp_path):
    for name, more, fixed in (("service", {}, 0), ("library", {"more": ""}, 1)):
        history = SignedHistory(**more)
        history.take_over()
        history.merge(history.key("idna-1", history.open("idna-1")))
        found = figures(built(history, tmp_path / name))
        assert (found["flaws_fixed"], len(found["open_flaws"])) == (fixed, 1 - fixed)


class Draft(Struct):
    text: str


def test_nothing_confidential_is_readable(tmp_path):
    history = SignedHistory()
    history.take_over()
    # Rounds keep call paths out of the ledger. Even if one were there, no view would show it.
    flaw = history.open("idna-1", reach="reached", reach_reason="CALL-PATH", reach_evidence=("app.py:3 CALL-PATH",))
    proof = {"id": flaw.ids[0], "proof": "advisory", "tests": ["test_EXPLOIT"], "reason": "test_EXPLOIT fails"}
    history.merge(history.key("idna-1", flaw, proofs=(proof,)))
    history.ledger.save("ledger")
    project = history.save(tmp_path / "project")
    journal = Journal(Site.open(project.path), writes=True)
    journal.update(lambda: confidences.confide(journal, "SEALED-TOPIC", Draft("SEALED-WORDS"), by_person=True))
    assert confidences.recall(journal, "SEALED-TOPIC", Draft).entries[0][1].text == "SEALED-WORDS"

    publish(project.path, tmp_path / "site")
    assert figures(tmp_path / "site")["confidential_entries"] == 1
    shown = b"".join(contents(tmp_path / "site").values()) + debriefing.markdown(journal).encode()
    box = journal.state.secrets[0].box
    assert b"TEST-idna-1" in shown
    for secret in (b"SEALED-", b"CALL-PATH", b"EXPLOIT", base64.b64encode(box)[:24]):
        assert secret not in shown
    assert b"SEALED-" not in project.git("log", "-p", "locum/ledger").encode() + box

    history.release("idna-1")
    assert "test_EXPLOIT" in text(built(history, tmp_path / "later") / "cases/idna-1.html")


def test_a_diff_cannot_pose_as_another_and_is_cut(repository):
    first = repository.commit({"a": "1\n"})
    posing = f"{first}\ndiff --git b b\n@@ x\n"
    commit = repository.commit({"a b": posing, "long": "x" * 900 + "\n" * 500, "a": None, ".gitattributes": "* -diff"})
    found = diffs.of_commits(Git(repository.path), [commit, "f" * 40])
    files = {file.path: file for file in found.pop(commit)}
    assert found == {}
    assert {path: (file.added, file.removed) for path, file in files.items()} == {
        ".gitattributes": (1, 0),
        "a": (0, 1),
        "a b": (3, 0),
        "long": (500, 0),
    }
    assert (files["long"].cut, max(len(line) for _, line in files["long"].lines)) == (101, diffs.WIDTH + 1)


def test_charts():
    assert [bar.flaws for bar in charts.histogram([0, 0.5, 1, 6.9, 7, 90, 364, 365])] == [1, 1, 2, 1, 1, 1, 1]
    plot = charts.canary([Point(10, 5000, 5000, 0, 0), Point(20, 0, 5000, 10, 0), Point(40, 1500, 3000, 0, 0)])
    assert (plot.top, plot.failed) == (6, {"stable": 0, "candidate": 10})
    assert plot.lines == {"stable": "M12.5 16.7h0L37.5 16.7L75.0 50.0", "candidate": "M12.5 16.7h0M75.0 75.0h0"}
    assert plot.failures == {"stable": [], "candidate": [(25, 25)]}
    assert charts.canary([Point(3, 0, 0, 3, 3)]).lines == {"stable": "", "candidate": ""}


def test_spans():
    times = [timedelta(), timedelta(seconds=60), timedelta(minutes=119), timedelta(hours=47), timedelta(days=800)]
    spans = [wording.span(time / timedelta(days=1)) for time in times]
    assert spans == ["0 seconds", "1 minute", "119 minutes", "47 hours", "2.2 years"]
