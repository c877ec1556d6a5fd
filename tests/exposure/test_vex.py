import json

import pytest

from locum.advisories import Advisories
from locum.exposure.scan import scan_path
from locum.rules.errors import BadInput
from tests.support.advisories import flaw, publish


@pytest.fixture(autouse=True)
def _project(tmp_path):
    publish(flaw("X-1", "lib-a", "2", aliases=["CVE-1"]))
    (tmp_path / "requirements.txt").write_text("lib-a==1.0  # via web\nweb==1\nother==1\n")


def statement(product="pkg:pypi/Lib.A@1", parts=(), flaw="CVE-1", **more):
    described = {"@id": product, "subcomponents": [{"@id": part} for part in parts]}
    reason = {"status": "not_affected", "justification": "vulnerable_code_not_present"}
    return {"vulnerability": {"name": flaw}, "products": [described], **reason, **more}


def scanned(folder, *statements, name="app.openvex.json"):
    document = {"@context": "https://openvex.dev/ns/v0.2.0", "timestamp": "2025-01-02T00:00:00Z"}
    (folder / name).write_text(json.dumps(document | {"statements": statements}))
    return scan_path(folder, Advisories())


@pytest.mark.parametrize(
    "said",
    [
        statement(),
        statement("pkg:pypi/lib-a", flaw="X-1"),
        statement("pkg:oci/app"),
        statement("pkg:pypi/app@3", ["pkg:pypi/lib-a@1.0"]),
        statement("pkg:pypi/web", ["pkg:pypi/lib-a"]),
        statement(status="fixed", justification=""),
        statement(vulnerability="CVE-1", products=["https://git.example/app"], subcomponents=["pkg:pypi/lib-a"]),
    ],
)
def test_a_statement_about_this_flaw_in_this_package_sets_the_finding_apart(tmp_path, said):
    scan = scanned(tmp_path, said)
    assert not scan.findings
    assert [(one.finding.package, one.status, one.file) for one in scan.suppressed] == [
        ("lib-a", said["status"], "app.openvex.json")
    ]


@pytest.mark.parametrize(
    "said",
    [
        statement(flaw="CVE-2"),
        statement("pkg:pypi/lib-a@1.1"),
        statement("pkg:npm/lib-a@1.0"),
        statement("pkg:pypi/other"),
        statement("pkg:pypi/other", ["pkg:pypi/lib-a"]),
        statement("pkg:oci/app", ["pkg:pypi/other"]),
        statement(products=[]),
        statement(products=[{}]),
        statement(justification=""),
        statement(status="under_investigation"),
    ],
)
def test_any_other_statement_suppresses_nothing(tmp_path, said):
    scan = scanned(tmp_path, said)
    assert (len(scan.findings), scan.suppressed, scan.warnings) == (1, (), ())


@pytest.mark.parametrize(("day", "open_findings"), [("01", 0), ("03", 1)])
def test_the_newest_statement_decides(tmp_path, day, open_findings):
    affected = statement(status="affected", timestamp=f"2025-01-{day}T00:00:00Z")
    assert len(scanned(tmp_path, affected, statement()).findings) == open_findings


def test_a_document_of_another_name_counts_only_when_it_is_named(tmp_path):
    assert scanned(tmp_path, statement(), name="said.json").findings
    assert scan_path(tmp_path, Advisories(), vex=[tmp_path / "said.json"]).suppressed


def test_a_broken_document_is_a_warning_when_found_and_an_error_when_named(tmp_path):
    (tmp_path / "vex.json").write_text("{")
    scan = scan_path(tmp_path, Advisories())
    assert scan.findings
    assert scan.warnings[0].startswith("vex.json is not an OpenVEX document")
    with pytest.raises(BadInput, match="not an OpenVEX document"):
        scan_path(tmp_path, Advisories(), vex=[tmp_path / "vex.json"])
