"""Other people's words, made safe to show."""

import re
from collections.abc import Sequence

# Control characters can redraw a terminal; the rest reorder or hide text.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def inert(text: str) -> str:
    return _ACTIVE.sub("\ufffd", _COLOUR.sub("", text).replace("\r\n", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(inert(text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[str], limit: int = 5) -> str:
    shown = ", ".join(names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"
