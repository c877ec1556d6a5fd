"""Tests that tell the two sides apart by something other than what the code does."""

import re
from collections.abc import Iterator, Sequence

from locum.proofs.edits import Edit
from locum.proofs.roles import Roles
from locum.rules.changes import FileChange
from locum.rules.results import Result
from locum.system.git import Git

_PROSE = re.compile(r"\.(md|rst|adoc)$|(^|/)(CHANGE|NEWS|HISTORY|README|VERSION)[^/]*$")
_VERSION = re.compile(
    r"""^(.{0,40}version\w*["']?)(?:: \w+)? ?:?[:=] ?["'(]v?\d.*[^(,\n],?$""", re.IGNORECASE | re.MULTILINE
)
_DEFINED = re.compile(r"\b(?:def|class|function|func|exports\.|const) ?(\w+)")
_HEADING = re.compile(
    r"""^[ \t]*(?:(?:async )?def (\w+)|func (\w+)|(?:it|test)[\w.]*\(\s*["'`]([^"'`%$]+))""", re.MULTILINE
)
_CHANCE = re.compile(
    r"[Rr]andom|\brand\.|uuid[14]|secrets\.|getpid|process\.(pid|hrtime)|\.[Nn]ow\(|new Date\(\)"
    r"|\btime(_ns)?\(\)|monotonic|perf_counter|Thread\(|\bgo func"
)


def placebo(git: Git, tree: str, source: Sequence[Edit], *, on_base: bool) -> str:
    """One side's code in the other side's words: with its text as comments, its prose and its version.

    A test of behaviour ends the same way as it does in `tree`.
    """
    changes = []
    for edit in source:
        change = edit.change
        sides = [(edit.old, change.old_mode), (edit.new, change.new_mode)]
        (own, mode), (other, other_mode) = sides if on_base else reversed(sides)
        versions = {found[1]: found[0] for found in _VERSION.finditer(other)}
        text = _VERSION.sub(lambda found, versions=versions: versions.get(found[1], found[0]), own)  # type: ignore[misc]
        if edit.language and own:
            sign = "#" if edit.language == "python" else "//"
            text += "".join(f"\n{sign} {line}" for line in other.splitlines()) + "\n"
        elif other and _PROSE.search(edit.path):
            text, mode = other, other_mode
        # What was not UTF-8 cannot be written back.
        if text != own and "\ufffd" not in text:
            changes.append(FileChange(edit.path, "", mode, "", git.write_blob(text.encode())))
    return git.graft(tree, changes) if changes else tree


def objection(roles: Roles, test: Result) -> str:
    """Why the test's own text shows that it proves nothing; or nothing."""
    old, new = (
        {name for edit in roles.source for name in _DEFINED.findall(getattr(edit, side))} for side in ("old", "new")
    )
    words = {word for edit in roles.source for word in re.findall(r"\w+", edit.old)}
    fresh = {word for edit in roles.source for word in re.findall(r"\w+", edit.added_code)} - words
    for code in _added_to(roles.tests, test):
        quoted = re.findall(r"(\w+)\.toString\(\)|\bString\([\w.]*?(\w+)\)", code)
        if re.search(r"\bgetsource|__code__|\bdis\.", code) or {*"".join(" ".join(pair) for pair in quoted).split()} & (
            old | new
        ):
            return "reads the source text"
        if re.search(r"metadata\.version\(|get_distribution\(", code):
            return "reads the version"
        asked = re.findall(r"""hasattr\([\w.]+, ["'](\w+)|["'](\w+)["'] in (?:dir|vars)\(|typeof [\w.]+\.(\w+)""", code)
        if {name for names in asked for name in names} & fresh:
            return "asks for a name that the change adds"
    return ""


def depends_on_chance(tests: Sequence[Edit]) -> bool:
    return any(_CHANCE.search(edit.added_code) for edit in tests if edit.language)


def _added_to(tests: Sequence[Edit], test: Result) -> Iterator[str]:
    """The new lines of this test, and those of its file that belong to no test."""
    for edit in tests:
        if not edit.language or (test.file and edit.path != test.file):
            continue
        added, code = set(edit.added_code.splitlines()), edit.new_code
        headings = list(_HEADING.finditer(code))
        starts = [0, *(heading.start() for heading in headings), len(code)]
        for heading, start, end in zip([None, *headings], starts, starts[1:], strict=False):
            title = heading and (heading[3] or re.match(r"[Tt]est\w*|", heading[1] or heading[2])[0])  # type: ignore[index]
            if not title or re.search(rf"{re.escape(title)}(?!\w)", test.name.removeprefix(test.file)):
                yield "\n".join(line for line in code[start:end].splitlines() if line in added)
