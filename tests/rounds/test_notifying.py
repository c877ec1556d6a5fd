"""Messages through the real Apprise to a web hook on loopback, and the heartbeat."""

import json
import os
import subprocess
import sys
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from locum.rounds import doctor, drills
from locum.rounds.journal import Journal
from locum.rounds.pipelines.gitlab import ENTRY
from locum.rounds.round import run
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules import forge, mandate_text
from locum.rules.errors import BadInput, Outage
from locum.system import clock, custody
from tests.support.advisories import flaw, publish
from tests.support.hosts import hosted_project
from tests.support.repository import ADA, STRANGER
from tests.support.surgery import Surgery

pytestmark = pytest.mark.slow

SECRET = "s3cr3t-path"
NOTIFY = '[notify]\nurls = ["LOCUM_NOTIFY_CHAT", "LOCUM_NOTIFY_MAIL"]\nheartbeat = "LOCUM_NOTIFY_BEAT"\n'


class Hooks(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.got, self.failing = {"chat": [], "mail": [], "beat": []}, set()

    def heard(self, channel="chat"):
        """Since the last time of asking."""
        messages, self.got[channel] = self.got[channel], []
        return "\n".join(json.loads(message)["message"] for message in messages)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        name, body = self.path.split("/")[1], self.rfile.read(int(self.headers["Content-Length"] or 0))
        if name not in self.server.failing:
            self.server.got[name].append(body)
        self.send_response(500 if name in self.server.failing else 200)
        self.end_headers()

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def hooks(monkeypatch):
    with Hooks() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name, scheme in (("chat", "json"), ("mail", "json"), ("beat", "http")):
            url = f"{scheme}://127.0.0.1:{server.server_port}/{name}/{SECRET}"
            monkeypatch.setenv(f"LOCUM_NOTIFY_{name.upper()}", url)
        yield server
        server.shutdown()


@pytest.fixture
def gitlab(tmp_path):
    with hosted_project("gitlab", tmp_path) as project:
        yield project


def record(practice, *events):
    Journal(Site.open(practice.path), writes=True).record(*events)


def test_waking_is_told_once_and_an_idle_round_only_pings(practice, hooks, later):
    practice.found(days_ago=0, more=NOTIFY)
    assert run(practice.path).state == "watching"
    assert hooks.heard() == ""
    later(31)
    run(practice.path)
    assert "Locum has begun to act" in hooks.heard() == hooks.heard("mail")
    ledger = practice.tip("locum/ledger")
    run(practice.path)
    assert (hooks.heard(), practice.tip("locum/ledger"), len(hooks.got["beat"])) == ("", ledger, 3)


def test_a_fresh_clone_repeats_nothing_and_does_not_load_apprise(practice, hooks):
    origin = practice.found(more=NOTIFY).with_origin()
    run(practice.path)
    assert hooks.heard()
    command = [sys.executable, "-X", "importtime", "-m", "locum", "run"]
    done = subprocess.run(command, cwd=origin.clone("runner").path, capture_output=True, text=True, check=True)
    assert (hooks.heard(), "apprise" in done.stderr, len(hooks.got["beat"])) == ("", False, 2)


def test_a_failing_channel_stops_nothing_shows_no_url_and_alone_is_tried_again(practice, hooks):
    practice.found(more=NOTIFY)
    hooks.failing = {"chat", "beat"}
    done = practice.locum("run", expect=2)
    assert "the service in LOCUM_NOTIFY_CHAT did not take the message" in done.stdout
    assert "the monitor in LOCUM_NOTIFY_BEAT did not answer" in done.stdout
    assert SECRET not in done.stdout + done.stderr + json.dumps(practice.events())
    assert "begun to act" in hooks.heard("mail")
    hooks.failing = set()
    assert not run(practice.path).setbacks
    assert ("begun to act" in hooks.heard(), hooks.heard("mail")) == (True, "")


def test_a_waiting_case_is_told_with_its_link_and_an_inert_title_and_not_again_when_remade(
    practice, gitlab, hooks, monkeypatch
):
    project = Surgery(practice, gitlab, monkeypatch, more=NOTIFY)
    step = project.offer("bug-fix", title="@everyone <!channel> [pay](https://evil.example)\x1b[2J")
    project.round()
    said = hooks.heard()
    assert f"locum approve bug-1 {step.commit[:10]}" in said
    assert project.journal().state.board.posted["request:bug-1"].url in said
    assert [sign for sign in ("@everyone", "<!channel", "](", "https://evil", "\x1b") if sign in said] == []
    project.offer("bug-fix", case="bug-1")
    project.round()
    ledger = gitlab.tip("locum/ledger")
    project.round()
    assert (hooks.heard(), gitlab.tip("locum/ledger")) == ("", ledger)


def test_the_tripwire_and_a_rollback_are_alarms_and_a_drills_rollback_is_not_told(practice, hooks):
    practice.found(more=NOTIFY)
    run(practice.path)
    hooks.heard()
    for purpose, told in (("drill", ""), ("deploy", f"The release of {practice.start[:10]} was rolled back.")):
        intent = ev.Releasing(commit=practice.start, cases=(), purpose=purpose, holder="x", lease=clock.now())
        record(practice, intent, ev.Released(verdict="roll-back", reason="it failed"))
        run(practice.path)
        assert hooks.heard() == told
    practice.commit({"backdoor": "x"}, by=STRANGER)
    run(practice.path)
    assert json.loads(hooks.got["chat"][0])["type"] == "failure"
    assert "`locum resume`" in hooks.heard()
    run(practice.path)
    assert hooks.heard() == ""


def test_deadlines_come_in_one_bounded_message_before_and_after(practice, hooks, later):
    names = [f"p{number}" for number in range(20)]
    practice.found(days_ago=0, more=NOTIFY + "[priority]\nopen_cases = 20")
    practice.commit({"requirements.txt": "".join(f"{name}==1.0\n" for name in names)})
    publish(*(flaw(f"GHSA-{name}", name, "1.1") for name in names))
    said = []
    for day in (0, 5, 6, 6.5, 8, 9):
        later(day)
        run(practice.path)
        assert len(hooks.got["chat"]) <= 1
        said.append(hooks.heard())
    assert [(text.count("is due by"), text.count("was due by")) for text in said] == [
        *[(0, 0), (0, 0), (15, 0)],
        *[(0, 0), (0, 15), (0, 0)],
    ]
    assert "And 5 more" in said[2]


def test_the_term_and_the_token_are_announced_and_the_last_entry_stays_the_last(practice, hooks, later):
    today = clock.now().date()
    practice.found(silence="0d", until=today + timedelta(days=40), more=NOTIFY)
    record(practice, forge.TokenSeen(account=forge.Account(1, "bot"), expires=today + timedelta(days=35)))
    said = []
    for day in (0, 6, 12, 13, 29, 34, 42, 43):
        later(day)
        run(practice.path)
        text = hooks.heard()
        said.append([words for words in ("token ends", "term ends", "stood down") if words in text])
    token, term = ["token ends"], ["term ends"]
    assert said == [[], token, term, [], token, token + term, ["stood down"], []]
    assert practice.events()[-1]["stance"] == "stood-down"


def test_the_third_outage_in_a_row_is_told_once_and_gives_no_heartbeat(practice, hooks):
    practice.found(days_ago=0, more=NOTIFY).commit({"requirements.txt": "alpha==1.0\n"})
    said, ledgers = [], []
    for _ in range(4):
        with pytest.raises((Outage, BadInput), match="advisor"):
            run(practice.path)
        said.append("3 rounds in a row" in hooks.heard())
        ledgers.append(practice.tip("locum/ledger"))
    assert (said, ledgers[2] == ledgers[3], hooks.got["beat"]) == ([False, False, True, False], True, [])
    publish(flaw("GHSA-1", "other", "1.1"))
    run(practice.path)
    assert practice.events("hindered")[-1] == {"type": "hindered"}


def test_a_forge_that_turns_the_token_down_is_told_from_the_clones_memory(practice, gitlab, hooks, monkeypatch):
    project = Surgery(practice, gitlab, monkeypatch, more=NOTIFY + "outages = 2")
    project.round()
    ledger, said = gitlab.tip("locum/ledger"), []
    with monkeypatch.context() as patch:
        patch.setenv(forge.TOKEN, "expired")
        for _ in range(3):
            with pytest.raises(BadInput, match="does not accept the token"):
                project.round()
            said.append("2 rounds in a row" in hooks.heard())
    assert (said, gitlab.tip("locum/ledger")) == ([False, True, False], ledger)
    project.round()
    assert (hooks.heard(), project.journal().state.told.streaks) == ("", {False: {}})


def test_a_manufacturer_is_reminded_daily_and_nothing_names_the_flaw(practice, hooks, later):
    practice.found(days_ago=0, more=NOTIFY + '[manufacturer]\nname = "Example GmbH"\n[priority]\nexploited = "9d"')
    practice.commit({"requirements.txt": "alpha==1.0\n"})
    publish(flaw("CVE-2030-1234", "alpha", "1.1"), kev=["CVE-2030-1234"])
    reminder, said = "A confidential item waits for a person's decision. Run `locum cra` where the ledger key is.", []
    for day in (0, 0.5, 1.1):
        later(day)
        run(practice.path)
        said.append(hooks.heard())
    assert said == [reminder, "", reminder]
    assert "2030" not in json.dumps(practice.events("notified"))


def test_only_the_land_stage_pings_and_the_first_two_refuse_the_urls(practice, hooks, monkeypatch):
    practice.found(more=NOTIFY)
    for stage in ("test", "witness"):
        with pytest.raises(BadInput, match=f"the {stage} stage was given LOCUM_NOTIFY_"):
            run(practice.path, stage)
    run(practice.path, "land")
    run(practice.path, "release")
    assert (len(hooks.got["chat"]), len(hooks.got["beat"])) == (1, 1)
    assert SECRET not in str(custody.environment_for("witness"))
    monkeypatch.setattr(custody, "_taken", {})
    custody.take()
    assert SECRET not in subprocess.check_output(["env"], text=True)
    assert SECRET in custody.addresses()["LOCUM_NOTIFY_CHAT"]


def test_a_drill_tells_nobody(practice, hooks, monkeypatch):
    every = drills.drills
    monkeypatch.setattr(drills, "drills", lambda *given: list(every(*given))[:1])
    practice.found(more=NOTIFY + '[agents]\nauthor = { command = "false" }', powers='bug-fix = "assisted"')
    assert len(drills.exercise(practice.path).drills) == 1
    assert hooks.got == {"chat": [], "mail": [], "beat": []}


def test_the_doctor_names_each_bad_variable_and_sends_nothing(practice, hooks, monkeypatch):
    practice.found(more=NOTIFY)

    def signs():
        found = doctor.examine(practice.path).checks
        assert SECRET not in repr(found)
        return [(sign.passed, sign.reason) for sign in found if sign.name in ("notify", "heartbeat")]

    assert [passed for passed, _ in signs()] == [True] * 3
    monkeypatch.setenv("LOCUM_NOTIFY_CHAT", f"pigeon://{SECRET}")
    monkeypatch.setenv("LOCUM_NOTIFY_MAIL", " ")
    monkeypatch.setenv("LOCUM_NOTIFY_BEAT", os.environ["LOCUM_NOTIFY_CHAT"])
    assert signs() == [
        (False, "LOCUM_NOTIFY_CHAT holds no URL that Apprise can use"),
        (False, "LOCUM_NOTIFY_MAIL is not set, and [notify] names it"),
        (False, "LOCUM_NOTIFY_BEAT holds no http or https URL"),
    ]
    assert hooks.got == {"chat": [], "mail": [], "beat": []}


def test_the_doctor_checks_that_gitlab_starts_at_the_entry_file(practice, gitlab, monkeypatch):
    Surgery(practice, gitlab, monkeypatch)
    practice.commit({ENTRY: "include: []\n"}, by=ADA)
    practice.git("push", "--quiet", gitlab.url_for("ada"), "main")
    passed = []
    for gitlab.ci_config_path in (None, ENTRY):
        passed += [sign.passed for sign in doctor.examine(practice.path).checks if sign.name == "forge pipeline"]
    assert passed == [False, True]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('urls = ["ntfys://ntfy.example/topic"]', "never the URL itself"),
        ('heartbeat = "LOCUM_FORGE_TOKEN"', "starts with LOCUM_NOTIFY_"),
        ("", "needs `urls` or `heartbeat`"),
        ('urls = ["LOCUM_NOTIFY_A"]\nheartbeat = "LOCUM_NOTIFY_A"', "twice"),
    ],
)
def test_a_wrong_table_is_explained(practice, table, message):
    with pytest.raises(BadInput) as raised:
        mandate_text.parse(practice.found().mandate(more=f"[notify]\n{table}"))
    assert message in raised.value.message + raised.value.hint
