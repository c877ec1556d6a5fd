"""Key 1: what code alone can tell about a change."""

import hashlib
import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from locum.advisories import Advisories
from locum.gates import credit, dependencies, govulncheck, ratchets, repair, repair_downloads, repair_pipelines
from locum.gates.suite import Suites
from locum.proofs import is_test
from locum.rules import scope
from locum.rules.changes import Check, FileChange, all_passed
from locum.rules.community import Origin
from locum.rules.dependencies import Finding, Move
from locum.rules.mandate import Mandate, Power
from locum.rules.text import count
from locum.system import clock
from locum.system.git import Git

MAX_FILES = 10_000
MAX_BYTES = 256 << 20

# Beside the powers: an upgrade with code adapted to it, the undoing of Locum's own failed change, a version bump,
# and a contribution that claims to fix what its own test shows.
Claim = Power | Literal["upgrade", "adapted-upgrade", "undo", "release", "contributed-fix"]
# Their authors may touch manifests and build scripts, which a bug fix may not.
WIDE_CLAIMS: dict[Claim, Power] = {
    "contribution": "contribution",
    "contributed-fix": "contribution",
    "build-repair": "build-repair",
}


class Inspection(Struct, frozen=True):
    powers: tuple[Power, ...]
    moves: tuple[Move, ...]
    fingerprint: str
    touches_code: bool
    checks: tuple[Check, ...]


def inspect(
    git: Git,
    mandate: Mandate,
    advisories: Advisories,
    base: str,
    head: str,
    claim: Claim,
    fixes: Sequence[Finding] = (),
    origin: Origin | None = None,
) -> Inspection:
    """Reads the diff and runs no project code, so the stage that holds the ledger key can do it again."""
    changes = git.diff(base, head)
    if excess := _excess(git, changes):
        return Inspection((), (), "", True, (Check("scope", False, excess, "size"),))
    paths = [change.path for change in changes]
    checks = scope.objections(mandate, changes, "build-repair" if claim == "build-repair" else None)
    if claim == "build-repair":
        checks += repair_pipelines.objections(git, changes)
    if not checks:
        reason = f"it changes {count(len(paths), 'file')}, none forbidden" if paths else "it changes nothing"
        checks.append(Check("scope", bool(paths), reason))
    if claim == "undo":
        # It brings back flaws that were there before, and must.
        return Inspection((), (), _fingerprint(git, base, head), False, tuple(checks))
    judged = dependencies.judge(git, mandate, advisories, base, head, fixes)
    touches_code = not (judged.power and set(paths) <= set(judged.files))
    powers, fits = _powers(paths, judged, claim)
    if fits:
        checks.append(scope.granted(mandate, powers))
    else:
        checks.append(
            Check("power", False, f"the diff needs {' and '.join(powers) or 'no power'}, not {claim}", "powers")
        )
    if claim in WIDE_CLAIMS:
        checks.append(repair_downloads.check(git, changes))
    if origin and origin.authors:
        checks.append(credit.check(git, head, origin))
    moves = tuple(judged.moves)
    fingerprint = _fingerprint(git, base, head) if touches_code else _digest(repr((sorted(map(str, moves)), paths)))
    return Inspection(powers, moves, fingerprint, touches_code, (*checks, *judged.checks))


def _excess(git: Git, changes: Sequence[FileChange]) -> str | None:
    if len(changes) > MAX_FILES:
        return f"it changes {len(changes)} files, and the limit is {MAX_FILES}"
    size = sum(git.sizes(blob for change in changes for blob in (change.old_blob, change.new_blob)))
    return f"its files hold {size >> 20} MiB, and the limit is {MAX_BYTES >> 20}" if size > MAX_BYTES else None


def _powers(paths: Sequence[str], judged: dependencies.Judgement, claim: Claim) -> tuple[tuple[Power, ...], bool]:
    moved = (judged.power,) if judged.power else ()
    if claim == "release" or claim == "undo":
        return moved, not moved
    if claim == "adapted-upgrade":
        return moved, bool(moved)
    if claim == "contribution" or claim == "contributed-fix" or claim == "build-repair":
        return (*moved, WIDE_CLAIMS[claim]), True
    widest: Power = "dependency-major" if claim == "upgrade" else claim
    powers = scope.powers_needed(paths, judged.files, judged.power, widest)
    return powers, scope.within_claim(powers, widest)


def _fingerprint(git: Git, base: str, head: str) -> str:
    """Of the diff without its line numbers and blob ids, which any unrelated edit would change."""
    return _digest(re.sub(r"^(index |@@ ).*$", "", git.patch(base, head), flags=re.MULTILINE))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def exercise(
    suites: Suites, advisories: Advisories, base: str, head: str, claim: Claim, *, touches_code: bool
) -> list[Check]:
    """Runs the project's code, in the sandbox. For an undo, `base` is the commit before the change taken back."""
    if claim == "undo":
        return suites.check(base, head)
    checks = ratchets.check(suites.shop, base, head)
    if touches_code and all(check.passed for check in checks):
        # A pure upgrade is rescanned instead: it adds no flaw, so none can be newly called.
        checks += govulncheck.check(suites.shop, advisories, base, head)
    if not all(check.passed for check in checks):
        return checks
    if claim == "revert":
        return checks + suites.check(_without_reverted_tests(suites, base, head), head)
    if claim == "build-repair":
        return checks + repair.check(suites, base, head)
    tested = _tested(suites, base, head, claim, touches_code=touches_code)
    # The cure for a dead build is often among the contributions that nobody merged.
    if claim in WIDE_CLAIMS and any(check.provisional for check in tested):
        tested = cured if all_passed(cured := repair.check(suites, base, head)) else tested
    return checks + tested


def _tested(suites: Suites, base: str, head: str, claim: Claim, *, touches_code: bool) -> list[Check]:
    if touches_code and claim not in ("release", "docs"):
        from locum.gates import fix

        return fix.check(suites, base, head, proof=claim in ("bug-fix", "contributed-fix"))
    return suites.check(base, head)


def _without_reverted_tests(suites: Suites, base: str, head: str) -> str:
    """The tests that a commit brought go with it, so they are not missed when it is reverted."""
    git, parts = suites.shop.git, suites.shop.mandate.parts.values()
    tests: list[FileChange] = [
        change for change in git.diff(base, head) if any(is_test(part, change.path) for part in parts)
    ]
    return git.commit(git.graft(base, tests), base, "Base, less the reverted tests", clock.now()) if tests else base
