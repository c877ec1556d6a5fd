import json

import pytest

from locum.advisories import Advisories
from locum.exposure.scan import scan_commit, scan_image, scan_path
from locum.rules.errors import BadInput
from locum.rules.mandate import Deployment
from locum.system.git import Git
from tests.support.advisories import flaw, publish
from tests.support.index import Index
from tests.support.repository import locum


@pytest.fixture(autouse=True)
def _data():
    publish(
        flaw("X-1", "a", "2.0", aliases=["CVE-2025-1"]),
        flaw("MAL-1", "evil", ecosystem="npm"),
        flaw("GO-1", "stdlib", "1.22.4", ecosystem="Go"),
        flaw("GO-2", "stdlib", "1.23.1", ecosystem="Go"),
        flaw("DEBIAN-CVE-2025-1", "openssl", "3.0.11-1~deb12u2", ecosystem="Debian:12", upstream=["CVE-2025-1"]),
        flaw("DEBIAN-CVE-2025-2", "openssl", "9", ecosystem="Debian:11"),
        kev=["CVE-2025-1"],
    )


EVIL = json.dumps({"packages": {"node_modules/evil": {"version": "1.0.0"}}})


def of_commit(repository, commit):
    return scan_commit(Git(repository.path / ".git"), commit, Advisories())


def test_a_commit_and_its_folder_give_the_same_scan_of_only_the_projects_own_locks(repository):
    elsewhere = ("node_modules/b", ".venv/lib", "api/vendor/b", "tests/fixtures/old")
    files = {"my api/requirements.txt": "a==1", "web/package-lock.json": EVIL}
    commit = repository.commit(files | {f"{folder}/requirements.txt": "a==1" for folder in elsewhere})
    scan = of_commit(repository, commit)
    assert [(one.file, one.package) for one in scan.findings] == list(zip(files, ("a", "evil"), strict=True))
    assert [one.file for one in scan.unchecked] == ["tests/fixtures/old/requirements.txt"]
    assert scan == of_commit(repository, commit) == scan_path(repository.path, Advisories())


def test_files_of_other_kinds_are_listed_and_do_not_stop_the_scan(repository):
    others = {"Cargo.lock": "", "requirements/about.txt": "Read me\n=======\n", "sbom.json": '{"spdxVersion": "2"}'}
    repository.write(others | {"requirements.txt": "# Mac\ra==1\r"})
    scan = scan_path(repository.path, Advisories())
    assert (len(scan.findings), {one.file for one in scan.unchecked}) == (1, set(others))
    with pytest.raises(BadInput, match="not a CycloneDX document"):
        scan_path(repository.path / "sbom.json", Advisories())


def test_a_remembered_lock_is_read_again_when_a_file_that_it_rests_on_changes(repository):
    commits = [repository.commit({"go.mod": "module m\ngo 1.21\n"})]
    commits += [repository.commit({"Dockerfile": f"FROM golang:{tag}"}) for tag in ("1.22.1", "1.22", "1.23.1")]
    found = [[one.ids[0] for one in of_commit(repository, commit).findings] for commit in commits]
    assert found == [[], ["GO-1", "GO-2"], ["GO-2"], []]


@pytest.mark.parametrize(("top", "shipping"), [("requirements.txt", True), ("requirements-test.txt", False)])
def test_an_included_file_is_scanned_once_and_ships_if_its_includer_does(repository, top, shipping):
    repository.write({top: "-r pins/dev.txt", "pins/dev.txt": f"-r ../{top}\na==1"})
    [finding] = scan_path(repository.path / top, Advisories()).findings
    assert (finding.file, finding.ships) == ("pins/dev.txt", shipping)


def test_nothing_outside_the_repository_is_read(repository, tmp_path):
    (tmp_path / "private.txt").write_text("a secret")
    repository.write({"requirements.txt": f"-r ../private.txt\n-r {tmp_path}/private.txt"})
    assert [one.package[:2] for one in scan_path(repository.path, Advisories()).unchecked] == ["-r", "-r"]
    (repository.path / "requirements-dev.txt").symlink_to(tmp_path / "private.txt")
    with pytest.raises(BadInput, match=r"requirements-dev\.txt"):
        scan_path(repository.path, Advisories())


def test_a_dockerfile_above_counts_only_within_the_projects_own_repository(repository, tmp_path, monkeypatch):
    def found():
        return len(scan_path(repository.path / "api", Advisories()).findings)

    (tmp_path / "Dockerfile").write_text("FROM golang:1.22.1")
    commit = repository.commit({"api/go.mod": "module m\ngo 1.21\n"})
    assert (found(), of_commit(repository, commit).findings) == (0, ())
    repository.write({"Dockerfile": "FROM golang:1.22.1"})
    assert found() == 2
    monkeypatch.setenv("HOME", str(repository.path))
    assert found() == 0


def test_an_sbom_is_matched_within_its_release_and_an_unknown_release_is_unchecked(tmp_path):
    purls = [f"pkg:deb/debian/libssl3@3.0.11-1~deb12u1?upstream=openssl&distro=debian-{number}" for number in (12, 8)]
    components = [{"name": "libssl3", "purl": purl} for purl in purls]
    (tmp_path / "image.json").write_text(json.dumps({"bomFormat": "CycloneDX", "components": components}))
    scan = scan_path(tmp_path / "image.json", Advisories())
    assert [(one.ids, one.fixed, one.kev) for one in scan.findings] == [
        (("CVE-2025-1", "DEBIAN-CVE-2025-1"), "3.0.11-1~deb12u2", True)
    ]
    assert [one.reason for one in scan.unchecked] == ["the advisories say nothing about Debian:8"]


