"""How a commit came to be, as an in-toto statement with SLSA's provenance predicate. It claims no SLSA level."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from locum import __version__
from locum.rules import events as ev
from locum.rules.commits import Mark


class Landed(Struct, frozen=True):
    """A merged change, and why it was allowed to merge."""

    keyed: ev.Keyed
    why: str


class Account(Struct, frozen=True, kw_only=True):
    """What the ledger says of one commit, up to the entry `mark`. `changes` are those that it brought.

    `unkeyed` are the commits that it brought which Locum did not land.
    """

    commit: str
    mark: Mark
    changes: Sequence[Landed]
    cases: Sequence[str]
    unkeyed: Sequence[str]
    release: ev.Released | None


def statement(account: Account, commit_object: bytes, documents: Mapping[str, bytes], key: str) -> bytes:
    """cosign matches only a sha256, so the commit is also named by that of `git cat-file commit`."""
    subjects = [{"name": "commit", "digest": {"sha256": _sha256(commit_object), "gitCommit": account.commit}}]
    subjects += [{"name": name, "digest": {"sha256": _sha256(content)}} for name, content in documents.items()]
    release = account.release
    if release and (image := release.evidence.get("digest", "")).startswith("sha256:"):
        subjects.append({"name": "build", "digest": {"sha256": image.removeprefix("sha256:")}})
    bases = dict.fromkeys(landed.keyed.change.base for landed in account.changes)
    definition = {
        "buildType": "urn:locum:change:v1",
        "externalParameters": {
            "changes": [_change(landed, account.cases) for landed in account.changes],
            "commitsWithoutKeys": account.unkeyed,
            **({"release": {"verdict": release.verdict, "reason": release.reason}} if release else {}),
        },
        "resolvedDependencies": [{"name": "base", "digest": {"gitCommit": base}} for base in bases],
    }
    details = {
        "builder": {"id": f"urn:locum:ledger-key:{key}", "version": {"locum": __version__}},
        "metadata": {"invocationId": str(account.mark)},
        "byproducts": [verdict for landed in account.changes for verdict in _verdicts(landed.keyed)],
    }
    return msgspec.json.encode(
        {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": subjects,
            "predicateType": "https://slsa.dev/provenance/v1",
            "predicate": {"buildDefinition": definition, "runDetails": details},
        }
    )


def _change(landed: Landed, cases: Sequence[str]) -> dict[str, Any]:
    keyed = landed.keyed
    steps = [
        {"case": step.case, "commit": step.commit, "title": step.title, "classes": step.powers, "recipe": step.recipe}
        for step in keyed.change.steps
        if step.case in cases
    ]
    return {
        "base": keyed.change.base,
        "head": keyed.change.head,
        "mandate": keyed.change.mandate,
        "steps": steps,
        "mergedAs": landed.why,
        "witnessed": keyed.key2 is not None,
        "sharedMachine": keyed.shared_machine,
    }


def _verdicts(keyed: ev.Keyed) -> list[dict[str, Any]]:
    """Both keys travel whole, so that the witness's signature can be checked without the ledger."""
    return [
        {"name": f"{key} {keyed.change.head}", "mediaType": "application/vnd.dsse.envelope.v1+json", "content": content}
        for key, envelope in (("key-1", keyed.key1), ("key-2", keyed.key2))
        if envelope and (content := msgspec.json.encode(envelope))
    ]


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
