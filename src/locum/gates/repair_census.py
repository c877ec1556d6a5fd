"""That a repair loses no test. The base may not run at all, so its tests are also counted from their source."""

import re
from collections import Counter
from collections.abc import Iterator

from locum.proofs.edits import Edit
from locum.proofs.roles import Roles
from locum.rules import layout
from locum.rules.results import Report, compare
from locum.rules.text import count, some
from locum.system.workshop import Workshop

_TEST = re.compile(
    r"""^[ \t]*(?:(?:async )?def (test\w*)\(|func (Test(?!Main\()\w*)\(|(?:it|test)\(\s*(["'])([^"'\\\n%$]+)\3)""",
    re.MULTILINE,
)
_ASSERTION = re.compile(
    r"\b(?:assert\w*|fail(?:If|Unless)\w*|expect|should|raises|require\.\w+|t\.(?:Error|Fatal)f?)\b"
)
# Tests that come from data have no names in the source, so what makes them must stay.
_MAKES_TESTS = re.compile(
    r"\b(?:pytest_(?:py)?collect_\w+|pytest_generate_tests|load_tests|parametrize|subTest|each)\b"
)
_SKIP = re.compile(
    r"\b(?:skip(?:[Ii]f|Unless|Test)?|SkipTest|importorskip|xfail|expectedFailure|Skip(?:f|Now)?|xit|xdescribe|xtest)\b"
    r"|\.(?:only|todo|failing|fails)\b|__test__|//go:build|// \+build"
)


def weakened(change: Roles) -> Iterator[str]:
    """What the diff alone shows. A test may move to another file."""
    files = [*change.tests, *change.harness]
    had = Counter(name for edit in files for name in _names(edit.old_code))
    has = Counter(name for edit in files for name in _names(edit.new_code))
    if gone := list(had - has):
        yield f"it removes {count(len(gone), 'test')}: {some(gone, 3)}"
    if (fewer := sum(_grown(_ASSERTION, edit) for edit in files if edit.language)) < 0:
        yield f"it removes {count(-fewer, 'assertion')}"
    if sum(_grown(_MAKES_TESTS, edit) for edit in files if edit.language) < 0:
        yield "it removes code that makes tests from data"
    moved = {edit.change.new_blob for edit in files}
    data = [edit for edit in change.tests if edit.change.deleted and not edit.language]
    yield from (f"it deletes {edit.path}" for edit in data if edit.change.old_blob not in moved)
    yield from (f"{edit.path} skips more than it did" for edit in files if _grown(_SKIP, edit) > 0)


def lost(shop: Workshop, base: str, before: Report, after: Report, change: Roles) -> Iterator[str]:
    """What the runs show. `after` has no failing test."""
    if objection := compare(before, after).objection:
        yield objection
    ended = {result.name: result.outcome for result in after.results}
    edited = {edit.path for edit in change.tests}
    for result in before.results:
        if result.bad and ended.get(result.name) == "skipped":
            yield f"{result.name} failed, and is now skipped"
        elif result.outcome == "failed" and result.file in edited:
            yield f"{result.name} failed on an assertion, and the change edits its file"
    complete = before.results and not before.unfinished
    if not (complete and all(result.outcome not in ("error", "unbuilt") for result in before.results)):
        yield from _unheard(shop, base, after, change)
    # A project may always have patched its runner. Where the base never ran, only the diff can tell what is new.
    sources = [edit.path for edit in change.source]
    acts = (act for act in sorted(after.meddling - before.meddling) if any(path in act for path in sources))
    yield from (f"while the tests run, the change {act}" for act in acts)


def _unheard(shop: Workshop, base: str, after: Report, change: Roles) -> Iterator[str]:
    """A change to how tests are found, or to a test file, answers for the tests in its reach."""
    blobs = shop.git.files(base)
    reach = blobs.keys() if change.harness else blobs.keys() & {edit.path for edit in change.tests}
    paths = sorted(path for path in reach if layout.serves_tests(shop.project, path) and _is_code(path))
    heard = "\n".join(result.name for result in after.results)
    for path, content in zip(paths, shop.git.read_many([blobs[path] for path in paths]), strict=True):
        if silent := [name for name in _names((content or b"").decode(errors="replace")) if name not in heard]:
            yield f"{some(silent, 2)} in {path} did not run"


def _is_code(path: str) -> bool:
    return layout.named_as_test(path) or bool(re.search(r"\.[cm]?[jt]sx?$", path))


def _names(code: str) -> list[str]:
    return [found[1] or found[2] or found[4] for found in _TEST.finditer(code)]


def _grown(pattern: re.Pattern[str], edit: Edit) -> int:
    return len(pattern.findall(edit.new_code)) - len(pattern.findall(edit.old_code))
