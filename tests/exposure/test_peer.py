"""Real lock files, against what osv-scanner 2.2.2 found in them with the same advisories."""

import json
import re

import pytest

from locum.advisories import Advisories
from locum.exposure.scan import scan_path
from locum.rules.dependencies import normalised
from tests.support.shared import shared

pytestmark = pytest.mark.slow


def test_findings_agree_with_osv_scanner_but_for_two_faults_of_its_own(monkeypatch):
    monkeypatch.setenv("LOCUM_ADVISORIES", str(shared("advisories")))
    results = [json.loads(file.read_text()) for file in shared("lockfiles-expected").glob("*.json")]
    advisories, only_theirs, only_ours = Advisories(), set(), set()
    for result in results:
        project = result["lockfile"].split("/")[1]
        ours = list(scan_path(shared(result["lockfile"]), advisories).findings)
        for theirs in result["findings"]:
            package = normalised(theirs["ecosystem"], theirs["package"]), theirs["version"]
            for group in theirs["groups"]:
                same = [one for one in ours if (one.package, one.version) == package and set(group) <= set(one.ids)]
                if same:
                    ours.remove(same[0])
                else:
                    only_theirs.add((project, *package))
        only_ours |= {(project, one.package, one.version) for one in ours}
    assert len(results) == 19

    # It takes `go 1.12`, the oldest Go that may be used, for the Go that is used. There never was a 1.12.99.
    assert only_theirs == {("adtac-commento", "stdlib", "1.12.99")}
    assert "toolchain" not in shared("lockfiles/adtac-commento/api/go.mod").read_text()

    # In version 6 of pnpm's format it drops the entries that are keyed with their peers.
    assert only_ours == {("vuejs-core-2024-01", "vite", "5.0.7"), ("vuejs-core-2024-01", "vitest", "1.1.0")}
    text = shared("lockfiles/vuejs-core-2024-01/pnpm-lock.yaml").read_text()
    assert re.findall(r"^  /(vite(?:st)?@[\d.]+)\(", text, re.MULTILINE) == ["vite@5.0.7", "vitest@1.1.0"]
