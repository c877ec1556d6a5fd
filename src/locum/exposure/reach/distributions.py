"""The modules of a published Python package, and those that a fix changed. Each is worked out once and kept."""

import ast
import gc
import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from sys import version_info
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from locum.exposure.reach import modules
from locum.exposure.reach.modules import Module
from locum.rules.dependencies import Package, normalised
from locum.rules.python_source import Files, definitions, parse, shape
from locum.system import folders

T = TypeVar("T")
Fetch = Callable[[Package], Files]

_NATIVE = re.compile(r"\.(so(\.\d+)*|pyd|dll|dylib|pyc|c|cc|cpp|pyx|rs)$")
_INERT = re.compile(r"\.dist-info/|\.egg-info/|\.pyi$|py\.typed$|^PKG-INFO$")
_VERSION = re.compile(r"_*(version|build|commit_id|date|copyright)(_info|_tuple)?_*", re.IGNORECASE)


class Distribution(Struct):
    """`entry_points` are rows of a group, a name and a module. `needs` maps packages to whether they are optional.

    `startup` are the names in its `.pth` files, which every Python reads. `native` code can be loaded without import.
    """

    modules: dict[str, Module]
    entry_points: list[tuple[str, str, str]]
    needs: dict[str, bool]
    startup: list[str]
    native: bool


class Fix(Struct):
    """The changed definitions of each module. `beyond` is a change that is not Python source, if there is one."""

    modules: dict[str, list[str]]
    beyond: str = ""


def distribution(package: Package, fetch: Fetch) -> Distribution:
    return _kept(package, "", Distribution, lambda: _read(fetch(package)))


def fix(package: Package, fixed: str, fetch: Fetch) -> Fix:
    return _kept(package, fixed, Fix, lambda: _compare(fetch(package), fetch(replace(package, version=fixed))))


def _kept(package: Package, more: str, kind: type[T], make: Callable[[], T]) -> T:
    key = ascii((package.name, package.version, package.source, more, version_info[:2], _method()))
    memo = folders.cache("reach") / hashlib.sha256(key.encode()).hexdigest()
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.msgpack.decode(memo.read_bytes(), type=kind)
    made = make()
    folders.replace_file(memo, msgspec.msgpack.encode(made))
    return made


@cache
def _method() -> str:
    return hashlib.sha256(Path(__file__).read_bytes() + Path(modules.__file__).read_bytes()).hexdigest()


@contextmanager
def parsing() -> Iterator[None]:
    """Syntax trees hold no cycles, and looking for some takes as long as the parsing."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def module_name(path: str) -> str:
    """Of a file in a wheel or a source archive."""
    *folders_, file = re.sub(r"^([^/]+\.data/(pure|plat)lib|src)/", "", path).split("/")
    return ".".join([*folders_, file.partition(".")[0]]).removesuffix(".__init__")


def _read(files: Files) -> Distribution:
    found: dict[str, Module] = {}
    points: list[tuple[str, str, str]] = []
    startup: list[str] = []
    native = False
    for path, content in files.items():
        if path.endswith(".py"):
            found.setdefault(module_name(path), modules.read(path, content))
        elif _NATIVE.search(path):
            native = True
            found.setdefault(module_name(path), Module(opaque=True))
        elif path.endswith(".pth"):
            startup += modules.DOTTED.findall(content.decode(errors="replace"))
        elif path.endswith("-info/entry_points.txt"):
            for group, rows in re.findall(r"(?m)^\[(.+)\]\s*$((?:\n(?!\[).*)*)", content.decode(errors="replace")):
                points += [(group, *row) for row in re.findall(r"(?m)^\s*(.+?)\s*=\s*([\w.]+)", rows)]
        elif ".data/scripts/" in path:
            native |= not content.startswith(b"#!")
            words = modules.DOTTED.findall(content[:20_000].decode(errors="replace"))
            points += [("console_scripts", path.rpartition("/")[2], word) for word in sorted(set(words))]
    return Distribution(found, points, {name: ";" in line for name, line in _needs(files)}, startup, native)


def _needs(files: Files) -> list[tuple[str, str]]:
    about = (files[path] for path in files if path == "PKG-INFO" or re.fullmatch(r"[^/]+\.dist-info/METADATA", path))
    head = next(about, b"").decode(errors="replace").replace("\r\n", "\n").partition("\n\n")[0]
    lines = re.findall(r"(?m)^Requires-Dist: *([\w.-]+)(.*)", head)
    # Where a package is both needed and optional, the line without a marker comes last.
    return sorted(
        ((normalised("PyPI", name), rest) for name, rest in lines), key=lambda line: (";" not in line[1], line)
    )


def _compare(old: Files, new: Files) -> Fix:
    found = Fix({})
    if [line for line in _needs(old) if "extra" not in line[1]] != [
        line for line in _needs(new) if "extra" not in line[1]
    ]:
        found.beyond = "its dependencies"
    for path in sorted(old.keys() | new.keys()):
        before, after = old.get(path), new.get(path)
        if before == after or _INERT.search(path):
            continue
        if path.endswith(".py") and before is None:
            continue
        rewritten = _rewritten(before or b"", after or b"") if path.endswith(".py") else None
        if rewritten is None:
            found.beyond = path
        elif changed := sorted(name for name in rewritten if not _VERSION.fullmatch(name)):
            found.modules[module_name(path)] = changed
    return found


def _rewritten(before: bytes, after: bytes) -> set[str] | None:
    """None if either does not parse. Comparing trees is slow, so only definitions whose text differs are compared."""
    trees = parse(before), parse(after)
    if not all(trees):
        return None
    old, new = map(definitions, trees)
    lines = before.splitlines(), after.splitlines()
    return {
        name
        for name in old.keys() | new.keys()
        if _text(old.get(name, []), lines[0]) != _text(new.get(name, []), lines[1])
        and shape(old.get(name)) != shape(new.get(name))
    }


def _text(nodes: list[ast.AST], lines: list[bytes]) -> list[bytes | str]:
    """A function's lines start below its decorators."""
    return [
        b"\n".join(lines[node.lineno - 1 : node.end_lineno]) + shape(getattr(node, "decorator_list", ())).encode()
        if isinstance(node, ast.stmt | ast.expr) and hasattr(node, "lineno")
        else shape(node)
        for node in nodes
    ]
