"""Secrets that a change adds. Its commits are published too, so each of them counts, message and all."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

from locum.gates.ratchets import detectors
from locum.gates.ratchets.hits import Hit, Unfinished, tests_among, verdict
from locum.rules.changes import Check, FileChange
from locum.rules.text import count
from locum.system.workshop import Workshop

MAX_NEW = 16 << 20

_LOCK = re.compile(r"(\.lock|[.-]lock\.(json|ya?ml)|-shrinkwrap\.json|(^|/)go\.sum|(^|/)pylock\.(\w+\.)?toml)$")
# Long lines are read in overlapping pieces, because several detectors take quadratic time on them.
_PIECE, _STRIDE = 2000, 1400


def check(shop: Workshop, base: str, head: str, changes: Sequence[FileChange]) -> Check:
    commits = shop.git.log([head, f"^{base}"])
    final = {change.path: change.new_blob for change in changes if not change.deleted}
    versions = dict.fromkeys([*final.items(), *(_on_the_way(shop, base, head) if len(commits) > 1 else ())])
    paths = list({change.path for change in changes} | {path for path, _ in versions})
    # The base may have moved on since the branch left it.
    starts = {base} | {parent for commit in commits for parent in commit.parents} - {commit.id for commit in commits}
    before = dict.fromkeys(paths, "")
    for start in starts:
        blobs = shop.git.files(start)
        for path, text in zip(paths, _texts(shop, [blobs.get(path, "0" * 40) for path in paths]), strict=True):
            before[path] += text + "\n"
    texts = dict(zip(versions, _texts(shop, [blob for _, blob in versions]), strict=True))
    after = {change.path: texts.get((change.path, change.new_blob), "") for change in changes}

    tests = tests_among(paths, shop.mandate)
    found: dict[str, Hit] = {}
    try:
        for (path, blob), text in texts.items():
            where = path if final.get(path) == blob else f"an earlier commit's {path}"
            for kind, value in _added(text, before[path], path, path in tests):
                if value not in found and not any(value in before[old] and value not in after[old] for old in after):
                    found[value] = Hit(kind, where, text.count("\n", 0, text.index(value)) + 1, value)
        for commit in commits:
            for kind, value in _added(commit.message, "", "", made_up=True):
                found.setdefault(value, Hit(kind, f"the message of {commit.id[:12]}", 0, value))
    except Unfinished as error:
        return error.check("secrets")
    scope = f"{count(len(paths), 'file')} and {count(len(commits), 'commit')}"
    return verdict("secrets", _masked(found), "secret", scope)


def _on_the_way(shop: Workshop, base: str, head: str) -> Iterator[tuple[str, str]]:
    """Every version of a file that the range's commits bring."""
    listing = shop.git.text("rev-list", "--objects", "--filter=object:type=blob", head, f"^{base}", "--")
    for blob, _, path in (row.partition(" ") for row in listing.split("\n")):
        if path:
            yield path, blob


def _texts(shop: Workshop, blobs: Sequence[str]) -> list[str]:
    """No file is passed over as binary, and without its zero bytes UTF-16 reads as well."""
    contents = shop.git.read_many(blobs)
    return [(content or b"").replace(b"\0", b"").decode(errors="replace").replace("\r", "") for content in contents]


def _added(text: str, old: str, path: str, made_up: bool) -> Iterator[tuple[str, str]]:
    """`made_up` is for places where people write passwords that open nothing."""
    known = set(old.split("\n"))
    lines = [line for line in text.split("\n") if line not in known]
    if sum(map(len, lines)) > MAX_NEW:
        raise Unfinished(f"{path} gains more than the limit of {MAX_NEW >> 20} MiB")
    new = "\n".join(line[at : at + _PIECE] for line in lines for at in range(0, len(line), _STRIDE))
    found = [*detectors.private_keys(text), *detectors.certain(new)]
    if not made_up:
        found += detectors.addresses(new)
        if not _LOCK.search(path):
            found += detectors.likely(new, path)
    return ((kind, value) for kind, value in dict.fromkeys(found) if value not in old and value in text)


def _masked(found: dict[str, Hit]) -> list[Hit]:
    """One hit for each line. A file may be named after its secret."""
    hits = {(hit.path, hit.line): hit for hit in reversed(found.values())}
    masked = {path: path for path, _ in hits}
    for path, value in product(masked, found):
        masked[path] = masked[path].replace(value, "***")
    return [Hit(hit.rule, masked[path], line, "") for (path, line), hit in sorted(hits.items())]