def test_an_image_with_no_sound_sbom_is_unknown_and_never_clean(tmp_path):
    def scanned(content):
        (tmp_path / "image.json").write_text(json.dumps(content))
        return scan_image(tmp_path, "image.json", Advisories())

    empty = {"bomFormat": "CycloneDX"}
    assert len(scanned(empty | {"components": [{"name": "a", "purl": "pkg:pypi/a@1"}]}).findings) == 1
    for scan in (scanned(empty), scanned([]), scan_image(tmp_path, "absent.json", Advisories())):
        assert not scan.locks
        assert scan.warnings[0].startswith("The image was not scanned")


def test_a_commit_is_judged_by_its_own_files_and_the_answer_is_remembered(repository, monkeypatch):
    def reach(commit, **stated):
        [finding] = scan_commit(Git(repository.path / ".git"), commit, Advisories(), Deployment(**stated)).findings
        return finding.ships, finding.reach

    aside = repository.commit({"requirements-dev.txt": "a==1", "app.py": "import os"})
    assert reach(aside) == (False, "cleared")
    assert reach(aside, entry_points=("a:main",)) == (True, "unknown")
    assert reach(repository.commit({"app.py": "import a"})) == (True, "unknown")
    monkeypatch.delattr(Git, "read_many")
    assert reach(aside) == (False, "cleared")


def test_a_folder_is_judged_with_its_whole_repository_and_one_file_not_at_all(repository):
    def reach(path):
        [finding] = repository.json("scan", path, expect=1)["findings"]
        return finding["file"], finding["ships"], finding["reach"]

    repository.write({"api/requirements-dev.txt": "a==1", "api/app.py": "import os"})
    assert reach("api") == ("requirements-dev.txt", False, "cleared")
    assert reach("api/requirements-dev.txt") == ("requirements-dev.txt", False, "unknown")
    repository.write({"Dockerfile": "RUN pip install -r api/requirements-dev.txt"})
    assert reach("api") == ("requirements-dev.txt", True, "unknown")


@pytest.mark.slow
def test_reach_reads_the_dependencies_of_a_folder_that_is_no_repository(tmp_path):
    folder = tmp_path / "a folder"
    folder.mkdir()
    publish(flaw("X-2", "sieve", "1.1", details="A crash in read_shape."))
    with Index() as index:
        for version in ("1.0", "1.1"):
            index.release("sieve", version, code=f"def read_shape(): return {version}")
        (folder / "requirements.txt").write_text("sieve==1.0\n")
        (folder / "app.py").write_text("import sieve\nsieve.read_shape()\n")
        shown = locum("scan", "--reach", folder, expect=1, env={"UV_DEFAULT_INDEX": index.url}).stdout
    assert "(reached)" in shown
    assert "app imports sieve" in shown
    assert sorted(file.name for file in folder.iterdir()) == ["app.py", "requirements.txt"]


def test_locums_own_sbom_and_vex_count_only_when_they_are_named(repository):
    repository.write({"requirements-dev.txt": "a==1", "requirements.txt": "b==1"})
    vex = repository.locum("scan", "--format", "openvex", expect=1).stdout
    repository.write({"requirements.txt": "a==1.5"})
    sbom = repository.locum("scan", "--format", "cyclonedx", expect=1).stdout
    repository.write({"sbom.cdx.json": sbom, "vex.openvex.json": vex, "requirements.txt": "b==1"})

    assert [one.file for one in scan_path(repository.path, Advisories()).findings] == ["requirements-dev.txt"]
    assert scan_path(repository.path, Advisories(), vex=[repository.path / "vex.openvex.json"]).suppressed
    assert [one.version for one in scan_path(repository.path / "sbom.cdx.json", Advisories()).findings] == ["1.5"]


def test_the_table_puts_malware_first_and_says_what_to_do(repository):
    repository.write({"requirements.txt": "a==1\nloose", "package-lock.json": EVIL})
    shown = repository.locum("scan", expect=1).stdout
    assert shown.index("evil 1.0.0: MALWARE") < shown.index("a 1: upgrade to 2.0") < shown.index("loose: not pinned")
    assert "(EXPLOITED)" in shown
    assert "OSV PyPI 2025-01-15, KEV 2025-01-16, EPSS absent" in shown


def test_the_exit_status_tells_findings_from_a_clean_result_and_from_no_result(repository):
    assert "no lock file" in repository.locum("scan", expect=2).stderr
    repository.write({"api/requirements.txt": "a==1"})
    [finding] = repository.json("scan", "-C", "api", "requirements.txt", expect=1)["findings"]
    expected = {"ecosystem": "PyPI", "package": "a", "version": "1", "ids": ["CVE-2025-1", "X-1"], "fixed": "2.0"}
    assert finding.items() >= expected.items()
    repository.write({"api/requirements.txt": "a==2"})
    assert "OSV PyPI 2025-01-15" in repository.locum("scan").stdout
    assert "no OSV PyPI data" in repository.locum("scan", expect=2, env={"LOCUM_ADVISORIES": "nowhere"}).stderr
    repository.write({"uv.lock": "version = 1\n[[package]]\nname = "})
    assert "uv.lock cannot be read" in repository.locum("scan", expect=2).stderr
