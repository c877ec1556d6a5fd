"""The SBOM and the VEX document, as `locum scan` prints them and as others' tools read them."""

import base64
import json
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace
from packageurl import PackageURL

from locum.evidence import openvex, sbom
from locum.evidence.product import Product, purl
from locum.exposure.report import report
from locum.exposure.sarif import sarif
from locum.exposure.scan import Scan
from locum.rules.changes import Step
from locum.rules.dependencies import Finding, Package, Suppressed
from tests.support.advisories import flaw, publish
from tests.support.validators import cyclonedx_error, left_by_vexctl, openvex_errors

PRODUCT = Product("shop", "a" * 40, "ada@example.org", datetime(2030, 1, 1, tzinfo=UTC))
FLAW = Finding(ecosystem="PyPI", package="alpha", version="1.0", ids=("GHSA-1", "CVE-2030-1"), fixed="1.1")
CLEARED = replace(FLAW, reach="cleared", reach_reason="nothing loads it", reach_evidence=("assumes no plugins",))
STEP = Step(case="alpha-1", commit="b" * 40, title="", powers=(), fingerprint="", fixes=(FLAW,))
UPGRADED = [Package("PyPI", "alpha", "1.1")]


def npm(name, version, **more):
    address = f"https://registry.example/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
    return {
        "version": version,
        "resolved": address,
        "integrity": f"sha512-{base64.b64encode(bytes(64)).decode()}",
        **more,
    }


@pytest.fixture
def project(repository):
    root = {"dependencies": {"@shop/web": "1", "left": "1"}, "devDependencies": {"linter": "1", "imported": "1"}}
    packages = {
        "": {"name": "shop", **root},
        "node_modules/@shop/web": npm("@shop/web", "1.0.0", dependencies={"left": "2"}),
        "node_modules/@shop/web/node_modules/left": npm("left", "2.0.0", dependencies={"deep": "1"}),
        "node_modules/left": npm("left", "1.0.0"),
        "node_modules/deep": npm("deep", "1.0.0"),
        "node_modules/linter": npm("linter", "1.0.0", dev=True),
        "node_modules/imported": npm("imported", "1.0.0", dev=True),
    }
    repository.write(
        {
            "web/package-lock.json": json.dumps({"lockfileVersion": 3, "packages": packages}),
            "web/index.js": "require('imported')\n",
            "api/requirements.txt": f"Some_Name==1.0 --hash=sha256:{'a' * 64} --hash=sha256:{'b' * 64}\n",
            "jobs/requirements.txt": "unpinned\n",
            "tool/go.mod": "module example.org/tool\ngo 1.22\ntoolchain go1.22.3\nrequire example.org/Lib v1.2.3\n",
            "Cargo.lock": "",
        }
    )
    publish(*(flaw(f"GHSA-{name}", name, "1.0.1", ecosystem="npm") for name in ("linter", "imported", "deep")))
    return repository


def test_the_sbom_lists_what_ships_and_passes_the_strict_validator(project):
    content = project.locum("scan", "--format", "cyclonedx", expect=None).stdout.encode()
    assert cyclonedx_error(content) is None
    document = json.loads(content)
    by_ref = {component["bom-ref"]: component for component in document["components"]}
    assert len(by_ref) == len(document["components"])
    assert {ref for ref in by_ref if ref.startswith("pkg:")} == {
        "pkg:npm/%40shop/web@1.0.0",
        "pkg:npm/left@1.0.0",
        "pkg:npm/left@2.0.0",
        "pkg:npm/deep@1.0.0",
        "pkg:npm/imported@1.0.0",
        "pkg:pypi/some-name@1.0",
        "pkg:golang/example.org/Lib@v1.2.3",
        "pkg:golang/stdlib@1.22.3",
    }
    assert [component["name"] for component in by_ref.values() if "purl" not in component] == ["unpinned"]
    assert by_ref["pkg:npm/deep@1.0.0"]["hashes"] == [{"alg": "SHA-512", "content": "00" * 64}]
    assert len(by_ref["pkg:pypi/some-name@1.0"]["externalReferences"][0]["hashes"]) == 2
    assert document["compositions"][0]["aggregate"] == "incomplete"

    # The validator lets a dangling reference pass. Of the two versions of left, neither is said to need deep.
    needs = {edge["ref"]: edge["dependsOn"] for edge in document["dependencies"]}
    assert set(needs) == {document["metadata"]["component"]["bom-ref"], "pkg:npm/%40shop/web@1.0.0"}
    assert needs["pkg:npm/%40shop/web@1.0.0"] == ["pkg:npm/left@2.0.0"]
    assert {ref for refs in needs.values() for ref in refs} <= set(by_ref)

    document["components"][0]["scope"] = "sometimes"
    assert cyclonedx_error(json.dumps(document).encode())


