"""Reads MANDATE.md: prose for people, with one fenced toml block for code."""

import difflib
import hashlib
import re
import tomllib
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import inspect

from locum.rules.errors import BadInput
from locum.rules.mandate import MANDATE_PATH, Mandate

MAX_SIZE = 256 << 10

_BLOCK = re.compile(r"^ {0,3}(`{3,}|~{3,})[ \t]*toml[ \t]*\n(.*?)^ {0,3}\1[`~]*[ \t]*$", re.M | re.S | re.I)
_EXPECTED: dict[type, str] = {
    inspect.StrType: "text in quotes",
    inspect.IntType: "a whole number",
    inspect.BoolType: "true or false",
    inspect.DateType: "a date, like 2030-06-30",
    inspect.VarTupleType: 'a list, like ["a", "b"]',
    inspect.DictType: "a table",
    inspect.StructType: "a table",
}

Place = tuple[str, ...]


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
    blocks = list(_BLOCK.finditer(text))
    if not blocks:
        raise BadInput(f"{MANDATE_PATH} has no toml block", "Put the rules between a line ```toml and a line ```.")
    if len(blocks) > 1:
        raise _mistake(text.count("\n", 0, blocks[1].start()) + 1, "a second toml block; there must be exactly one")
    # Padded, so that the block's line numbers are the file's.
    source = "\n" * text.count("\n", 0, blocks[0].start(2)) + blocks[0][2]
    try:
        data = tomllib.loads(source)
    except tomllib.TOMLDecodeError as error:
        found = re.search(r" \(at line (\d+), .*", str(error))
        line = int(found[1]) if found else source.count("\n")
        cause = str(error).partition(" (at ")[0]
        raise _mistake(line, f"not valid TOML: {cause}", "    " + source.split("\n")[line - 1].strip()) from error
    try:
        return msgspec.convert(data, Mandate)
    except msgspec.ValidationError as error:
        place, cause = next(_faults(data, inspect.type_info(Mandate), ()), ((), str(error)))
        raise _mistake(_line_of(place, source), cause) from error


def _mistake(line: int, cause: str, hint: str = "") -> BadInput:
    return BadInput(f"{MANDATE_PATH} line {line}: {cause}", hint)


def _faults(value: Any, kind: inspect.Type, place: Place) -> Iterator[tuple[Place, str]]:
    """Says where and why msgspec refused, in a mandate's own words."""
    expected = None
    if isinstance(kind, inspect.UnionType):
        kind = kind.types[0]
    if isinstance(kind, inspect.Metadata):
        expected, kind = (kind.extra_json_schema or {}).get("description"), kind.type
    name = ".".join(place)
    if isinstance(kind, inspect.StructType) and isinstance(value, dict):
        yield from _table_faults(value, kind, place)
    elif isinstance(kind, inspect.DictType) and isinstance(value, dict):
        for key, item in value.items():
            if isinstance(kind.key_type, inspect.LiteralType) and key not in kind.key_type.values:
                yield (*place, key), f"unknown key `{key}` in [{name}]. {_nearest(key, kind.key_type.values)}"
            yield from _faults(key, kind.key_type, (*place, key))
            yield from _faults(item, kind.value_type, (*place, key))
    elif isinstance(kind, inspect.VarTupleType) and isinstance(value, list) and value:
        for item in value:
            yield from _faults(item, kind.item_type, place)
    elif isinstance(kind, inspect.LiteralType):
        if value not in kind.values:
            yield place, f"`{name}` cannot be {_shown(value)}. {_nearest(str(value), kind.values)}"
    elif not _fits(value, kind):
        yield place, f"`{name}` must be {expected or _EXPECTED[type(kind)]}, not {_shown(value)}"


def _table_faults(table: dict[str, Any], kind: inspect.StructType, place: Place) -> Iterator[tuple[Place, str]]:
    fields = {field.name: field for field in kind.fields}
    where = f" in [{'.'.join(place)}]" if place else ""
    for key, item in table.items():
        if key in fields:
            yield from _faults(item, fields[key].type, (*place, key))
        elif place and key in Mandate.__struct_fields__:
            yield (*place, key), f"unknown key `{key}`{where}. It belongs above the first [table]."
        else:
            yield (*place, key), f"unknown key `{key}`{where}. {_nearest(key, fields)}"
    for key, field in fields.items():
        if field.required and key not in table:
            advice = " `locum keys` makes a pair." if "keys" in (*place, key) else ""
            yield place, f"`{key}` is missing{where}.{advice}"
    try:
        msgspec.convert(table, kind.cls)
    except msgspec.ValidationError as error:
        yield place, f"{error}{where}"


def _fits(value: Any, kind: inspect.Type) -> bool:
    match kind:
        case inspect.StrType(pattern=pattern):
            return isinstance(value, str) and bool(re.search(pattern or "", value))
        case inspect.IntType() | inspect.FloatType():
            numbers = (int,) if isinstance(kind, inspect.IntType) else (int, float)
            return type(value) in numbers and (kind.ge or 0) <= value <= (value if kind.le is None else kind.le)
        case inspect.BoolType():
            return isinstance(value, bool)
        case inspect.DateType():
            return bool(re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)))
        case inspect.VarTupleType():
            return value == [] and not kind.min_length
    return False


def _shown(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _nearest(word: str, choices: Iterable[Any]) -> str:
    words = [str(choice) for choice in choices]
    close = difflib.get_close_matches(word.lower(), words, n=1, cutoff=0.6)
    return f"Did you mean `{close[0]}`?" if close else f"Use one of: {', '.join(words)}."


def _line_of(place: Place, source: str) -> int:
    """The line that names most of `place`; the block's first line if none does."""
    lines = source.split("\n")
    best, depth = next((number for number, line in enumerate(lines, 1) if line.strip()), len(lines)), 0
    table: Place = ()
    for number, line in enumerate(lines, 1):
        if header := re.match(r"\s*\[+([\w\-.\"' ]+)\]+\s*(#.*)?$", line):
            table = here = _dotted(header[1])
        elif key := re.match(r"\s*([\w\-.\"' ]+?)\s*=", line):
            here = table + _dotted(key[1])
        else:
            continue
        shared = min(len(here), len(place))
        if here[:shared] == place[:shared] and shared > depth:
            best, depth = number, shared
    return best


def _dotted(name: str) -> Place:
    return tuple(part.strip(" \"'") for part in name.split("."))
