"""Naming other people in a commit, and keeping their words from speaking for Locum."""

import re

from locum.rules.commits import LOCUM, Identity
from locum.rules.community import Origin
from locum.rules.quiet import quiet
from locum.rules.text import one_line

_ADDRESS = re.compile(r"\w[\w.+'\[\]-]{0,99}@[\w.-]{0,99}\w")
_CO_AUTHOR = re.compile(r"^Co-authored-by:(.*)$", re.MULTILINE | re.IGNORECASE)
# What Locum, git or a forge acts on in a commit message, beyond the references that `quiet` deals with.
_BELIEVED = re.compile(
    r"\b(?:Locum|Co|skip)(?=-[\w-]+\s*:)|This(?= reverts commit)|\[(?=(?:skip|no|ci|actions)\b)|\*\*(?=\*NO_CI)",
    re.IGNORECASE,
)


def disarmed(text: str) -> str:
    """It reads the same, but holds no trailer, revert or order to skip CI that anything would act on."""
    return _BELIEVED.sub("\\g<0>\u2060", text)


def presentable(who: Identity) -> Identity:
    """A commit can claim anybody. This is the claim in a form that git keeps as it is, and that is never Locum."""
    usable = _ADDRESS.fullmatch(who.address) and who.address.casefold() != LOCUM.address
    name = one_line(re.sub("[<>]", "", who.name), 100).strip(" .,:;\"'\\")
    return Identity(name or "Unknown", who.address if usable else "unknown@unknown.invalid")


def signature(who: Identity) -> str:
    return f"{quiet(disarmed(who.name))} <{who.address}>"


def trailers(origin: Origin | None, author: Identity | None) -> list[str]:
    if origin and not origin.authors:
        return [f"Reported-by: {quiet(disarmed(origin.by))}"]
    return [f"Co-authored-by: {signature(who)}" for who in (origin.authors if origin else ()) if who != author]


def co_authors(message: str) -> list[str]:
    return [named.strip() for named in _CO_AUTHOR.findall(message)]
