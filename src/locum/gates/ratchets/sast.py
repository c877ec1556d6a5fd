"""ruff's security rules on the Python files that a change touches.

Each file is copied under a number into an empty folder, so no name, ignore file or configuration reaches ruff.
"""

import ast
import re
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path, PurePosixPath

import msgspec
from msgspec import Struct

from locum.gates.ratchets.hits import Hit, Unfinished, new_hits, tests_among, verdict
from locum.rules import python_source
from locum.rules.changes import Check, FileChange
from locum.rules.text import count
from locum.system import folders
from locum.system.workshop import Workshop

_SECONDS = 300
_SUFFIXES = (".py", ".pyi", ".pyw")
_SHEBANG = re.compile(rb"#!.*\b(python|uv run)")
_IMPORT = re.compile(r"^[ \t]*(?:from|import)\b.*|(?:import_module|__import__)\(.*", re.MULTILINE)

# ruff calls everything an error. These lead straight to an exploit; hard-coded passwords are left to `secrets`.
HIGH = {
    "shell commands": ("S601", "S602", "S604", "S605", "S609"),
    "running data as code": ("S102", "S201", "S301", "S302", "S307", "S506", "S612"),
    "SQL built from text": ("S608", "S610", "S611"),
    "unescaped markup": ("S308", "S701", "S702", "S704"),
    "unchecked archives": ("S202",),
    "unchecked or unencrypted connections": ("S312", "S321", "S323", "S501", "S502", "S503", "S507"),
    "broken cryptography": ("S303", "S304", "S305", "S324", "S505"),
    "files that anyone can write": ("S103",),
}
_HIGH = {code for codes in HIGH.values() for code in codes}
# Tests rightly pickle, eval and hash what they made themselves.
_HIGH_IN_TESTS = HIGH["shell commands"]


class _Position(Struct):
    row: int
    column: int


class _Diagnostic(Struct):
    code: str | None
    filename: str
    location: _Position
    end_location: _Position
    url: str | None = None


def check(shop: Workshop, changes: Sequence[FileChange]) -> Check:
    try:
        for change in changes:
            if change.new_mode == "120000" and change.path.lower().endswith(_SUFFIXES):
                raise Unfinished(f"{change.path} is a link, so any file could be run as Python")
        before = _sources(shop, {change.path: change.old_blob for change in changes if change.old_mode[:2] == "10"})
        after = _sources(shop, {change.path: change.new_blob for change in changes if change.new_mode[:2] == "10"})
        if not after:
            return Check("sast", True, "no Python file is added or changed")
        old, _ = _scan(shop, before)
        new, unparsed = _scan(shop, after)
        if unparsed:
            raise Unfinished(f"{unparsed[0]} is not valid Python")
    except Unfinished as error:
        return error.check("sast")
    return verdict("sast", new_hits(old, new), "high finding", count(len(after), "Python file"))


def _sources(shop: Workshop, blobs: Mapping[str, str]) -> dict[str, str]:
    """Decoded as Python would: a coding comment can turn what looks like a comment into code."""
    paths = [path for path in blobs if path.lower().endswith(_SUFFIXES) or not PurePosixPath(path).suffix]
    sources = {}
    for path, content in zip(paths, shop.git.read_many([blobs[path] for path in paths]), strict=True):
        if content and (path.lower().endswith(_SUFFIXES) or _SHEBANG.match(content)):
            try:
                sources[path] = decode_source(content)
            except (SyntaxError, ValueError, LookupError):
                sources[path] = "?"  # Python cannot read it, and ruff will say the same of this.
    return sources


def _scan(shop: Workshop, sources: Mapping[str, str]) -> tuple[list[Hit], list[str]]:
    """The hits, and the places that ruff could not parse."""
    paths = list(sources)
    tests = _only_for_tests(shop, sources)
    hits, unparsed = [], []
    trees: dict[str, list[ast.Call | ast.stmt]] = {}
    for found in _ruff(list(sources.values())):
        path = paths[int(Path(found.filename).stem)]
        if not found.code or not found.code.startswith("S"):
            unparsed.append(f"{path}:{found.location.row}")
            continue
        if path not in trees:
            trees[path] = _nodes(sources[path].encode(errors="replace"))
        rule = f"{found.code} {(found.url or '').rpartition('/')[2]}".strip()
        high = found.code in (_HIGH_IN_TESTS if path in tests else _HIGH)
        hits.append(Hit(rule, path, found.location.row, _code(found, sources[path], trees[path]), high))
    return hits, unparsed


def _only_for_tests(shop: Workshop, sources: Mapping[str, str]) -> set[str]:
    """A file among the tests that other changed code imports is no test."""
    tests = tests_among(sources, shop.mandate)
    imports = " ".join(line for path in sources.keys() - tests for line in _IMPORT.findall(sources[path]))
    imported = set(re.findall(r"\w+", imports))
    return {path for path in tests if PurePosixPath(path.removesuffix("/__init__.py")).stem not in imported}


def _ruff(sources: Sequence[str]) -> list[_Diagnostic]:
    from ruff import find_ruff_bin  # type: ignore[import-untyped]

    if not sources:
        return []
    with folders.scratch("sast") as folder:
        names = [f"{number}.py" for number in range(len(sources))]
        for name, source in zip(names, sources, strict=True):
            (folder / name).write_bytes(source.encode(errors="replace"))
        options = "--isolated --no-cache --ignore-noqa --exit-zero --target-version py314 --output-format json"
        try:
            # With no environment: RUFF_* variables would send the report elsewhere.
            command = [find_ruff_bin(), "check", *options.split(), "--select", "S", "--ignore", "S101", *names]
            done = subprocess.run(command, cwd=folder, env={}, capture_output=True, timeout=_SECONDS, check=True)
            return msgspec.json.decode(done.stdout, type=list[_Diagnostic])
        except (OSError, subprocess.SubprocessError, msgspec.DecodeError) as error:
            raise Unfinished(f"ruff failed ({type(error).__name__})") from error


def _nodes(source: bytes) -> list[ast.Call | ast.stmt]:
    """Outermost first."""
    module = python_source.parse(source)
    return [node for node in ast.walk(module) if isinstance(node, ast.Call | ast.stmt)] if module else []


def _code(found: _Diagnostic, source: str, nodes: Sequence[ast.Call | ast.stmt]) -> str:
    """The innermost call or statement around a hit, whatever its layout. Its lines, for syntax newer than ours."""
    lines = source.split("\n")
    start, end = (
        (at.row, len(lines[at.row - 1][: at.column - 1].encode(errors="replace")))
        for at in (found.location, found.end_location)
    )
    for node in reversed(nodes):
        if (node.lineno, node.col_offset) <= start and end <= (node.end_lineno or 0, node.end_col_offset or 0):
            with suppress(RecursionError):
                return ast.dump(node)
            break
    return "".join("".join(lines[start[0] - 1 : end[0]]).split())