def test_a_scan_of_the_sbom_finds_the_flaws_that_ship(project, tmp_path):
    (saved := tmp_path / "sbom.cdx.json").write_bytes(sbom.of_path(project.path, report(project.path)))
    assert {finding.package for finding in report(saved).findings} == {"imported", "deep"}


def test_a_development_package_that_a_bundler_may_ship_is_listed_as_optional(repository):
    packages = {"": {"devDependencies": {"vite": "1"}}, "node_modules/vite": npm("vite", "1.0.0", dev=True)}
    repository.write({"package-lock.json": json.dumps({"lockfileVersion": 3, "packages": packages})})
    publish()
    (component,) = json.loads(sbom.of_path(repository.path, report(repository.path)))["components"]
    assert component["scope"] == "optional"


@pytest.mark.parametrize(
    ("package", "expected"),
    [
        (("Debian:12", "openssl", "1:3.0-1+deb12u1"), ("deb", "debian", "openssl", "1:3.0-1+deb12u1")),
        (("Alpine:v3.19", "musl", "1.2-r0"), ("apk", "alpine", "musl", "1.2-r0")),
        (("Go", "example.org/a/v2", "2.0.0+incompatible"), ("golang", "example.org/a", "v2", "v2.0.0+incompatible")),
    ],
)
def test_package_urls(package, expected):
    assert PackageURL.from_string(purl(*package))[:4] == expected


@pytest.mark.slow
def test_vexctl_filters_out_what_was_cleared_and_nothing_else(project, tmp_path):
    results, vex = tmp_path / "results.sarif", tmp_path / "vex.json"
    results.write_text(project.locum("scan", "--format", "sarif", expect=1).stdout)
    vex.write_text(project.locum("scan", "--format", "openvex", expect=None).stdout)
    document = json.loads(vex.read_text())
    assert openvex_errors(document) == []
    assert left_by_vexctl(results, vex) == ["GHSA-deep", "GHSA-imported"]

    cleared = document["statements"][0]
    assert (cleared["status"], cleared["justification"]) == ("not_affected", "component_not_present")
    assert "assumes that production installs no development group" in cleared["impact_statement"]
    del cleared["justification"], cleared["impact_statement"]
    assert openvex_errors(document)


@pytest.mark.slow
def test_a_flaw_cleared_in_one_package_is_not_hidden_in_another(tmp_path):
    scan = Scan(findings=(replace(FLAW, package="fork", file="lock"), replace(CLEARED, file="lock")))
    (results := tmp_path / "results.sarif").write_text(json.dumps(sarif(scan, lambda _: b"")))
    (vex := tmp_path / "vex.json").write_bytes(openvex.openvex(PRODUCT, scan))
    assert "GHSA-1" in left_by_vexctl(results, vex)


def statements(*findings, landed=(), ships=(), suppressed=()):
    document = json.loads(openvex.openvex(PRODUCT, Scan(findings=findings, suppressed=suppressed), landed, ships))
    assert openvex_errors(document) == []
    return document["statements"]


@pytest.mark.parametrize(
    ("findings", "status"),
    [
        ([FLAW], "under_investigation"),
        ([CLEARED], "not_affected"),
        ([replace(FLAW, reach="reached")], "affected"),
        ([replace(FLAW, malware=True)], "affected"),
        ([CLEARED, replace(FLAW, file="other")], "under_investigation"),
        ([replace(FLAW, file="other"), CLEARED], "under_investigation"),
    ],
)
def test_only_what_was_cleared_everywhere_is_not_affected(findings, status):
    assert [one["status"] for one in statements(*findings)] == [status]


def test_the_path_to_a_flaw_is_left_out():
    reached = replace(FLAW, reach="reached", reach_reason="login calls it", reach_evidence=("login.py:7",))
    assert "login" not in json.dumps(statements(reached))


def test_fixed_is_said_only_while_the_flaw_stays_away():
    (fixed,) = statements(landed=[STEP], ships=UPGRADED)
    assert (fixed["status"], fixed["products"][0]["subcomponents"]) == ("fixed", [{"@id": "pkg:pypi/alpha@1.1"}])
    assert [one["status"] for one in statements(FLAW, landed=[STEP], ships=UPGRADED)] == ["under_investigation"]
    withdrawn = statements(landed=[STEP], ships=[Package("PyPI", "alpha", "1.0")])
    assert "fixed" not in [one["status"] for one in withdrawn]
    waived = (Suppressed(FLAW, "not_affected", "", "vex.json"),)
    assert "fixed" not in [one["status"] for one in statements(landed=[STEP], ships=UPGRADED, suppressed=waived)]


def test_a_project_with_no_flaw_still_has_a_valid_document():
    assert [(one["vulnerability"]["name"], one["status"]) for one in statements()] == [
        ("NOASSERTION", "under_investigation")
    ]
