import json

import pytest

from locum.advisories import Advisories
from locum.rules.dependencies import Package
from tests.support.advisories import flaw, publish

CRITICAL = [{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}]


def ranged(name, *events, **more):
    record = flaw(name, "a", **more)
    record["affected"][0]["ranges"][0]["events"] = [dict([event.split()]) for event in events]
    return record


def found(version):
    return Advisories().findings(Package("PyPI", "a", version))


@pytest.mark.parametrize("step", [1, -1])
def test_a_range_is_read_in_version_order_however_it_is_written(step):
    publish(ranged("X-1", *["introduced 0", "fixed 1.5", "introduced 2.0", "last_affected 2.4"][::step]))
    affected = [version for version in ("0.0.dev1", "1.4", "1.5", "1.9", "2.0", "2.4", "2.4.1") if found(version)]
    assert affected == ["0.0.dev1", "1.4", "2.0", "2.4"]
    assert (found("1.4")[0].fixed, found("2.0")[0].fixed) == ("1.5", None)


def test_a_listed_version_matches_in_any_spelling():
    record = flaw("X-1", "a")
    record["affected"][0] |= {"ranges": [{"type": "GIT", "events": [{"introduced": "0"}]}], "versions": ["1.02"]}
    publish(record)
    assert (len(found("1.2.0")), len(found("1.3"))) == (1, 0)


def test_fixed_clears_the_flaw_in_all_of_its_records():
    publish(flaw("A-1", "a", "1.1", aliases=["CVE-1"]), flaw("B-1", "a", "1.3", introduced="1.1", aliases=["CVE-1"]))
    assert [(one.ids, one.fixed) for one in found("1.0")] == [(("CVE-1", "A-1", "B-1"), "1.3")]
    assert found("1.2")[0].ids == found("1.0")[0].ids


def test_the_remedy_steps_over_a_branch_that_another_fix_reached_later():
    publish(
        ranged("X-1", "introduced 0", "fixed 4.2.5", "introduced 5.0", "fixed 5.0.1"),
        flaw("X-2", "a", "5.0"),
        flaw("X-3", "a"),
    )
    remedies = [Advisories().remedy(Package("PyPI", "a", version)) for version in ("4.0", "5.0.1")]
    assert remedies == ["5.0.1", None]


def test_a_finding_is_rated_from_all_of_its_records():
    publish(
        flaw("A-1", "a", aliases=["CVE-2024-10", "CVE-2024-2"], database_specific={"severity": "MODERATE"}),
        flaw("B-1", "a", aliases=["CVE-2024-10"], severity=CRITICAL),
        flaw("C-1", "a", aliases=["CVE-2024-1"], database_specific={"severity": "MODERATE"}),
        flaw("D-1", "a", severity=[{"type": "CVSS_V3", "score": "CVSS:3.1/nonsense"}]),
        kev=["CVE-2024-2"],
        epss={"CVE-2024-10": 0.25, "CVE-2024-2": 5e-05} | {f"CVE-2024-1{n}": 0.9 for n in range(100, 900)},
    )
    assert [(one.severity, one.cvss, one.kev, one.epss) for one in found("1")] == [
        ("medium", None, False, None),
        ("critical", 9.8, True, 0.25),
        ("unknown", None, False, None),
    ]


def test_absent_or_damaged_threat_data_is_unknown_and_said():
    folder = publish(flaw("X-1", "a", aliases=["CVE-1"]), kev=["CVE-1"])
    (folder / "kev/known_exploited_vulnerabilities.json").write_text("{")
    advisories = Advisories()
    [finding] = advisories.findings(Package("PyPI", "a", "1"))
    assert (finding.kev, finding.epss) == (None, None)
    assert advisories.dates == {"OSV PyPI": "2025-01-15", "KEV": None, "EPSS": None}
    assert ["KEV" in warning and "damaged" in warning for warning in advisories.warnings] == [True]


def test_the_date_ignores_records_from_the_future_and_the_year_one():
    publish(flaw("X-1", "a", modified="2999-01-01T00:00:00Z"), flaw("X-2", "a", modified="0001-01-01T00:00:00Z"))
    advisories = Advisories()
    advisories.findings(Package("PyPI", "b", "1"))
    assert advisories.dates == {"OSV PyPI": "2025-01-15"}


def test_a_record_counts_only_for_the_ecosystem_of_each_package():
    record = flaw("X-1", "b")
    record["affected"] += flaw("X-1", "a", ecosystem="npm")["affected"]
    publish(record)
    assert not found("1")
    assert Advisories().findings(Package("npm", "a", "1.0.0"))


def test_any_id_of_a_flaw_gives_all_of_its_records():
    report = flaw("GO-1", "m.example/a", ecosystem="Go", aliases=["CVE-1"], details="Words.")
    report["affected"][0]["ecosystem_specific"] = {"imports": [{"path": "m.example/a/b", "symbols": ["T.Run"]}]}
    publish(report, flaw("GHSA-1", "m.example/a", ecosystem="Go", aliases=["CVE-1", "CVE-2"]))
    first, second = Advisories().records("CVE-2")
    assert (first.id, second.id, second.details, second.symbols) == (
        "GHSA-1",
        "GO-1",
        "Words.",
        ("m.example/a/b.T.Run",),
    )
    assert Advisories().records("CVE-3") == []
    assert [json.loads(one) for one in Advisories().go_reports("m.example/a")] == [report]
