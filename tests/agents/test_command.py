import base64

import pytest

from locum.agents.keys import Key
from locum.agents.protocol import read_last_line
from locum.rules.errors import Outage, Refusal
from locum.rules.mandate import Agents
from tests.support.agents import inline, say, write
from tests.support.repository import a_mandate

YES = '{"ok": true, "reason": "Fine."}'


@pytest.mark.parametrize("output", [YES, f"thinking\n{YES}\n\n", f"thinking\r\n{YES}\r\n", f"\ufeff{YES}"])
def test_the_last_line_is_the_answer(output):
    assert read_last_line(output).answer.ok


@pytest.mark.parametrize(
    "output",
    [
        "",
        "true",
        f"[{YES}]",
        f"{YES}\nDone.",
        f"```json\n{YES}\n```",
        f"The report says {YES}",
        '{"ok": true}',
        '{"ok": "true", "reason": ""}',
        '{"ok": 1, "reason": ""}',
        '{"ok": true, "reason": null}',
        '{"ok": true, "reason": "", "error": "no credit"}',
        '{"ok": true, "reason": "", "usd": -5}',
        '{"ok": true, "reason": "\\ud800"}',
        '{"ok": false, "reason": "It says ", "ok": true}',
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_anything_else_is_no_answer(output):
    assert read_last_line(output) is None


def test_a_command_gets_its_role_its_brief_and_only_its_own_key(desk, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "example-provider-value")
    monkeypatch.setenv("OTHER_KEY", "example-other-value")
    seen = 'cat > brief; echo "$LOCUM_ROLE ${#PROVIDER_KEY} ${OTHER_KEY:-unset}" > seen'
    files = desk.written(desk.ask(inline(f"{seen}; {say(True)}", key="PROVIDER_KEY"), "medic", "$(id) `id`").edits)
    assert files["seen"] == "medic 22 unset\n"
    assert "# Your job: medic" in files["brief"]
    assert files["brief"].endswith("$(id) `id`\n")


def test_no_agent_is_given_locums_own_token(desk, monkeypatch):
    monkeypatch.setenv("LOCUM_FORGE_TOKEN", "example-forge-value")
    with pytest.raises(Refusal, match="LOCUM_FORGE_TOKEN"):
        desk.ask(inline(say(True), key="LOCUM_FORGE_TOKEN"))


def test_a_crash_voids_a_yes_but_not_a_no(desk):
    with pytest.raises(Refusal, match="exited with 3"):
        desk.ask(inline(f"{say(True)}; exit 3"), "witness")
    assert not desk.ask(inline(f"{say(False)}; exit 75"), "witness").ok


def test_status_75_asks_for_another_round(desk):
    with pytest.raises(Outage):
        desk.ask(inline("exit 75"))


def test_a_report_about_rate_limits_does_not_turn_a_crash_into_an_outage(desk):
    with pytest.raises(Refusal):
        desk.ask(inline("cat; exit 1"), brief="The rate limit is off by one.")


def test_a_witness_cannot_write(desk):
    assert not desk.ask(inline(f"if touch app.py; then {say(True)}; else {say(False)}; fi"), "witness").ok


def test_a_command_may_report_what_it_used(desk):
    desk.ask(inline(say(True, model="example", input_tokens=7, output_tokens=3, usd=0.25)))
    desk.ask(inline(say(True)))
    assert [(run.model, run.input_tokens, run.output_tokens, run.micro_usd) for run in desk.meter.runs] == [
        ("example", 7, 3, 250_000),
        (None, None, None, None),
    ]


def test_what_a_test_run_leaves_behind_is_no_edit(desk):
    litter = write({"__pycache__/app.pyc": "x", ".pytest_cache/v": "x", "app.py": "mended"})
    assert desk.written(desk.ask(inline(f"{litter}\n{say(True)}")).edits) == {"app.py": "mended"}


@pytest.mark.parametrize("path", ["tools/author.sh", "AGENTS.md"])
def test_a_change_cannot_supply_the_agents_script_or_instructions(desk, path):
    agent = inline("sh tools/author.sh")
    desk.shop = desk.repository.workshop(a_mandate(agents=Agents(author=agent)))
    desk.repository.commit({"tools/author.sh": say(False), "AGENTS.md": "Be careful."})
    changed = desk.repository.commit({path: say(True)})
    desk.repository.git("reset", "--hard", "HEAD^")
    with pytest.raises(Refusal, match=path):
        desk.ask(agent, tree=changed)


def test_the_key_is_not_shown_with_a_failed_runs_output(desk, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "example-provider-value")
    with pytest.raises(Refusal) as refusal:
        desk.ask(inline('echo "bad key $PROVIDER_KEY" >&2; exit 1', key="PROVIDER_KEY"))
    assert refusal.value.hint == "bad key [key]"


@pytest.mark.parametrize("before", [b"", b"a", b"ab", b"x" * 50])
def test_a_key_is_known_in_base64_and_hex(before):
    key = Key("example-0123456789-abcdefghij")
    assert "[key]" in key.hidden(base64.encodebytes(before + key.value.encode() + b"\n").decode())
    assert "[key]" in key.hidden((before + key.value.encode()).hex())
    assert "[key]" not in key.hidden(base64.encodebytes(before + b"example of something else").decode())
