"""Which packages a repository holds, and which flaws its last round knew in each."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime

from msgspec import Struct

from locum.ecosystems.locks import is_lock
from locum.exposure.scan import Scan, is_scanned, with_includes
from locum.exposure.trees import Commit
from locum.rounds.journal import Journal
from locum.rules.dependencies import WHOLE_FILE, Finding


class Flaw(Struct, frozen=True, array_like=True):
    """As much of a finding as changes what a round does. It says nothing of reach."""

    ids: tuple[str, ...]
    fixed: str | None
    exploited: bool

    @classmethod
    def of(cls, finding: Finding) -> "Flaw":
        return cls(finding.ids, finding.fixed, bool(finding.kev))


class Stock(Struct, frozen=True, array_like=True):
    """One version in one lock. `ecosystem` is empty for what no advisory can be matched against, like a git pin."""

    ecosystem: str
    package: str
    version: str
    lock: str
    ships: bool
    flaws: tuple[Flaw, ...] = ()


class Inventory(Struct, frozen=True, kw_only=True):
    """`live` is None unless Locum has released a commit. `unread` are lock files whose packages are unknown."""

    at: datetime
    branch: tuple[Stock, ...]
    live: tuple[Stock, ...] | None = None
    unread: tuple[str, ...] = ()


def take(journal: Journal, scan_of: Callable[[str], Scan]) -> Inventory:
    state = journal.state
    commits = dict.fromkeys(filter(None, (state.head, state.live)))
    stock = {commit: _stock(journal, commit, scan_of(commit)) for commit in commits}
    unread = {one.file for commit in commits for one in scan_of(commit).unchecked if one.package == WHOLE_FILE}
    return Inventory(
        at=journal.now,
        branch=stock[state.head],
        live=stock.get(state.live),
        # Test fixtures are passed over on purpose.
        unread=tuple(sorted(path for path in unread if is_scanned(path) or not is_lock(path))),
    )


def _stock(journal: Journal, commit: str, scan: Scan) -> tuple[Stock, ...]:
    found: dict[tuple[str, str, str, str], list[Finding]] = defaultdict(list)
    for finding in (*scan.findings, *(one.finding for one in scan.suppressed)):
        found[finding.ecosystem, finding.package, finding.version, finding.file].append(finding)
    ships: dict[tuple[str, str, str, str], bool] = defaultdict(bool)
    tree = Commit(journal.site.git, commit)
    for lock in with_includes(tree, list(scan.locks), journal.state.mandate.deployment.groups):
        for package in lock.packages:
            ships[package.ecosystem, package.name, package.version, lock.path] |= package.ships
        for one in lock.unchecked:
            if one.package != WHOLE_FILE:
                ships["", one.package, one.version, lock.path] |= lock.ships
    return tuple(
        Stock(*key, _ships(by_lock, found[key]), tuple(map(Flaw.of, found[key]))) for key, by_lock in ships.items()
    )


def _ships(by_lock: bool, findings: Iterable[Finding]) -> bool:
    """A scan also looks at whether the project's own code uses a development package."""
    return by_lock or any(finding.ships for finding in findings)
