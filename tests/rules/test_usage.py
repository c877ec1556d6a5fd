import pytest

from locum.rules.errors import Outage
from locum.rules.mandate import Agents
from locum.rules.usage import AgentRun, Meter


def a_run(tokens=None, micro_usd=None):
    return AgentRun(
        role="fix",
        backend="model",
        model="openai:example",
        input_tokens=tokens,
        output_tokens=tokens,
        milliseconds=1,
        micro_usd=micro_usd,
        ending="answered",
    )


@pytest.mark.parametrize(
    ("key", "limit", "half"),
    [("daily_runs", 2, a_run()), ("daily_tokens", 40, a_run(tokens=10)), ("daily_usd", 1, a_run(micro_usd=500_000))],
)
def test_earlier_runs_and_this_rounds_count_against_one_allowance(key, limit, half):
    meter = Meter(Agents(**{key: limit}), [half])
    meter.admit()
    meter.runs.append(half)
    with pytest.raises(Outage, match=f"agents.{key} = {limit}"):
        meter.admit()
    assert meter.runs == [half]
