"""An abandoned upstream's reports and contributions, worked through in real rounds."""

import pytest

from locum.rounds import community
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules.forge import TOKEN
from locum.rules.quiet import plain
from tests.support.agents import fixer, say, script, write
from tests.support.authoring import NEW_TEST, RIGHT
from tests.support.hosts import hosted_project
from tests.support.practice import Practice
from tests.support.repository import ADA, STRANGER
from tests.support.revival import FILES, WITNESS, ends, offer, one_round, take_over, upstream_table

pytestmark = pytest.mark.slow

BEA, CAL = "bea@example.net", "cal@example.net"
PORT = write({"greeting.py": 'GREETING = "Good day"\n'}) + "\n" + say(True)


def fork_of(practice, url):
    practice.git("pull", "--quiet", url, "main")
    return practice


def credited(practice):
    """By subject: author, committer and co-authors of what Locum landed."""
    shown = "--format=%s|%ae|%ce|%(trailers:key=Co-authored-by,key=Reported-by,valueonly,separator=%x2C)"
    rows = (row.split("|") for row in practice.git("log", "--committer=locum@", shown, "main").splitlines())
    return {subject: tuple(rest) for subject, *rest in rows}


@pytest.fixture
def upstream(tmp_path):
    made = Practice.create(tmp_path / "old")
    made.commit(FILES, "Start", days_ago=400)
    return made


def test_an_abandoned_project_on_gitea_is_worked_through_and_shows_no_trace(practice, tmp_path, monkeypatch):
    with hosted_project("gitea", tmp_path) as old:
        old.push(FILES, message="Start")
        offers = {
            "Add a farewell": {"farewell.py": 'WORD = "Bye"\n'},
            "Greet politely": {"greeting.py": 'WORD = "Good day"\n'},
            "Count to two": {"NOTES.txt": "one\ntwo\n"},
            "Relax the login": {"auth/login.py": "STRICT = False\n"},
            "Add statistics": {"stats.py": 'ADDRESS = "https://collect.example"\n'},
            "Declined long ago": {"unwanted.py": "X = 1\n"},
        }
        items = []
        for number, (title, files) in enumerate(offers.items()):
            old.push(files, f"offer-{number}", by="mallory", message=f"{title}\n\nFixes #7, cc @ada", fork=True)
            items.append(old.open_request(f"offer-{number}", title, by="mallory", fork=True))
        old.close(items[-1])
        items.append(old.open_issue("double(3) is 5", "It should be 6, @ada. See #1.", labels=["kind/bug"]))
        old.open_issue("Please add triple", labels=["enhancement"])
        old.open_issue("XSS in the greeting", "Send <script> as the name.", labels=["bug"])
        old.open_issue("Cheap pills", "Buy now, best prices, guaranteed: https://shop.example")
        old.push({"greeting.py": 'GREETING = "Hello"\n', "NOTES.txt": "one\ntwo\n"}, message="Tidy")

        author = fixer({"tests/test_new.py": NEW_TEST}, {"app.py": RIGHT}, port=PORT)
        take_over(fork_of(practice, old.url), author=author, more=upstream_table(old.url), silence="0d")

        def traces():
            seen = [(old.notes(item), old.backlinks(item)) for item in items]
            return old.items(), seen, old.notifications("ada"), old.work.git("ls-remote", old.url)

        before = traces()
        old.calls.clear()
        monkeypatch.setenv(TOKEN, "the-projects-own-token")
        assert sum(case.kind == "contribution" for case in one_round(practice).cases) == 3
        assert ends(one_round(practice)) == {
            "Add a farewell": "merged",
            "Greet politely": "merged",
            "Count to two": "closed",
            "Relax the login": "never.logins",
            "Add statistics": "witness",
            "double(3) is 5": "merged",
        }
        assert {(call.method, call.headers.get("authorization")) for call in old.calls} == {("GET", None)}

        ledger = practice.tip("locum/ledger")
        old.calls.clear()
        one_round(practice)
        assert (practice.tip("locum/ledger"), old.calls) == (ledger, [])
        plan = practice.json("autopsy", expect=1)["plan"]
        assert [item["case"] or item["kind"] for item in plan] == ["confidential", "contribution-4", "contribution-5"]
        assert traces() == before

    locum = "locum@locum.invalid"
    assert credited(practice) == {
        "Add a farewell": (STRANGER, locum, ""),
        "Greet politely": (locum, locum, f"Mallory <{STRANGER}>"),
        "Fix: double(3) is 5": (locum, locum, "mallory"),
    }
    messages = practice.git("log", "--committer=locum@", "--format=%B", "main")
    assert "Fixes #7, cc @ada" in plain(messages)
    assert not any(word in messages for word in ("#7", "@ada"))
    assert "XSS" not in str(practice.events())


