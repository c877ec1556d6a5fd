"""Which reports are worth an agent's time. A real report turned away costs more than spam let through to triage."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from msgspec import Struct

from locum.rules.errors import Refusal

MAX_TITLE = 300
MAX_BODY = 65_536
_FLOOD = ((10, "an hour", timedelta(hours=1)), (30, "a day", timedelta(days=1)))
# After this, the same words more likely mean that the bug is back.
_REMEMBERED = timedelta(days=30)
_ALIKE = 0.9

# Operators count as words: "a + b is wrong" and "a - b is wrong" are two reports.
_WORD = re.compile(r"\w+|[-+*/%<>=&|^~]")
_LINK = re.compile(r"(?:https?://|www\.|t\.me/|wa\.me/)\S+")
_PHONE = re.compile(r"\+\d[\d ()-]{8,16}\d")
_PITCH = re.compile(
    r"\b(?:(?:buy|order|shop|call|join|act|apply|sign up) (?:now|today)|click (?:here|now|the link)|buy cheap|cheap"
    r"|(?:best|lowest|unbeatable) (?:prices?|deals?|rates?)|(?:limited|special|exclusive)[ -](?:time|offer|deal)"
    r"|\d{1,3} ?% (?:off|guaranteed|discount)|guaranteed|risk[ -]free|(?:earn|make|free|easy) (?:money|cash)"
    r"|passive income|work from home|get rich|you(?: have|'ve)? won|claim your|prizes?|giveaway|airdrop|lottery"
    r"|casinos?|betting|jackpot|free spins|viagra|cialis|pills|escorts?|payday|forex|bitcoin|crypto|replica"
    r"|backlinks?|seo|followers|visit (?:our|my|us)|whatsapp|telegram|toll[ -]free|helpline|essay writing)\b"
)
_FAULT = re.compile(
    r"`|\w\(|^ {4}\S|\w\.(?:py|[jt]sx?|go)\b|(?:error|exception)s?\b|\b(?:traceback|panic|bugs?|crash\w*|fail\w*"
    r"|breaks|expected|instead|wrong\w*|incorrect\w*|invalid|missing|returns?|raises?|throws?|hangs?|regression|twice"
    r"|broken?|ignore[sd]|reject\w*|should|cannot|(?:can|does|is|are|won)n?'t|(?:does|is|are) not(?:hing)?|no longer"
    r"|http [45]\d\d|404)\b",
    re.MULTILINE,
)


class Report(Struct, frozen=True):
    case: str
    title: str
    body: str
    filed: datetime


def screen(title: str, body: str, earlier: Sequence[Report], now: datetime) -> Refusal | None:
    """Why this report is to reach no model. `earlier` holds the reports that were let through before it."""
    for part, text, limit in (("title", title, MAX_TITLE), ("text", body, MAX_BODY)):
        if len(text) > limit:
            return Refusal(
                "intake.size",
                f"the report's {part} has {len(text)} characters, and the limit is {limit}",
                "Report it again with only the steps, the result and what you expected.",
            )
    if why := _spam(_plain(f"{title}\n{body}")):
        return Refusal("intake.spam", f"the report {why}")
    words = (_words(title), _words(body))
    for report in earlier:
        if now - report.filed <= _REMEMBERED and _repeats(*words, report):
            return Refusal("intake.duplicate", f"the report repeats case {report.case}")
    for most, period, length in _FLOOD:
        if sum(now - report.filed < length for report in earlier) >= most:
            return Refusal(
                "intake.flood",
                f"more than {most} reports came in within {period}",
                "`locum retry` takes it up.",
                provisional=True,
            )
    return None


def _plain(text: str) -> str:
    """Without what makes the same words look different: case, width, curly quotes and invisible characters."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    return "".join(character for character in folded if unicodedata.category(character) != "Cf")


def _words(text: str) -> list[str]:
    return _WORD.findall(_plain(text))


def _spam(text: str) -> str | None:
    prose, links = _LINK.subn(" ", text)
    if not any(character.isalpha() for character in prose):
        return "has no words"
    pitches, faults = len(set(_PITCH.findall(prose))), len(set(_FAULT.findall(prose)))
    if links >= 5 and len(_WORD.findall(prose)) < 2 * links and not faults:
        return "is a list of links"
    # Shops and wallets have bugs too, so a word of the trade counts only against the signs of a fault.
    if pitches and pitches + bool(links or _PHONE.search(prose)) >= 3 + 3 * faults:
        return "reads as advertising"
    return None


def _repeats(title: list[str], body: list[str], report: Report) -> bool:
    other = _words(report.body)
    if title != _words(report.title):
        # Reports made from one form share most of their text, so under a new title it must be the very same.
        return body == other and len(body) >= 12
    ours, theirs = set(pairwise(body)), set(pairwise(other))
    return body == other or len(ours & theirs) > _ALIKE * len(ours | theirs)
