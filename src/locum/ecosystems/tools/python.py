"""What Python's tools share: requirements, and the tables of a pyproject.toml that hold them."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from locum.ecosystems.tools.files import at
from locum.ecosystems.tools.protocol import Blocked, Pin
from locum.rules.dependencies import Move, normalised
from locum.rules.errors import BadInput
from locum.rules.versions import order

Table = tuple[str, ...]


def document(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} is not valid TOML: {error}") from error


def tables(pyproject: dict[str, Any]) -> Iterator[tuple[Table, list[Any]]]:
    """Each list of the project's needs."""
    places: list[Table] = [("project", "dependencies"), ("tool", "uv", "dev-dependencies")]
    for parent in (("project", "optional-dependencies"), ("dependency-groups",)):
        places += [(*parent, name) for name in at(pyproject, *parent) or () if isinstance(name, str)]
    return ((place, lines) for place in places if isinstance(lines := at(pyproject, *place), list))


def parsed(lines: Iterable[object]) -> Iterator[tuple[str, Requirement]]:
    """The lines that ask a registry for a package."""
    for line in lines:
        try:
            if isinstance(line, str) and not (need := Requirement(line)).url:
                yield line, need
        except InvalidRequirement:
            continue


def name_of(need: Requirement) -> str:
    return normalised("PyPI", need.name)


def exact(need: Requirement) -> str | None:
    pinned = [one.version for one in need.specifier if one.operator in ("==", "===") and "*" not in one.version]
    return pinned[0] if len(pinned) == len(need.specifier) == 1 else None


def heir(package: str, version: str | None, pins: Sequence[Pin]) -> str | None:
    """The version that an exact pin moves to, if it moves."""
    fitting = (pin for pin in pins if pin.package == package and pin.old and pin.new and pin.old != pin.new)
    return next((pin.new for pin in fitting if version and order("PyPI", version) == order("PyPI", pin.old)), None)


def moved(line: str, need: Requirement, pins: Sequence[Pin]) -> str:
    new = heir(name_of(need), exact(need), pins)
    return re.sub(r"(==\s*)[^\s,;)=]+", rf"\g<1>{new}", line, count=1) if new else line


def floored(line: str, need: Requirement) -> str:
    return re.sub("===?", ">=", line, count=1) if exact(need) and "+" not in str(need.specifier) else line


def moved_pyproject(text: str, pins: Sequence[Pin], name: str) -> str:
    """With its exact pins moved, in place. Raises Blocked where it forbids a pin."""
    for _, lines in tables(document(text, name)):
        for line, need in parsed(lines):
            require_room([moved(line, need, pins)], pins, name)
            text = swap(text, line, moved(line, need, pins))
    return text


def floored_pyproject(text: str) -> str:
    for _, lines in tables(document(text, "pyproject.toml")):
        for line, need in parsed(lines):
            text = swap(text, line, floored(line, need))
    return text


def swap(text: str, line: str, new: str) -> str:
    """Replaces one requirement in TOML. Its marker is left out of it, since quotes there may be escaped."""
    old, new = (one.partition(";")[0] for one in (line, new))
    return re.sub(rf"""(?<=["']){re.escape(old)}(?=["';])""", lambda _: new, text)


def require_room(lines: Iterable[object], pins: Sequence[Pin], place: str) -> None:
    """Names the line that forbids a pin, which a resolver's own message tends not to do."""
    for line, need in parsed(lines):
        for pin in pins:
            applies = pin.package == name_of(need) and not need.marker and not pin.where
            if applies and pin.new and not need.specifier.contains(pin.new, prereleases=True):
                raise Blocked(f'{place} has "{line}"')


def requirements(pins: Sequence[Pin]) -> list[str]:
    return [f"{package}{specifier}{where and '; '}{where}" for package, specifier, where in specifiers(pins)]


def specifiers(pins: Sequence[Pin]) -> Iterator[tuple[str, str, str]]:
    """Each with its package and marker. Where forks have no markers to tell them apart, one range spans them."""
    versions: dict[tuple[str, str], list[Pin]] = {}
    for pin in sorted(pins, key=lambda pin: (pin.package, order("PyPI", pin.new or pin.old))):
        versions.setdefault((pin.package, pin.where), []).append(pin)
    for (package, where), group in versions.items():
        low, high = group[0].new or group[0].old, group[-1].new
        yield package, f"=={low}" if low == high else f">={low},<={high}" if high else f">={low}", where


def line_residue(lines: Iterable[object], moves: Sequence[Move]) -> list[object]:
    """A package that is added or dropped may come or go. One that moves may change its version and nothing else."""
    changed = {move.package for move in moves if move.old and move.new}
    exchanged = {move.package for move in moves} - changed
    rest: list[object] = []
    for line in lines:
        need = next((need for _, need in parsed([line])), None)
        if need and name_of(need) in changed:
            rest.append((name_of(need), need.extras, str(need.marker)))
        elif not need or name_of(need) not in exchanged:
            rest.append(need or line)
    return rest


def pyproject_residue(text: str, moves: Sequence[Move]) -> dict[str, Any]:
    pyproject = document(text, "pyproject.toml")
    for _, lines in tables(pyproject):
        lines[:] = line_residue(lines, moves)
    return pyproject
