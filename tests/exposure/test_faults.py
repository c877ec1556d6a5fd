"""Kinds of wrong match that have been reported against other scanners, on real advisories."""

import json

import pytest

from locum.advisories import Advisories
from locum.exposure.report import report
from locum.rules.dependencies import Package
from tests.support.advisories import flaw, publish
from tests.support.shared import shared

pytestmark = pytest.mark.slow


@pytest.fixture
def scan(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCUM_ADVISORIES", str(shared("advisories")))

    def scan(content, name="requirements.txt"):
        content = json.dumps(content) if isinstance(content, dict) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return report(tmp_path / name)

    return scan


def ids(scanned):
    return {name for finding in scanned.findings for name in finding.ids}


def reasons(scanned):
    return {one.package: one.reason for one in scanned.unchecked}


def test_names_are_normalised_and_no_line_is_skipped(scan):
    scanned = scan("PyYAML==5.3\njaraco.context==5.3.0\nwhat is this\n")
    assert sorted(finding.package for finding in scanned.findings) == ["jaraco-context", "pyyaml", "pyyaml"]
    assert ids(scanned) >= {"PYSEC-2020-96", "PYSEC-2021-142", "PYSEC-2026-1469"}
    assert reasons(scanned) == {"what is this": "this line cannot be read"}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_a_byte_order_mark_or_utf16_changes_nothing(scan, encoding):
    scanned = scan("idna==3.6\r\n".encode(encoding))
    assert scanned.packages == 1
    assert "PYSEC-2024-60" in ids(scanned)


def test_a_release_is_after_its_candidate_and_the_remedy_is_a_release(scan, monkeypatch, tmp_path):
    assert "GHSA-vg46-2rrj-3647" not in ids(scan("twisted==22.10.0"))
    assert "GHSA-vg46-2rrj-3647" in ids(scan("twisted==22.8.0"))
    monkeypatch.setenv("LOCUM_ADVISORIES", str(publish(flaw("X-1", "twisted", "22.10.0rc1"), folder=tmp_path / "own")))
    assert scan("twisted==22.8.0").remedies[0].to == "22.10.0"


def test_versions_are_not_compared_as_text(scan):
    assert "GHSA-43fp-rhv2-5gv8" not in ids(scan("certifi==2022.12.7"))
    assert "GHSA-43fp-rhv2-5gv8" in ids(scan("certifi==2022.9.24"))


def test_a_local_version_has_the_flaws_of_its_release(scan):
    assert ids(scan("tornado==6.4+cgr.1")) == ids(scan("tornado==6.4")) != set()


def test_one_flaw_is_one_finding_through_any_chain_of_aliases(scan, monkeypatch, tmp_path):
    [finding] = [one for one in scan("idna==3.6").findings if "PYSEC-2024-60" in one.ids]
    assert "GHSA-jjg7-2v4v-x38h" in finding.ids
    chain = flaw("A", "a", aliases=["X"]), flaw("C", "a", aliases=["Y"]), flaw("B", "a", aliases=["X", "Y"])
    monkeypatch.setenv("LOCUM_ADVISORIES", str(publish(*chain, folder=tmp_path / "own")))
    assert [one.ids for one in Advisories().findings(Package("PyPI", "a", "1"))] == [tuple("ABCXY")]


def test_a_withdrawn_record_never_matches_and_its_alias_still_does(scan):
    found = ids(scan("py==1.11.0"))
    assert "GHSA-w596-4wvx-j9j6" in found
    assert "PYSEC-2022-42969" not in found


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("package-lock.json", {"packages": {"node_modules/safe": {"name": "lodash", "version": "4.17.20"}}}),
        ("package-lock.json", {"lockfileVersion": 1, "dependencies": {"safe": {"version": "npm:lodash@4.17.20"}}}),
        ("yarn.lock", '"safe@npm:lodash@4":\n  version "4.17.20"\n'),
        (
            "yarn.lock",
            '__metadata:\n  version: 8\n"safe@npm:lodash@4":\n  version: 4.17.20\n  resolution: "lodash@npm:4.17.20"',
        ),
        (
            "pnpm-lock.yaml",
            "lockfileVersion: '6.0'\ndependencies: {safe: {version: /lodash@4.17.20}}\npackages: {/lodash@4.17.20: {}}",
        ),
    ],
)
def test_an_npm_alias_is_matched_as_the_real_package(scan, name, content):
    scanned = scan(content, name)
    assert {finding.package for finding in scanned.findings} == {"lodash"}
    assert "GHSA-35jh-r3h4-6jhm" in ids(scanned)


def test_a_workspace_member_is_not_taken_for_the_registrys_package(scan):
    linked = {"node_modules/dagster-docs": {"link": True, "resolved": "docs"}, "docs": {"version": "1.0.0"}}
    member = '"dagster-docs@workspace:d"'
    berry = f"__metadata:\n  version: 8\n{member}:\n  version: 1.0.0\n  resolution: {member}"
    for scanned in (scan({"packages": linked}, "package-lock.json"), scan(berry, "yarn.lock")):
        assert (ids(scanned), reasons(scanned)) == (set(), {"dagster-docs": "local code"})
    [real] = scan({"packages": {"node_modules/dagster-docs": {"version": "1.0.0"}}}, "package-lock.json").findings
    assert real.malware
    assert "MAL-2024-7846" in real.ids


def test_the_standard_library_is_that_of_the_go_that_builds_it(scan):
    named = scan("module a\ngo 1.23.5\ntoolchain go1.23.6\n", "go.mod")
    assert {(finding.package, finding.version) for finding in named.findings} == {("stdlib", "1.23.6")}
    unnamed = scan("module a\ngo 1.12\n", "go.mod")
    assert (ids(unnamed), list(reasons(unnamed))) == (set(), ["stdlib"])


def test_a_go_replacement_is_what_gets_matched(scan):
    start = "module a\ngo 1.21\nrequire k8s.io/client-go v0.0.0\n"
    local = scan(f"{start}replace k8s.io/client-go => ./staging/client-go\n", "go.mod")
    assert (ids(local), reasons(local)["k8s.io/client-go"]) == (set(), "local code")
    other = scan(f"{start}replace k8s.io/client-go => golang.org/x/text v0.3.0\n", "go.mod")
    assert {(finding.package, finding.version) for finding in other.findings} == {("golang.org/x/text", "0.3.0")}


def test_a_commit_newer_than_the_fix_is_doubtful_and_has_no_remedy_in_older_code(scan):
    module = "module a\ngo 1.21\nrequire github.com/concourse/concourse v1.6.1-0.{}0608160752-b14acb611a79\n"
    for year, doubtful in ((2023, True), (2016, False)):
        [finding] = [one for one in scan(module.format(year), "go.mod").findings if "GHSA-5jp2-vwrj-99rf" in one.ids]
        assert finding.doubtful is doubtful
    assert scan(module.format(2099), "go.mod").remedies[0].to is None
