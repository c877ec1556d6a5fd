from datetime import UTC, datetime, timedelta

import pytest

from locum.rules.dependencies import Finding
from locum.rules.mandate import Priority
from locum.rules.priority import deadline, urgency

SINCE = datetime(2025, 1, 1, tzinfo=UTC)


def finding(**facts):
    return Finding(ecosystem="PyPI", package="a", version="1", ids=("X-1",), fixed="2", **facts)


@pytest.mark.parametrize(
    ("facts", "days"),
    [
        ({"severity": "critical"}, 3),
        ({"severity": "medium"}, 30),
        ({"severity": "unknown"}, 7),
        ({"severity": "low", "kev": True}, 1),
        ({"severity": "medium", "epss": 0.09}, 30),
        ({"severity": "medium", "epss": 0.1}, 7),
        ({"severity": "medium", "epss": 0.5, "reach": "reached"}, 3),
        ({"severity": "critical", "epss": 0.5, "reach": "reached"}, 3),
        ({"severity": "critical", "reach": "cleared"}, 90),
        ({"kev": True, "reach": "cleared"}, 7),
        ({"malware": True, "reach": "cleared"}, 1),
    ],
)
def test_the_deadline_follows_from_threat_severity_and_reach(facts, days):
    assert deadline([finding(**facts)], Priority(), SINCE) == SINCE + timedelta(days=days)


def test_the_mandate_sets_the_times_and_the_shortest_of_a_case_counts():
    flaws = [finding(severity="critical"), finding(severity="medium", epss=0.02)]
    assert deadline(flaws, Priority(high="2h", epss=0.01), SINCE) == SINCE + timedelta(hours=2)


def test_within_a_band_what_ships_comes_first_and_then_the_likelier():
    cases = [
        [finding(severity="low"), finding(kev=True)],
        [finding(severity="high", epss=0.05, cvss=7.0)],
        [finding(severity="high", epss=0.01, cvss=8.8)],
        [finding(severity="high", epss=0.01, cvss=7.0)],
        [finding(severity="high", epss=0.09, ships=False)],
        [finding(severity="medium")],
        [],
    ]
    assert sorted(cases[3:] + cases[:3], key=lambda case: urgency(case, Priority())) == cases
