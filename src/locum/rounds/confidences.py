"""Confidential entries. Only a holder of the ledger key reads them, so nothing that merges or ships depends on one."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw, Struct

from locum.rounds.journal import Journal
from locum.rules.errors import BadInput
from locum.rules.events import Sealed
from locum.system import sealing
from locum.system.signing import Signer


class _Content(Struct):
    topic: str
    value: Raw


class Opened(Struct, frozen=True):
    """`lost` counts the entries, on any topic, that were sealed with an earlier ledger key which is not here."""

    entries: list[tuple[datetime, Any]]
    lost: int


def confide(journal: Journal, topic: str, value: Struct, *, by_person: bool = False) -> None:
    """Notes it, as `Journal.note` does."""
    signer = Signer.load("ledger", journal.state.mandate.keys.ledger)
    content = msgspec.json.encode(_Content(topic, Raw(msgspec.json.encode(value))))
    journal.note([Sealed(box=sealing.seal(signer, content), by_person=by_person)])


def recall(journal: Journal, topic: str, kind: Any) -> Opened:
    """The entries on one topic, oldest first. `kind` is their type, or a union of tagged ones."""
    state = journal.state
    signers = {state.mandate.keys.ledger: Signer.load("ledger", state.mandate.keys.ledger)}
    entries, lost = [], 0
    for secret in state.secrets:
        try:
            signer = signers.get(secret.key) or signers.setdefault(secret.key, Signer.load("ledger", secret.key))
        except BadInput:
            lost += 1
            continue
        content = msgspec.json.decode(sealing.unseal(signer, secret.box), type=_Content)
        if content.topic == topic:
            entries.append((secret.at, msgspec.json.decode(content.value, type=kind)))
    return Opened(entries, lost)
