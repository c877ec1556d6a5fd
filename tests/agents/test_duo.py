"""The `duo` back end, against a stand-in."""

import json
from contextlib import nullcontext

import pytest
from msgspec.structs import replace

from locum import agents
from locum.agents import CutShort
from locum.rules.errors import Outage, Refusal
from locum.rules.mandate import Agent
from locum.system.checkout import checked_out
from tests.support.duo import MISSING, RUNNING, answering, finished, step

pytestmark = pytest.mark.slow

YES, NO = (json.dumps({"ok": ok, "reason": "Because."}) for ok in (True, False))


def test_a_run_has_the_least_privileges_and_is_awaited_through_gitlabs_lags(desk, gitlab):
    edit = {"path": "app.py", "old": "n + 2", "new": "n * 2"}
    lags = MISSING, MISSING, step("created"), step("RUNNING"), step("finished"), finished("Let me look.")
    answer = desk.ask(gitlab.agent(*lags, answering(True, edits=[edit], input_tokens=1)))
    assert desk.written(answer.edits) == {"app.py": "def double(n):\n    return n * 2\n"}
    (run,) = gitlab.runs
    assert (run["agent_privileges"], run["pre_approved_agent_privileges"]) == ([2], [2])
    assert (run["allow_agent_to_request_user"], run["ai_catalog_item_consumer_id"], run["stopped"]) == (False, 3, False)
    head = desk.repository.git("rev-parse", "HEAD")
    assert run["goal"] == f"Your job: fix\nThe project's id: 7\nThe commit: {head}\n\nMend it."
    (used,) = desk.meter.runs
    assert (used.backend, used.session, used.tool_calls, used.input_tokens) == ("duo", "1", 1, None)


def test_what_gitlab_does_not_have_goes_in_the_brief_smallest_first(desk, gitlab):
    main = desk.repository.git("rev-parse", "HEAD")
    desk.repository.git("switch", "--quiet", "--create", "local")
    desk.repository.commit({"a.lock": "hash\n" * 9000, "tests/test_app.py": "assert double(3) == 6\n"})
    desk.ask(gitlab.agent(answering(True)))
    goal = gitlab.runs[0]["goal"]
    assert (f"The commit: {main}" in goal, "+assert double(3) == 6" in goal, "+hash" in goal) == (True, True, False)
    assert "too long to show>\na.lock\n" in goal
    with pytest.raises(Refusal, match="all or nothing"):
        desk.ask(gitlab.agent(answering(True)), "witness")


def test_a_brief_that_gitlab_cannot_take_is_never_cut(desk, gitlab):
    with pytest.raises(CutShort, match="GitLab takes 16384"):
        desk.ask(gitlab.agent(answering(True)), "witness", brief="+" * 16_384)
    assert gitlab.runs == []


@pytest.mark.parametrize(
    ("shown", "error", "ending"),
    [
        (RUNNING, CutShort, "timeout"),
        (step("running", *[("tool", "Read")] * 41), CutShort, "cap"),
        (step("running", ("agent", YES)), CutShort, "timeout"),
        (step("created"), Outage, "failed"),
        (MISSING, Outage, "failed"),
        (step("failed", ("agent", YES)), Outage, "failed"),
        (step("failed", ("agent", NO)), None, "gave-up"),
        (step("stopped", ("agent", YES)), Refusal, "failed"),
        (step("tool_call_approval_required"), Refusal, "failed"),
        (step("finished", ("agent", YES), ("tool", YES)), Refusal, "junk"),
        (finished('{"ok": false, "reason": "", "ok": true}'), Refusal, "junk"),
        (answering(True, edits=[{"path": "app.py", "new": ""}]), Refusal, "junk"),
    ],
)
def test_only_a_finished_runs_last_word_is_a_yes_and_any_other_run_is_stopped(desk, gitlab, shown, error, ending):
    with pytest.raises(error) if error else nullcontext():
        assert not desk.ask(gitlab.agent(shown, timeout="90s"), "witness").ok
    assert (desk.endings, gitlab.runs[0]["stopped"]) == ([ending], bool(error))


@pytest.mark.parametrize(
    "edit",
    [
        {"path": "../out/x", "new": ""},
        {"path": ".git/config", "new": ""},
        {"path": "link/x", "new": ""},
        {"path": "app.py/x", "new": ""},
        {"path": "a\0b", "new": ""},
        {"path": "app.py", "old": "not there", "new": ""},
        {"path": "app.py", "old": "n", "new": "m"},
        {"path": "app.py", "content": ""},
    ],
)
def test_an_edit_that_cannot_be_made_voids_the_run(desk, gitlab, edit):
    with checked_out(desk.shop.git, desk.shop.git.resolve("HEAD")) as checkout:
        (checkout.tree / "link").symlink_to(checkout.out)
        with pytest.raises(Refusal):
            agents.ask(desk.shop, gitlab.agent(answering(True, edits=[edit])), "fix", "", checkout, desk.meter)
        assert (desk.endings, list(checkout.out.iterdir())) == (["junk"], [])


def test_a_start_whose_reply_is_lost_is_not_repeated(desk, gitlab):
    gitlab.front.inject(lambda call: call.path.endswith("/workflows"), "lost")
    with pytest.raises(Outage, match="could not be started"):
        desk.ask(gitlab.agent(answering(True)))
    assert len(gitlab.runs) == 1


def test_a_flow_is_found_by_name_or_number_and_each_mistake_is_named(desk, gitlab):
    agent = gitlab.agent(answering(True))

    def hint(**changes):
        with pytest.raises(Outage) as outage:
            desk.ask(replace(agent, **changes))
        return outage.value.hint

    assert "no flow Nobody is enabled in acme/shop" in hint(duo="Nobody")
    gitlab.enabled.append(gitlab.add("Locum author"))
    assert "Give one's number as `duo`: 3, 4" in hint()
    assert desk.ask(replace(agent, duo="4")).ok
    gitlab.token = "another"
    assert "store it as DUO_TOKEN" in hint()
    with pytest.raises(Refusal, match="`key` must name"):
        desk.ask(replace(agent, key=None))


def test_a_flow_needs_gitlab(desk):
    with pytest.raises(Refusal, match=r"needs a \[forge\]"):
        desk.ask(Agent(duo="Locum author"))
