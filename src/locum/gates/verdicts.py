"""Signing and checking verdicts."""

from collections.abc import Sequence

from locum.rules.changes import Change, Check, all_passed
from locum.rules.events import Keyed
from locum.rules.mandate import Keys
from locum.rules.verdicts import PAYLOAD_TYPE, Envelope, Key, Signature, signed_bytes, statement
from locum.system.signing import Signer, fingerprint, is_signed


def sign(signer: Signer, key: Key, change: Change, checks: Sequence[Check]) -> Envelope:
    return envelope(signer, statement(key, change, checks))


def envelope(signer: Signer, payload: bytes) -> Envelope:
    return Envelope(PAYLOAD_TYPE, payload, (Signature(fingerprint(signer.public), signer.sign(signed_bytes(payload))),))


def is_genuine(envelope: Envelope, public: str, key: Key, change: Change, checks: Sequence[Check]) -> bool:
    return (envelope.payload_type, envelope.payload) == (PAYLOAD_TYPE, statement(key, change, checks)) and any(
        is_signed(public, signed_bytes(envelope.payload), signature.sig) for signature in envelope.signatures
    )


def are_turned(keyed: Keyed, keys: Keys) -> bool:
    """Key 2 may be absent; `rules.merging` then asks for a person."""
    change = keyed.change
    if not (change.passed and is_genuine(keyed.key1, keys.ledger, "key-1", change, change.checks)):
        return False
    return keyed.key2 is None or (
        all_passed(keyed.witnessed) and is_genuine(keyed.key2, keys.witness, "key-2", change, keyed.witnessed)
    )
