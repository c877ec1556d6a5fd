"""What a project's own files say about the flawed packages that its locks keep for development."""

import hashlib
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from locum.exposure.trees import Commit, Folder, stamp
from locum.rules.dependencies import Finding
from locum.rules.errors import BadInput
from locum.rules.mandate import Deployment
from locum.system import folders


def in_tree(
    tree: Commit | Folder, paths: Collection[str], findings: Sequence[Finding], deployment: Deployment
) -> tuple[Finding, ...]:
    """`paths` are all the project's files. One that cannot be read leaves every finding as it was."""
    from locum.exposure.reach.project import Project
    from locum.exposure.reach.shipping import sort_out

    try:
        return tuple(sort_out(Project(dict.fromkeys(paths), tree.read_many), findings, deployment))
    except BadInput:
        return tuple(findings)


def in_commit(tree: Commit, findings: Sequence[Finding], deployment: Deployment) -> tuple[Finding, ...]:
    """Every round asks the same, so the answer is kept in the cache."""
    judges = stamp(Path(__file__).with_name("reach")), stamp()
    place = hashlib.sha256(ascii((tree.blobs, deployment, judges)).encode()).hexdigest()
    asked = hashlib.sha256(msgspec.json.encode(findings)).digest()
    memo = folders.cache("locks") / place
    with suppress(FileNotFoundError, zlib.error, ValueError):
        if (known := memo.read_bytes()).startswith(asked):
            return msgspec.json.decode(zlib.decompress(known.removeprefix(asked)), type=tuple[Finding, ...])
    judged = in_tree(tree, tree.blobs, findings, deployment)
    folders.replace_file(memo, asked + zlib.compress(msgspec.json.encode(judged), 1))
    return judged
