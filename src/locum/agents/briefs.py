"""The words that an agent is given. Whatever Locum did not write goes in as fenced data."""

import hashlib
import re
import unicodedata
from importlib import resources

from locum.rules.changes import Lead
from locum.rules.mandate import Mandate
from locum.rules.usage import Role

_UNUSUAL = re.compile(r"[^\t\n -~]")
_UNSEEN = ("Cc", "Cf", "Cn", "Co", "Cs", "Zl", "Zp")
# Letters and marks by category, but drawn as nothing: fillers, the grapheme joiner and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def instructions(role: Role, answering: str) -> str:
    return prompts("common", role, answering)


def prompts(*names: str) -> str:
    folder = resources.files("locum.agents") / "prompts"
    return "\n".join((folder / f"{name}.md").read_text(encoding="utf-8") for name in names)


def fenced(label: str, text: str) -> str:
    """The fence is marked with the text's own hash, which the text cannot hold, so it cannot close the fence."""
    shown = _UNUSUAL.sub(_visible, text.removeprefix("\ufeff").replace("\r\n", "\n")).strip("\n")
    mark = hashlib.sha256(shown.encode()).hexdigest()[:16]
    return f"<data {mark}: {label}>\n{shown}\n</data {mark}>"


def _visible(match: re.Match[str]) -> str:
    character = match[0]
    hidden = unicodedata.category(character) in _UNSEEN or _BLANK.match(character)
    return f"<U+{ord(character):04X}>" if hidden else character


def report(lead: Lead) -> str:
    flaws = (f"{', '.join(one.ids)} in {one.package} {one.version}, fixed in {one.fixed}" for one in lead.flaws)
    return fenced("the report", "\n".join([lead.title, "", lead.body, *flaws]))


def project(mandate: Mandate) -> str:
    lines = ["# This project"]
    lines += [
        f"- In `{part.path}`, `{part.test}` runs the tests. Test files: {', '.join(part.tests)}"
        for part in mandate.parts.values()
        if part.test
    ]
    lines += [f"- Off limits (never.{name}): {', '.join(patterns)}" for name, patterns in mandate.never.items()]
    lines.append("- Always off limits: MANDATE.md, CI configuration, and agents' scripts and instructions")
    return "\n".join(lines)
