"""While you were gone: what a returning maintainer is told, and how it reads as Markdown."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise

from msgspec import Struct

from locum.evidence.chronicle import Chronicle
from locum.evidence.figures import OpenFlaw
from locum.rules.events import Stance
from locum.rules.levels import WEEK, Standing
from locum.rules.mandate import Power, duration
from locum.rules.quiet import quiet
from locum.rules.state import State
from locum.rules.text import count, one_line

SHOWN = 15

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]")
_NUMBER_WORDS = re.compile(
    r"\b(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(thir|four|fif|six|seven|eigh|nine)teen"
    r"|(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion|dozen|half|quarter|third|once|twice"
    r"|thrice|doubled?|tripled?|halved|per ?cent)s?\b|%"
)


class Item(Struct, frozen=True):
    """`action` is the command that moves it on."""

    case: str | None
    title: str
    detail: str = ""
    action: str | None = None


class Debrief(Struct, frozen=True, kw_only=True):
    """`prose` is the scribe's, and holds no figure. `note` says why there is none, if the mandate names a scribe."""

    since: datetime
    as_of: datetime
    state: Stance
    reason: str
    until: date
    flaws_fixed: int
    releases: int
    needs_you: list[Item]
    landed: list[Item]
    rollbacks: list[Item]
    under_way: list[Item]
    closed: list[Item]
    open_flaws: list[OpenFlaw]
    drills: list[Item]
    human_actions: list[Item]
    successors: list[Item]
    levels: dict[Power, Standing]
    prose: str = ""
    note: str = ""

    @property
    def summary(self) -> str:
        counts = (
            (len(self.landed), "landed", "change"),
            (self.flaws_fixed, "fixed", "flaw"),
            (self.releases, "made", "release"),
            (len(self.rollbacks), "had", "rollback"),
        )
        *most, last = [f"{verb} {count(number, noun)}" for number, verb, noun in counts if number] or ["landed nothing"]
        did = f"{', '.join(most)} and {last}" if most else last
        needs = count(len(self.needs_you), "thing needs", "things need") if self.needs_you else "Nothing needs"
        return f"Since {self.since:%Y-%m-%d}, Locum {did}. {needs} you."

    @property
    def stance(self) -> str:
        term = "" if self.state == "stood-down" else f" The term runs until {self.until}."
        return f"Locum is {self.state}: {self.reason}.{term}"

    @property
    def sections(self) -> dict[str, list[Item]]:
        """Those that have something to say, in the order in which they are read."""
        flaws = [
            Item(
                flaw.case,
                f"{flaw.id} in {flaw.package} {flaw.version}",
                f"{flaw.urgency}, {'overdue since' if flaw.overdue else 'due'} {flaw.deadline:%Y-%m-%d}",
            )
            for flaw in self.open_flaws
        ]
        sections = {
            "Needs you": self.needs_you,
            "Rolled back": self.rollbacks,
            "Landed": self.landed,
            "Under way": self.under_way,
            "Closed": self.closed,
            "Open flaws": flaws,
            "Drills": self.drills,
            "What people did": self.human_actions,
            "For the steward: active people whom only you can add to the mandate": self.successors,
            "Levels": [Item(None, f"{power} is {each.level}", each.why) for power, each in self.levels.items()],
        }
        return {heading: items for heading, items in sections.items() if items}


def absence_began(state: State, chronicle: Chronicle, now: datetime) -> datetime:
    """The sign of life before the latest absence: a gap in which Locum took over, or a long one.

    So a maintainer who came back yesterday, and has pushed twice since, still hears about the months before.
    """
    lives = sorted({*chronicle.signs_of_life, *([state.life] if state.life else [])})
    long = max(min(duration(state.mandate.silence), WEEK), timedelta(days=1))
    starts = [start for start, end in pairwise([*lives, now]) if end - start >= long]
    starts += filter(None, [state.away_since, state.absence.began if state.absence else None])
    return max(starts, default=lives[0] if lives else now)


def markdown(debrief: Debrief) -> str:
    blocks = ["# While you were gone", f"**{debrief.summary}**", _text(debrief.stance, 600)]
    if debrief.prose:
        blocks.append(f"> {_text(debrief.prose, 2000)}\n>\n> *Written by the scribe, an agent.*")
    if debrief.note:
        blocks.append(_text(debrief.note, 600))
    for heading, items in debrief.sections.items():
        blocks += [f"## {heading}", _bullets(items)]
    return "\n\n".join(blocks) + "\n"


def _bullets(items: Sequence[Item]) -> str:
    lines = [
        "- "
        + (f"**{_text(item.case)}** " if item.case else "")
        + _text(item.title)
        + (f": {_text(item.detail, 400)}" if item.detail else "")
        + (f"  \n  `{one_line(item.action).replace('`', '')}`" if item.action else "")
        for item in items[:SHOWN]
    ]
    return "\n".join(lines + ([f"- and {len(items) - SHOWN:,} more"] if len(items) > SHOWN else []))


def _text(words: str, limit: int = 200) -> str:
    """One line that formats nothing, links nothing and mentions nobody."""
    escaped = _MARKUP.sub(r"\\\g<0>", quiet(one_line(words, limit)))
    return re.sub(r"^(\d*)([#+.)=-])(?=[\s#=-])", r"\1\\\2", escaped)


def figure_in(prose: str, names: Collection[str]) -> str | None:
    """The first word that states a number, in digits of any script or in English. `names` may be used freely."""
    seen = "".join(
        each for each in unicodedata.normalize("NFKD", prose) if unicodedata.category(each) not in ("Cf", "Mn")
    )
    # Normalising turns a Roman numeral into letters, so digits are looked for in the text as it was.
    for word in re.findall(r"\w+(?:[.-]\w+)*", prose):
        if word not in names and any(each.isnumeric() for each in word):
            return str(word)
    found = _NUMBER_WORDS.search(seen.casefold())
    return found[0] if found else None
