import pytest

from locum.advisories import Advisories
from locum.exposure.reach import deep
from locum.exposure.scan import scan_commit
from locum.gates import govulncheck
from tests.support.advisories import flaw, publish
from tests.support.registries import GoProxy
from tests.support.releases import go_shop, with_go_files

MODULE = "example.org/reach/sieve"
LIBRARY = {
    "sieve.go": "package sieve\n\nfunc Safe() {}\n\nfunc Parse() {}\n\nfunc Render() {}\n",
    "geo/geo.go": "package geo\n\nfunc Read() {}\n",
}


def program(body, heading=""):
    return {"api/main.go": f'{heading}package main\n\nimport "{MODULE}"\n\nfunc main() {{ {body} }}\n'}


@pytest.fixture
def shop(repository):
    records = []
    for number, (package, symbol) in enumerate([("", "Parse"), ("", "Render"), ("/geo", "Read")], 1):
        records.append(flaw(f"GO-2025-000{number}", MODULE, "1.1.0", ecosystem="Go"))
        records[-1]["affected"][0]["ecosystem_specific"] = {
            "imports": [{"path": MODULE + package, "symbols": [symbol]}]
        }
    publish(*records, flaw("GHSA-aaaa-bbbb-cccc", MODULE, "1.1.0", ecosystem="Go"))
    with GoProxy() as proxy:
        with_go_files(proxy, MODULE, "v1.0.0", LIBRARY)
        repository.write({"api/go.mod": f"module example.org/app\n\ngo 1.21\n\nrequire {MODULE} v1.0.0\n"})
        # Results are kept by tree, and this makes each run's trees its own.
        repository.write({"README": str(repository.path)})
        yield go_shop(repository, proxy)


@pytest.mark.slow
def test_go_flaws_are_judged_by_their_calls(repository, shop):
    def judged(files):
        commit, advisories = repository.commit(files), Advisories()
        findings = scan_commit(shop.git, commit, advisories).findings
        return {one.ids[0][-4:]: one for one in deep(shop, advisories, commit, findings)}

    found = judged(program("sieve.Parse()"))
    verdicts = {name: one.reach for name, one in found.items()}
    assert verdicts == {"0001": "reached", "0002": "cleared", "0003": "cleared", "cccc": "unknown"}, found
    assert [step.split()[0] for step in found["0001"].reach_evidence] == ["example.org/app.main", f"{MODULE}.Parse"]
    assert judged({"api/other.go": "//go:build extra\n\npackage main\n"})["0002"].reach == "unknown"


@pytest.mark.slow
def test_a_change_may_keep_a_flawed_call_but_not_add_one(repository, shop):
    base = repository.commit(program("sieve.Parse()"))

    def checked(body):
        (check,) = govulncheck.check(shop, Advisories(), base, repository.commit(program(body)))
        return check

    assert checked("sieve.Safe(); sieve.Parse()").passed
    added = checked("sieve.Render()")
    assert (added.passed, added.reason) == (False, "the change makes the project call GO-2025-0002")
    assert not checked("sieve.Missing()").passed


def test_a_change_that_touches_no_go_has_no_check(repository, shop):
    base = repository.commit(program("sieve.Parse()"))
    assert govulncheck.check(shop, Advisories(), base, repository.commit({"notes.md": ""})) == []
