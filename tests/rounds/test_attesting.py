"""`locum evidence`, on the ledger of real rounds."""

import base64
import json
import subprocess

import msgspec
import pytest
import yaml

from locum.rounds import attesting
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules.verdicts import Envelope, signed_bytes
from locum.system.signing import is_signed
from tests.support.advisories import flaw, publish
from tests.support.validators import cosign_accepts, cyclonedx_error, openvex_errors

pytestmark = pytest.mark.slow

_LIBRARY = """\
[release]
target = "publish"
version = "uv version --bump patch --no-sync"
publish = "true"

[manufacturer]
name = "Example GmbH"
"""


def predicate(folder):
    envelope = json.loads((folder / "provenance.dsse.json").read_text())
    return json.loads(base64.b64decode(envelope["payload"]))["predicate"]


def locked(folder):
    return [component["purl"] for component in json.loads((folder / "sbom.cdx.json").read_text())["components"]]


def test_a_release_has_evidence_that_others_can_check_and_that_can_be_had_again(practice, index, tmp_path):
    practice.furnish(index, ["alpha", "beta"], more=_LIBRARY)
    assert set(practice.states().values()) == {"live"}
    ledger, out = practice.tip("locum/ledger"), tmp_path / "out"
    written = practice.json("evidence", out)
    assert (written["commit"], written["released"]) == (practice.tip(), True)

    assert cyclonedx_error((out / "sbom.cdx.json").read_bytes()) is None
    assert locked(out) == ["pkg:pypi/alpha@1.0.1", "pkg:pypi/beta@1.0.1"]
    vex = json.loads((out / "vex.openvex.json").read_text())
    assert openvex_errors(vex) == []
    assert (vex["author"], [one["status"] for one in vex["statements"]]) == ("Example GmbH", ["fixed", "fixed"])

    key, envelope = out / "ledger.pub", out / "provenance.dsse.json"
    (commit := tmp_path / "commit").write_bytes(
        subprocess.check_output(["git", "cat-file", "commit", "main"], cwd=practice.path)
    )
    assert cosign_accepts(key, envelope, commit)
    assert cosign_accepts(key, envelope, out / "sbom.cdx.json")
    assert not cosign_accepts(key, envelope, practice.path / "uv.lock")
    edited = json.loads(envelope.read_text())
    payload = base64.b64decode(edited["payload"]).replace(b'"sharedMachine":true', b'"sharedMachine":false')
    (forged := tmp_path / "forged").write_text(json.dumps(edited | {"payload": base64.b64encode(payload).decode()}))
    assert not cosign_accepts(key, forged, commit)
    verdict = predicate(out)["runDetails"]["byproducts"][1]
    witnessed = msgspec.json.decode(base64.b64decode(verdict["content"]), type=Envelope)
    assert is_signed(practice.keys.witness, signed_bytes(witnessed.payload), witnessed.signatures[0].sig)

    bill = {charge["case"]: charge for charge in written["bill"]}
    assert list(bill) == ["alpha-1", "beta-1", "release-1"]
    assert (bill["alpha-1"]["suite_runs_saved"], bill["alpha-1"]["model_runs_saved"]) == (1, 2)
    inputs = yaml.safe_load((out / "carbon.yml").read_text())["tree"]["children"]["alpha-1"]["children"]["low"][
        "inputs"
    ]
    assert [row["what"] for row in inputs] == ["test stage", "witness stage", "network", "build and canary"]

    practice.run()
    assert practice.tip("locum/ledger") == ledger
    practice.commit({"notes.txt": "later"})
    again = attesting.documents(Journal(Site.open(practice.path), writes=False).refresh(), written["commit"])
    assert again["sbom.cdx.json"] == (out / "sbom.cdx.json").read_bytes()
    assert practice.json("evidence", out, "--commit", "v1.0.1")["commit"] == written["commit"]
    assert not practice.json("evidence", out, "--commit", "alpha-1")["released"]
    assert locked(out) == ["pkg:pypi/alpha@1.0.1", "pkg:pypi/beta@1.0.0"]

    # Users still have version 1.0.0 when its flaw turns out to be exploited.
    publish(flaw("TEST-alpha-1.0.1", "alpha", "1.0.1", aliases=["CVE-2030-1"]), kev=["CVE-2030-1"])
    (assessment,) = practice.json("cra")["assessments"]
    assert "alpha 1.0.0 -> 1.0.1" in assessment["remedies"][0]["note"]


def test_what_locum_did_not_land_is_said_to_have_no_keys(practice, tmp_path):
    practice.found()
    assert "no ledger yet" in practice.locum("evidence", tmp_path / "out", expect=2).stderr
    Journal(Site.open(practice.path), writes=True).refresh()
    assert "no lock file" in practice.locum("evidence", tmp_path / "out").stdout
    parameters = predicate(tmp_path / "out")["buildDefinition"]["externalParameters"]
    assert parameters == {"changes": [], "commitsWithoutKeys": [practice.tip()]}


def test_the_key_vouches_for_nothing_off_the_default_branch_and_no_old_signature_stays(practice, tmp_path):
    out, keyless = tmp_path / "out", {"LOCUM_HOME": str(tmp_path / "empty")}
    Journal(Site.open(practice.found().path), writes=True).refresh()
    practice.git("switch", "--quiet", "--create", "feature")
    practice.commit({"feature.txt": ""})
    assert "is not on main" in practice.locum("evidence", out, "--commit", "feature", expect=2).stderr
    assert "is not a commit" in practice.locum("evidence", out, "--commit=--all", expect=2).stderr
    assert "--unsigned" in practice.locum("evidence", out, env=keyless, expect=2).stderr
    attesting.write(practice.path, out, None, signed=True)
    practice.locum("evidence", out, "--unsigned", env=keyless)
    assert sorted(path.name for path in out.iterdir()) == ["carbon.yml", "sbom.cdx.json", "vex.openvex.json"]
