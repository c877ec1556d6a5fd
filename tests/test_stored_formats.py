"""What users stored with an earlier release still opens whole. The fixtures are never made again."""

import json
import tomllib
from pathlib import Path

import msgspec
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from locum.rounds import confidences, logbook, status, verifying
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import cra, events, mandate_text
from locum.system import folders

FORMAT_1 = Path(__file__).parent / "fixtures/format-1"


def holds(read, stored):
    """Whether every stored value is still there under its name. Later releases may add fields."""
    if isinstance(read, msgspec.Struct):
        config = read.__struct_config__
        fields = dict(zip(read.__struct_encode_fields__, msgspec.structs.astuple(read), strict=True))
        read = list(fields.values()) if config.array_like else fields | {config.tag_field: config.tag}
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return all(holds(*pair) for pair in zip(read, stored, strict=True))
    return stored in (read, msgspec.to_builtins(read))


def test_every_key_of_a_mandate():
    text = mandate_text.decode((FORMAT_1 / "MANDATE.md").read_bytes())
    assert holds(mandate_text.parse(text), tomllib.loads(text.split("```")[1].removeprefix("toml")))


@pytest.mark.parametrize(("name", "kind"), [("events", events.Event), ("sealed", cra.Record)])
def test_every_field_of_every_record(name, kind):
    for line in (FORMAT_1 / f"{name}.jsonl").read_bytes().splitlines():
        assert holds(msgspec.json.decode(line, type=kind), json.loads(line)), line


def test_a_repository_with_its_ledger_and_key(repository, tmp_path):
    repository.git("fast-import", "--quiet", stdin=(FORMAT_1 / "repository.fast-export").read_text())
    verified = verifying.verify(repository.path, "66:3e8707e2c085da875484696b01122c5038c614ace3e56a2a1b14b6377bad4551")
    assert (verified.ok, verified.entries, verified.landed) == (True, 66, 8)
    assert {case.id: case.state for case in status.status(repository.path).cases} == {
        **dict.fromkeys(("jinja2-1", "idna-1", "certifi-1", "urllib3-1", "h11-1", "bug-1", "request-1"), "live"),
        "pyjwt-1": "rolled-back",
        "waitress-1": "parked",
        "six-1": "closed",
        "flask-1": "waiting",
    }
    assert "waitress" in Path(logbook.publish(repository.path, tmp_path / "site").index).read_text()

    (folders.home() / "keys").mkdir(parents=True)
    (folders.home() / "keys/ledger-d727ab7581a5dfca.pem").write_bytes(
        Ed25519PrivateKey.from_private_bytes(b"\1" * 32).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
    )
    journal = Journal(Site.open(repository.path), writes=False).refresh()
    assert [record.note for _, record in confidences.recall(journal, "cra", cra.Record).entries] == [
        "It is not shipped"
    ]