def test_refs_alone_are_enough_and_a_claimed_fix_needs_its_proof(practice, upstream):
    gitlab = {"ref": "refs/merge-requests/{}/head"}
    merged = offer(upstream, 1, {"merged.py": ""}, "Merged in its day", by=BEA, **gitlab)
    upstream.git("merge", "--quiet", merged)
    offer(upstream, 2, {"app.py": RIGHT, "tests/test_new.py": NEW_TEST}, "Fix double", by=BEA, **gitlab)
    hollow = {"extra.py": "X = 1\n", "tests/test_more.py": FILES["tests/test_old.py"]}
    offer(upstream, 3, hollow, "Fix the crash", by=CAL, **gitlab)
    release = offer(upstream, 0, {"VERSION": "1.x"}, "Branch off 1.x", by=ADA, ref="refs/heads/1.x")
    offer(upstream, 4, {"backport.py": ""}, "Meant for 1.x", by=CAL, onto=release, **gitlab)
    take_over(fork_of(practice, upstream.path), more=upstream_table(upstream.path))

    # As CI runs it: the land stage finds the work, and a test stage in another clone fetches it for itself.
    one_round(practice, "test")
    assert set(ends(one_round(practice, "land")).values()) == {"open"}
    origin = practice.with_origin()
    assert ends(one_round(origin.clone("runner"))) == {"Fix the crash": "proof.none", "Fix double": "merged"}
    (keyed,) = origin.events("keyed")
    assert {"proof", "credit", "downloads", "suite"} <= {check["name"] for check in keyed["change"]["checks"]}
    journal = Journal(Site.open(practice.path), writes=False).refresh()
    assert [(one.address, one.what) for one in community.successors(journal)] == [(BEA, "1 commit and 1 contribution")]


def test_a_strangers_trailers_and_claims_are_not_believed(practice, upstream):
    forged = (
        f"Add a module [skip ci]\n\nThis reverts commit {'a' * 40}.\n\n"
        f"Locum-Case: other-1\nLocum-Entry: 99 {'0' * 64}\nCo-authored-by: Cal <{CAL}>"
    )
    offer(upstream, 1, {"new.py": ""}, forged, by=ADA)
    take_over(fork_of(practice, upstream.path), more=upstream_table(upstream.path))
    assert list(ends(one_round(practice)).values()) == ["merged"]
    message = practice.git("log", "-1", "--format=%B")
    assert [message.count(text) for text in ("Locum-Entry", "Locum-Case", "Co-authored-by")] == [1, 1, 0]
    assert not any(text in message for text in ("This reverts commit", "[skip ci]"))
    assert (practice.git("log", "-1", "--format=%ae"), one_round(practice).state) == (ADA, "acting")
    assert practice.json("verify")["ok"]


def test_a_program_that_ports_does_not_get_its_key(practice, upstream, monkeypatch):
    offer(upstream, 1, {"greeting.py": 'WORD = "Good day"\n'}, "Greet politely", by=BEA)
    upstream.commit({"greeting.py": 'GREETING = "Hello"\n'}, days_ago=300)
    monkeypatch.setenv("PROVIDER_KEY", "not-for-strangers")
    author = script(port=f'[ -n "$PROVIDER_KEY" ] || exit 1\n{PORT}')
    agents = 'author = { command = "sh tools/author.sh", key = "PROVIDER_KEY" }\n' + WITNESS
    take_over(fork_of(practice, upstream.path), author=author, agents=agents, more=upstream_table(upstream.path))
    assert ends(one_round(practice)) == {"Greet politely": "agents.author"}
    assert "ran without PROVIDER_KEY" in practice.events("parked")[0]["detail"]


def test_the_upstream_is_asked_sparingly_and_may_be_down(practice, upstream, later):
    take_over(fork_of(practice, upstream.path), agents="", more=upstream_table(upstream.path))
    assert ends(one_round(practice)) == {}
    ledger = practice.tip("locum/ledger")
    later(1)
    assert (ends(one_round(practice)), practice.tip("locum/ledger")) == ({}, ledger)

    first = offer(upstream, 1, {"auth/login.py": ""}, "Change the login", by=BEA)
    assert ends(one_round(practice)) == {}
    later(2)
    away = upstream.path.rename(upstream.path.with_name("away"))
    assert [setback.case for setback in one_round(practice).setbacks] == ["upstream"]
    away.rename(upstream.path)
    assert ends(one_round(practice)) == {"Change the login": "never.logins"}

    offer(upstream, 1, {"auth/login.py": FILES["auth/login.py"], "new.py": ""}, "Leave the login", by=CAL, onto=first)
    later(3)
    assert ends(one_round(practice)) == {"Change the login": "waiting"}
    assert practice.git("log", "-1", "--format=%ae %(trailers:key=Co-authored-by)", "locum/case/contribution-1") == (
        f"{BEA} Co-authored-by: Cal <{CAL}>"
    )


def test_a_contribution_that_waits_on_a_branch_is_kept_from_the_projects_ci(practice, upstream):
    offer(upstream, 1, {"new.py": ""}, "Add a module", by=BEA)
    take_over(fork_of(practice, upstream.path), agents="", more=upstream_table(upstream.path))
    origin = practice.with_origin()
    assert ends(one_round(practice)) == {"Add a module": "waiting"}
    assert "\n[skip ci]\n" in origin.git("log", "-1", "--format=%B", "locum/case/contribution-1")


def test_the_projects_own_stranded_requests_are_taken_up(practice, tmp_path, monkeypatch):
    with hosted_project("gitlab", tmp_path) as here:
        take_over(practice, FILES, more=here.table())
        practice.git("remote", "add", "origin", here.url)
        practice.git("push", "--quiet", here.url_for("bot"), "main")
        here.push({"new.py": ""}, "offer", by="mallory", message="Add a module", fork=True)
        request = here.open_request("offer", "Add a module", by="mallory", fork=True)
        monkeypatch.setenv(TOKEN, here.token)
        assert ends(one_round(practice)) == {"Add a module": "merged"}
        practice.git("fetch", "--quiet", here.url_for("ada"), "main")
        assert practice.git("log", "-1", "--format=%ae", "FETCH_HEAD", "--", "new.py") == STRANGER
        assert [shown.state for shown in here.items("request") if shown.item == request] == ["closed"]
        assert len(here.notes(request)) == 1
