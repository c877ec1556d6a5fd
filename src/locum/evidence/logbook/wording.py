"""How the Logbook writes times, spans, names and other people's words."""

import hashlib
import re
from datetime import UTC, date, datetime

from markupsafe import Markup

from locum.rules.text import count, inert

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_SAFE_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,99}")
_SPANS = (("year", 365.25, 2), ("day", 1, 2), ("hour", 1 / 24, 2), ("minute", 1 / 1440, 1), ("second", 1 / 86400, 0))


def shown(value: object) -> object:
    """Applied to all that a template prints, before it is escaped. XML has no place for the last two characters."""
    if type(value) is not str or value.isprintable():
        return "" if value is None else value
    return inert(value).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")


def page_of(case: str) -> str:
    """A name that is safe in a path and in a link, whatever the id holds."""
    name = case if _SAFE_NAME.fullmatch(case) else "_" + hashlib.sha256(case.encode(errors="replace")).hexdigest()[:16]
    return f"cases/{name}.html"


def day(moment: date) -> str:
    moment = moment.astimezone(UTC) if isinstance(moment, datetime) else moment
    return f"{moment.day} {_MONTHS[moment.month - 1]} {moment.year}"


def minute(moment: datetime) -> str:
    utc = moment.astimezone(UTC)
    return f"{day(utc)}, {utc.hour:02}:{utc.minute:02} UTC"


def span(days: float) -> str:
    unit, size = next((unit, size) for unit, size, least in _SPANS if days >= least * size)
    return f"{days / size:.1f} years" if unit == "year" else count(round(days / size), unit)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.2g}"


def counted(total: int, noun: str, plural: str = "") -> str:
    return count(total, noun, plural).replace(str(total), f"{total:,}", 1)


def sentence(text: str) -> str:
    """A reason, to stand by itself. A first word that may be a name or an address keeps its case."""
    first = text.partition(" ")[0]
    start = first.capitalize() if first.isalpha() and first.islower() else first
    return start + text[len(first) :] + ("" if not text or text.endswith((".", "?", "!")) else ".")


def prose(text: str) -> Markup:
    """Locum's own messages put commands in backticks."""
    parts = str(shown(text)).split("`")
    if len(parts) % 2 == 0:
        return Markup.escape("`".join(parts))
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts))
