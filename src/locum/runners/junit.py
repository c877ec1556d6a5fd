"""Reads JUnit XML: the file at $LOCUM_JUNIT, and those that a command left in the checkout."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import count
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from locum.rules.errors import BadInput
from locum.runners.entries import Entry, Session
from locum.system.checkout import TREE, Checkout

_EXCEPTION = re.compile(r"\b\w*(Error|Exception|Failure)\b")
_NEVER_ASKED = re.compile(
    r"\b(Import|ModuleNotFound|Load|NoClassDefFound)Error\b|Cannot find (module|package)"
    r'|collection failure|failed on (setup|teardown)|"(before|after) (each|all)" hook'
)


def read(checkout: Checkout, folder: str, known: Sequence[Session]) -> list[Session]:
    """`known` are the sessions that reported natively. A JUnit report of the same tests is left out."""
    seen = _letters("".join(entry.name for session in known for entry in session.tests))
    sessions = []
    for content in _documents(checkout):
        try:
            root = ElementTree.fromstring(content)
        except (ElementTree.ParseError, DefusedXmlException, LookupError) as error:
            if known:
                continue
            raise BadInput(f"JUnit XML: {error}") from error
        names = [_letters(case.get("name", "")) for case in root.iter("testcase")][:20]
        if not known or 2 * sum(name in seen for name in names) < len(names):
            sessions.append(Session(tests=tuple(_entries(root, folder, "")), early=""))
    return sessions


def _documents(checkout: Checkout) -> Iterator[bytes]:
    if named := checkout.read_output("junit.xml"):
        yield named
        return
    for number in count(1):
        if not (left := checkout.read_output(f"junit-{number}.xml")):
            return
        yield left


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)


def _entries(element: Element, folder: str, file: str) -> Iterator[Entry]:
    if named := element.get("file"):
        file = posixpath.relpath(posixpath.join(TREE, folder, named), TREE)
    if element.tag == "testcase":
        yield _entry(element, file)
    else:
        yield from (entry for child in element for entry in _entries(child, folder, file))


def _entry(case: Element, file: str) -> Entry:
    name = "::".join(filter(None, (file, case.get("classname"), case.get("name"))))
    trouble = next((child for child in case if child.tag in ("failure", "error")), None)
    if trouble is None:
        ran = case.find("skipped") is None and case.get("status") not in ("notrun", "skipped", "disabled")
        return Entry(name, file, "passed" if ran else "skipped")
    said = "\n".join(filter(None, (trouble.get("type"), trouble.get("message"), trouble.text)))[:8000]
    kind = _EXCEPTION.search(said)
    message = said[kind.start() :] if kind else said
    if _NEVER_ASKED.search(f"{name}\n{said}"):
        return Entry(name, file, "error", message)
    # JUnit has no tag that tells an assertion from a crash, so the exception's name must.
    asserted = re.search("Assert|Expect|Failure", kind[0]) if kind else trouble.tag == "failure"
    return Entry(name, file, "failed" if asserted or "expect(" in said[:200] else "raised", message, said)
