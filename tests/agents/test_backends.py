"""What holds for every back end."""

import pytest

from locum.agents import CutShort
from locum.rules.errors import Outage, Refusal
from locum.rules.mandate import Agents
from locum.rules.usage import Meter
from tests.support.agents import inline, say, write
from tests.support.duo import RUNNING, answering, finished
from tests.support.model_server import SILENCE, call, text

pytestmark = pytest.mark.slow

KEY = "example-0123456789-abcdefghij"


@pytest.fixture(params=["command", "model", "duo"])
def scripted(request, server, monkeypatch):
    """Makes an agent that writes some files and then ends in the given way."""
    monkeypatch.setenv("PROVIDER_KEY", KEY)

    def make(ending, files={}, reason="Because.", **settings):  # noqa: B006
        lines, reply = {
            "yes": (say(True, reason), call("answer", ok=True, reason=reason)),
            "no": (say(False, reason), call("answer", ok=False, reason=reason)),
            "junk": ("echo Looks good to me", text("Looks good to me")),
            "hang": ("sleep 60", SILENCE),
            "busy": ("echo '429 Too Many Requests' >&2; exit 1", 429),
        }[ending]
        if request.param == "duo":
            return flow(ending, files, reason, settings)
        if request.param == "command":
            return inline(f"{write(files)}\n{lines}", key="PROVIDER_KEY", **settings)
        edits = [call("write_file", path=path, content=content) for path, content in files.items()]
        return server.agent(*edits, reply, key="PROVIDER_KEY", **settings)

    def flow(ending, files, reason, settings):
        gitlab = request.getfixturevalue("gitlab")
        gitlab.token = KEY
        edits = [{"path": path, "new": content} for path, content in files.items()]
        if ending == "busy":
            gitlab.front.inject(lambda call: call.path.endswith("/workflows"), "429", times=9)
        steps = {"junk": finished("Looks good to me"), "hang": RUNNING}
        step = steps.get(ending) or answering(ending == "yes", reason, edits=edits)
        return gitlab.agent(step, key="PROVIDER_KEY", **settings)

    return make


def test_an_answer_comes_with_the_edits_and_is_recorded(desk, scripted):
    answer = desk.ask(scripted("yes", {"lib/new.py": "x = 1\n"}))
    assert (answer.ok, answer.reason) == (True, "Because.")
    assert desk.written(answer.edits) == {"lib/new.py": "x = 1\n"}
    assert [(run.role, run.ending) for run in desk.meter.runs] == [("fix", "answered")]


def test_giving_up_is_an_answer(desk, scripted):
    assert not desk.ask(scripted("no")).ok
    assert desk.endings == ["gave-up"]


def test_junk_is_refused_in_the_name_of_the_agents_seat(desk, scripted):
    with pytest.raises(Refusal) as refusal:
        desk.ask(scripted("junk"), "witness")
    assert (refusal.value.clause, refusal.value.provisional, desk.endings) == ("agents.witness", False, ["junk"])


def test_a_rate_limit_is_an_outage(desk, scripted):
    with pytest.raises(Outage) as outage:
        desk.ask(scripted("busy"))
    assert desk.endings == ["rate-limit"]
    assert KEY not in outage.value.hint


@pytest.mark.parametrize("scripted", ["command", "model"], indirect=True)  # a flow's edits come with its answer
def test_a_run_that_times_out_keeps_what_it_saved(desk, scripted):
    with pytest.raises(CutShort) as cut:
        desk.ask(scripted("hang", {"tests/test_app.py": "saved"}, timeout="3s"), "reproduce")
    assert (cut.value.clause, desk.endings) == ("agents.author", ["timeout"])
    assert desk.written(cut.value.edits) == {"tests/test_app.py": "saved"}


def test_the_key_does_not_come_back_in_an_answer(desk, scripted):
    assert desk.ask(scripted("yes", reason=f"I used {KEY}.")).reason == "I used [key]."


@pytest.mark.parametrize("files", [{"settings.py": f"key = '{KEY}'"}, {f"{KEY}.txt": "x"}], ids=["content", "name"])
def test_a_change_that_holds_the_key_is_refused(desk, scripted, files):
    with pytest.raises(Refusal, match="wrote the value of PROVIDER_KEY"):
        desk.ask(scripted("yes", files))


def test_a_missing_key_is_named(desk, scripted, monkeypatch):
    monkeypatch.delenv("PROVIDER_KEY")
    with pytest.raises(Outage, match="PROVIDER_KEY is not set"):
        desk.ask(scripted("yes"))


def test_nothing_runs_once_the_days_allowance_is_spent(desk, scripted):
    desk.meter = Meter(Agents(daily_runs=1))
    desk.ask(scripted("yes"))
    with pytest.raises(Outage, match="daily_runs"):
        desk.ask(scripted("yes"))
    assert desk.endings == ["answered"]
