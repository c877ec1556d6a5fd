"""Outgoing text that mentions nobody, links nothing, closes nothing and runs no quick action.

Forges scan titles and commit messages as raw text, so fences and backslashes quiet nothing there. Each sign that could
start a reference gets an invisible character after it instead.
"""

import re
from typing import NewType

from locum.rules.text import inert

Quiet = NewType("Quiet", str)

_BREAK = "\u2060"
_SIGNS = re.compile(
    rf"""(?:
      [@!&$%~^](?=\S)               # people, requests, epics, snippets, milestones, labels, alerts; HTML's entities
    | \#(?=[^\s\#])                 # issues
    | \b(?:G[HL]|www)(?=\\?[-.])    # GH-1, GL-1, and addresses with no scheme
    | :(?=\\?/|\\?["'])             # addresses, and *iteration:"x"
    | \[(?=\\?\[|[\w\\]+:)          # [[wiki]] and [issue:1]
    | \](?=[(\[:])                  # Markdown's links
    | <(?=[^\s=\d])                 # HTML, and links in angle brackets
    | (?<![^\n])[^\S\n]*(?=/)       # quick actions
    | /(?=(?:issues|pulls?|merge_requests|work_items|commits?)\\?/)
    )(?!{_BREAK})""",
    re.VERBOSE | re.IGNORECASE,
)


def quiet(text: str, limit: int | None = None) -> Quiet:
    # GitLab deletes a lone carriage return before it looks for commands; `inert` has replaced it by then.
    text = _SIGNS.sub(rf"\g<0>{_BREAK}", inert(text))
    return Quiet(text if limit is None or len(text) <= limit else text[: limit - 1] + "\u2026")


def plain(text: str) -> str:
    """As it was, for reading what a person copied from one of Locum's notes."""
    return text.replace(_BREAK, "")


def fenced(text: str) -> str:
    """A block that nothing inside it can end."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text.strip()}\n{fence}"
