"""An agent holds the steward's notes against what code has found."""

import re
from collections.abc import Sequence

from msgspec import Struct

from locum import agents
from locum.agents import briefs
from locum.rules.community import Trial
from locum.rules.text import inert
from locum.rules.usage import Meter
from locum.system.checkout import checked_out
from locum.system.workshop import Workshop

_CODE = re.compile(r"^ {0,3}(`{3,}|~{3,})[ \t]*toml[ \t]*$.*?^ {0,3}\1", re.MULTILINE | re.DOTALL | re.IGNORECASE)
_NAMED = re.compile(r"^\W*line (\d{1,6})\b", re.MULTILINE | re.IGNORECASE)


class Opinion(Struct, frozen=True):
    """`doubted` holds only lines of the notes, which are public. `said` may bear on security, so is never recorded."""

    agrees: bool
    doubted: tuple[str, ...]
    said: str


def check_notes(
    shop: Workshop, meter: Meter, mandate_text: str, commit: str, parts: Sequence[Trial], facts: Sequence[str]
) -> Opinion | None:
    """None where there is no agent, or the mandate has no prose."""
    lines = [line.strip() for line in _CODE.sub("", mandate_text).splitlines() if line.strip()]
    notes = dict(enumerate((line for line in lines if not line.startswith("#")), 1))
    if not (notes and shop.mandate.agents.author):
        return None
    trials = (f"[{part.part}] {part.outcome}: {part.reason}\n{part.output}".strip() for part in parts)
    brief = [
        briefs.project(shop.mandate),
        briefs.fenced("the facts", "\n\n".join([*trials, *facts])),
        briefs.fenced("the steward's notes", "\n".join(f"{number}: {line}" for number, line in notes.items())),
    ]
    with checked_out(shop.git, commit) as checkout:
        answer = agents.ask(shop, shop.mandate.agents.author, "autopsy", "\n\n".join(brief), checkout, meter)
    named = () if answer.ok else sorted({int(number) for number in _NAMED.findall(answer.reason)})
    return Opinion(answer.ok, tuple(notes[number] for number in named if number in notes), inert(answer.reason))
