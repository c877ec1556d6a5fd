"""A turned key: an in-toto statement in a DSSE envelope, bound to a commit, its base and the mandate."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Struct

from locum.rules.changes import Change, Check, all_passed

PAYLOAD_TYPE = "application/vnd.in-toto+json"

Key = Literal["key-1", "key-2"]


class Signature(Struct, frozen=True):
    keyid: str
    sig: bytes


class Envelope(Struct, frozen=True, rename="camel"):
    payload_type: str
    payload: bytes
    signatures: tuple[Signature, ...]


def statement(key: Key, change: Change, checks: Sequence[Check]) -> bytes:
    """The same arguments always give the same bytes, so a verifier builds what it expects and compares."""
    return msgspec.json.encode(
        {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"name": "change", "digest": {"gitCommit": change.head}}],
            "predicateType": "urn:locum:verdict:v1",
            "predicate": {
                "key": key,
                "base": change.base,
                "mandate": change.mandate,
                "passed": all_passed(checks),
                "checks": [{"name": check.name, "passed": check.passed, "reason": check.reason} for check in checks],
            },
        }
    )


def signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)
