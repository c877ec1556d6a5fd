from datetime import timedelta

import pytest
import yaml

from locum.evidence.carbon import Range, bills
from locum.evidence.manifest import manifest
from locum.rules import events as ev
from locum.rules.carbon import Carbon, Spent
from locum.rules.changes import Revert
from locum.rules.usage import AgentRun
from tests.support.ledgers import START, Story
from tests.support.validators import impact_framework

HOUR = Spent(case="a", stage="test", milliseconds=3_600_000, cpu_milliseconds=1_800_000, cpus=2)


def entries(*events):
    """A minute apart."""
    return [
        ev.Entry(format=1, number=at + 1, previous="", at=START + timedelta(minutes=at), round="", event=event)
        for at, event in enumerate(events)
    ]


def ran(case="a", role="fix", model="anthropic:claude-sonnet-5-5", tokens=(1000, 1000), ending="answered"):
    counts = dict(zip(("input_tokens", "output_tokens"), tokens, strict=True))
    run = AgentRun(
        role=role, backend="model", model=model, milliseconds=10_000, micro_usd=None, ending=ending, **counts
    )
    return ev.AgentRan(case=case, run=run)


def release(*cases, lease=60):
    intent = ev.Releasing(commit="c", cases=cases, purpose="release", holder="", lease=START + timedelta(seconds=lease))
    return intent, ev.Released(verdict="roll-back", reason="", evidence={"probes": 600, "serving_seconds": 90})


def by_tool(*cases):
    story = Story()
    for case in cases:
        story.open(case)
    return story.key(*cases, recipe=Revert("c"))


def test_an_hour_of_a_job_agrees_with_a_sum_by_hand():
    grams = bills(entries(HOUR), Carbon(grid=400))["a"].grams
    # Half a processor-hour was used, and two were held.
    assert grams.low == pytest.approx(0.5 * (4.284 / 1000 * 1.1 * 400 + 1_000_000 / 128 / 35_040))
    assert grams.high == pytest.approx(2 * (7.246 / 1000 * 1.135 * 400 + 2_000_000 / 32 / 35_040))


def test_stating_the_grid_narrows_the_bounds():
    wide, narrow = (bills(entries(HOUR), carbon)["a"].grams for carbon in (Carbon(), Carbon(grid=400)))
    assert wide.low < narrow.low < narrow.high < wide.high


def test_failed_tries_count_and_unreported_tokens_are_modelled():
    runs = entries(ran(ending="junk"), ran(), ran(model=None, tokens=(None, None), ending="timeout"))
    lines = {line.what: (line.amount, line.measured) for line in bills(runs, Carbon())["a"].lines}
    assert lines["output of anthropic:claude-sonnet-5-5"] == (Range(2000, 2000), True)
    assert lines["output of an unnamed model"] == (Range(0, 1000), False)


@pytest.mark.parametrize(("lease", "seconds"), [(600, 30), (20, 10)])
def test_a_release_is_shared_among_its_cases_and_ends_with_its_lease(lease, seconds):
    made = bills(entries(*release("a", "b", lease=lease)), Carbon())
    assert [bill.lines[0].amount for bill in made.values()] == [Range(seconds, seconds)] * 2
    assert [line.amount for line in made["a"].lines if line.what == "serving"] == [Range(45, 45)]


def test_a_model_run_is_saved_only_where_none_took_place():
    events = ran("reviewed", "witness"), ran("written"), by_tool("plain", "reviewed")
    made = bills(entries(*events), Carbon())
    assert {case: bill.model_runs_saved for case, bill in made.items()} == {"plain": 2, "reviewed": 1, "written": 0}
    assert made["plain"].grams == Range(0, 0)
    assert made["plain"].saved_grams.low > 0


def test_grams_are_shown_with_two_digits():
    assert str(Range(0.0000123, 12345.6)) == "0.000012 to 12,000 g CO2e"


@pytest.mark.slow
def test_if_run_reproduces_the_bill_to_one_part_in_a_billion(tmp_path):
    brief = Spent(
        case="b",
        stage="witness",
        milliseconds=7,
        cpu_milliseconds=0,
        cpus=64,
        network_bytes=12_345_678,
        suite_runs_saved=1.333,
        suite_milliseconds=4321,
    )
    hostile = ran("b", model="=1+1: {x}\n- y", tokens=(None, 77))
    made = bills(entries(*release("a", "b"), HOUR, brief, ran(), hostile, by_tool("b")), Carbon(model_grid=250.5))
    (file := tmp_path / "carbon.yml").write_bytes(manifest(made))
    computed = impact_framework(file)
    assert computed["execution"]["status"] == "success"
    sums = {
        (case, name): (node["aggregated"]["carbon"], sum(row["sci"] for row in node["outputs"]), node["stated-carbon"])
        for case, nodes in computed["tree"]["children"].items()
        for name, node in nodes["children"].items()
    }
    ours = {(case, bound): getattr(made[case].grams, bound) for case in made for bound in ("low", "high")}
    ours |= {("b", f"saved-{bound}"): getattr(made["b"].saved_grams, bound) for bound in ("low", "high")}
    assert sums == {key: pytest.approx((grams,) * 3, rel=1e-9, abs=0) for key, grams in ours.items()}

    damaged = yaml.safe_load(file.read_text())
    del damaged["tree"]["children"]["a"]["children"]["low"]["inputs"][0]["amount"]
    file.write_text(yaml.safe_dump(damaged))
    assert impact_framework(file)["execution"]["status"] == "fail"
