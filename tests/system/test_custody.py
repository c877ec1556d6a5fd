import os
import re
import subprocess

import pytest

from locum.rules.errors import BadInput
from locum.system import custody, signing
from locum.system.signing import Signer


@pytest.fixture
def runner(monkeypatch, tmp_path):
    """The keys, and their files' text, on a machine that has no such files."""
    keys = signing.make_keys()
    pems = {role: signing.key_path(role, getattr(keys, role)).read_text() for role in custody.VARIABLES}
    monkeypatch.setenv("LOCUM_HOME", str(tmp_path / "runner"))
    monkeypatch.setattr(custody, "_taken", {})
    for role, name in custody.VARIABLES.items():
        monkeypatch.setenv(name, pems[role].splitlines()[1])
    return keys, pems


@pytest.mark.parametrize("pasted", ["{line}", " {line}\r\n", "{pem}", "\ufeff{pem}\n"])
def test_a_key_is_one_line_that_a_forge_can_mask_or_the_whole_file(runner, monkeypatch, pasted):
    keys, pems = runner
    line = os.environ["LOCUM_LEDGER_KEY"]
    assert re.fullmatch(r"[A-Za-z0-9+/]{64}", line)
    monkeypatch.setenv("LOCUM_LEDGER_KEY", pasted.format(line=line, pem=pems["ledger"]))
    assert Signer.load("ledger", keys.ledger).public == keys.ledger
    assert signing.whereabouts("ledger", keys.ledger) == "LOCUM_LEDGER_KEY"


@pytest.mark.parametrize(
    ("value", "message"),
    [("", "is not set"), ("not a kéy", "is not a private key"), ("{witness}", "is not the ledger key")],
)
def test_a_wrong_key_is_named_and_not_shown(runner, monkeypatch, value, message):
    monkeypatch.setenv("LOCUM_LEDGER_KEY", value.format(witness=os.environ["LOCUM_WITNESS_KEY"]))
    with pytest.raises(BadInput, match=f"LOCUM_LEDGER_KEY {message}") as raised:
        Signer.load("ledger", runner[0].ledger)
    assert os.environ["LOCUM_WITNESS_KEY"] not in raised.value.message + raised.value.hint


def test_no_program_inherits_a_key_and_the_witness_gets_only_its_own(runner):
    ledger, witness = (os.environ[name] for name in custody.VARIABLES.values())
    custody.take()
    inherited = subprocess.check_output(["env"], text=True)
    assert (ledger in inherited, witness in inherited) == (False, False)
    assert Signer.load("ledger", runner[0].ledger).public == runner[0].ledger
    assert {ledger, witness} & set(custody.environment_for("witness").values()) == {witness}


@pytest.mark.parametrize(("stage", "key"), [("test", "LEDGER"), ("witness", "LEDGER"), ("land", "WITNESS")])
def test_a_stage_that_is_given_anothers_key_does_not_start(runner, repository, stage, key):
    refused = repository.locum("run", "--stage", stage, expect=2)
    assert f"the {stage} stage was given LOCUM_{key}_KEY" in refused.stderr
