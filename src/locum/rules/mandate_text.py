"""Reads MANDATE.md: prose for people, with one fenced toml block for code."""

import difflib
import hashlib
import re
import tomllib
from collections.abc import Iterable, Iterator
from datetime import date
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from locum.rules.errors import BadInput
from locum.rules.mandate import MANDATE_PATH, Mandate
from locum.rules.sections import Section
from locum.rules.text import one_line

MAX_SIZE = 256 << 10

_OPENING = re.compile(r"^ {0,3}(`{3,}|~{3,})[ \t]*toml[ \t]*$", re.MULTILINE | re.IGNORECASE)
_EXPECTED = {
    str: "text in quotes",
    bool: "true or false",
    date: "a date, like 2030-06-30",
    tuple: 'a list, like ["a", "b"]',
}

Place = tuple[str, ...]
# Where it is, what is wrong, and the value that is, for finding its line in a long list.
Fault = tuple[Place, str, object]


def decode(content: bytes) -> str:
    """The text that is hashed and recorded, which is the same however an editor saved it."""
    if len(content) > MAX_SIZE:
        raise BadInput(f"{MANDATE_PATH} is larger than the limit of {MAX_SIZE >> 10} KiB")
    try:
        return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise _mistake(content.count(b"\n", 0, error.start) + 1, "this is not UTF-8", "Save it as UTF-8.") from error


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def parse(text: str) -> Mandate:
    source = _block(text)
    try:
        data = tomllib.loads(source)
        repr(data)  # tomllib lets through numbers too long to be shown
    except (ValueError, RecursionError) as error:
        found = re.search(r" \(at line (\d+), ", str(error))
        line = int(found[1]) if found else source.rstrip().count("\n") + 1
        cause = str(error).partition(" (at ")[0]
        raise _mistake(line, f"not valid TOML: {cause}", "    " + one_line(source.split("\n")[line - 1])) from error
    try:
        return msgspec.convert(data, Mandate)
    except msgspec.ValidationError as error:
        place, cause, value = next(_faults(data, Mandate, ()))
        raise _mistake(_line_of(place, value, source), cause) from error


def _block(text: str) -> str:
    """Padded, so that the block's line numbers are the file's."""
    opening = _OPENING.search(text)
    if not opening:
        raise BadInput(f"{MANDATE_PATH} has no toml block", "Put the rules between a line ```toml and a line ```.")
    line = text.count("\n", 0, opening.start()) + 1
    closing = re.compile(rf"^ {{0,3}}{opening[1]}+[ \t]*$", re.MULTILINE).search(text, opening.end())
    if not closing:
        raise _mistake(line, "the toml block is never closed", f"End it with a line {opening[1]}.")
    if second := _OPENING.search(text, closing.end()):
        raise _mistake(text.count("\n", 0, second.start()) + 1, "a second toml block; there must be exactly one")
    return "\n" * (line - 1) + text[opening.end() : closing.start()]


def _mistake(line: int, cause: str, hint: str = "") -> BadInput:
    return BadInput(f"{MANDATE_PATH} line {line}: {one_line(cause, 400)}", hint)


def _faults(value: Any, kind: Any, place: Place) -> Iterator[Fault]:
    """Says where and why msgspec refuses a value, in a mandate's own words and innermost first."""
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        refusal = str(error)
    else:
        return
    expected = None
    if get_origin(kind) in (Union, UnionType):
        kind = get_args(kind)[0]
    if get_origin(kind) is Annotated:
        kind, about = get_args(kind)
        expected = about.description
    shape, inner, name = get_origin(kind) or kind, get_args(kind), ".".join(place)
    shown = one_line(msgspec.json.encode(value).decode(), 80)
    if shape is Literal:
        yield place, f"`{name}` cannot be {shown}. {_nearest(str(value), inner)}", value
    elif shape is tuple and isinstance(value, list):
        for item in value:
            yield from _faults(item, inner[0], place)
    elif shape is dict and isinstance(value, dict):
        for key, item in value.items():
            if get_origin(inner[0]) is Literal and key not in get_args(inner[0]):
                yield _unknown(key, get_args(inner[0]), place)
            yield from _faults(key, inner[0], (*place, key))
            yield from _faults(item, inner[1], (*place, key))
    elif issubclass(shape, Section) and isinstance(value, dict):
        yield from _table_faults(value, shape, place)
        yield place, f"{refusal} in [{name}]", None
    yield place, f"`{name}` must be {expected or _EXPECTED.get(shape, 'a table')}, not {shown}", value


def _table_faults(table: dict[str, Any], kind: type[Section], place: Place) -> Iterator[Fault]:
    fields = {field.name: field for field in msgspec.structs.fields(kind)}
    for key, item in table.items():
        if key in fields:
            yield from _faults(item, fields[key].type, (*place, key))
        else:
            yield _unknown(key, fields, place)
    for key, field in fields.items():
        if field.required and key not in table:
            advice = " `locum keys` makes a pair." if "keys" in (*place, key) else ""
            yield place, f"`{key}` is missing{_within(place)}.{advice}", None


def _unknown(key: str, choices: Iterable[str], place: Place) -> Fault:
    misplaced = place and key in Mandate.__struct_fields__
    advice = "It belongs above the first [table]." if misplaced else _nearest(key, choices)
    return (*place, key), f"unknown key `{key}`{_within(place)}. {advice}", None


def _within(place: Place) -> str:
    return f" in [{'.'.join(place)}]" if place else ""


def _nearest(word: str, choices: Iterable[Any]) -> str:
    words = [str(choice) for choice in choices]
    close = difflib.get_close_matches(word.lower(), words, n=1, cutoff=0.6)
    return f"Did you mean `{close[0]}`?" if close else f"Use one of: {', '.join(words)}."


def _line_of(place: Place, value: object, source: str) -> int:
    """The line that names most of `place`; the block's first line if none does."""
    lines = source.split("\n")
    best, depth = next((number for number, line in enumerate(lines, 1) if line.strip()), len(lines)), 0
    table: Place = ()
    for number, line in enumerate(lines, 1):
        if header := re.match(r"\[+([\w\-.\"' ]+)\]+\s*(#.*)?$", line.strip()):
            table = here = _dotted(header[1])
        elif key := re.match(r"([\w\-.\"' \t]+)=", line.strip()):
            here = table + _dotted(key[1])
        else:
            continue
        shared = min(len(here), len(place))
        if here[:shared] == place[:shared] and shared > depth:
            best, depth = number, shared
    if isinstance(value, str) and re.search(r"=\s*\[", lines[best - 1]):
        quoted = re.compile(f"[\"']{re.escape(value)}[\"']")
        return next((number for number, line in enumerate(lines[best - 1 :], best) if quoted.search(line)), best)
    return best


def _dotted(name: str) -> Place:
    return tuple(part.strip(" \t\"'") for part in name.split("."))
