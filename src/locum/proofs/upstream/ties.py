"""Whether a test belongs to one flaw. Most tests that turn green in a release have nothing to do with it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal

from locum.advisories import Record
from locum.proofs.upstream.values import Red, Test
from locum.rules.python_source import is_named

Tie = Literal["id", "commit", "symbol"]

_IDS = re.compile(r"cve-\d{4}-\d{4,}|ghsa(?:-\w{4}){3}|(?:pysec|go)-\d{4}-\d+")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_COMMON = (
    "test tests case the and for with without when that this from not can are was has have all any use used using "
    "via into its does should will may also before after than then only other some such which who but out new set get "
    "python version issue user attack attacker vulnerability vulnerable allow fix patch impact error exception raise "
    "value data input default valid invalid function method class object string type name file request response"
)


def words(text: str) -> set[str]:
    """Cut short, so that `traversal` meets `traverse`."""
    return {word.lower().removesuffix("s")[:6] for word in _WORDS.findall(text) if len(word) > 2}


def ids_in(text: str) -> set[str]:
    return set(_IDS.findall(text.lower().replace("_", "-")))


@dataclass(frozen=True)
class Lead:
    """Where a fix commit is. One that is not `sure` only has to do with the flaw, and may do other things too."""

    url: str
    commit: str
    sure: bool = True


@dataclass(frozen=True)
class FixCommit:
    """`tests` are those that it changed; `alone` are the ones that nothing else changed between the releases.

    A `broad` commit does more than one fix would. `data` names the test data that it changed.
    """

    id: str
    tests: frozenset[str]
    alone: frozenset[str]
    symbols: frozenset[str]
    data: frozenset[str]
    broad: bool


@dataclass
class Flaw:
    package: str
    ids: tuple[str, ...]
    records: Sequence[Record]
    leads: dict[str, Lead]
    commits: list[FixCommit] = field(default_factory=list)

    def add_leads(self, url: str, commits: Sequence[str]) -> None:
        for commit in commits:
            self.leads.setdefault(commit[:7], Lead(url, commit, sure=False))

    @property
    def sure_commits(self) -> list[FixCommit]:
        return [commit for commit in self.commits if self.leads[commit.id].sure]

    @cached_property
    def text(self) -> str:
        return "\n\n".join(dict.fromkeys(part for one in self.records for part in (one.summary, one.details) if part))

    @cached_property
    def words(self) -> set[str]:
        return words(re.sub(r"https?://\S+", "", self.text)) - words(f"{_COMMON} {self.package}")

    @cached_property
    def _listed(self) -> set[str]:
        return {symbol.rpartition("/")[2] for record in self.records for symbol in record.symbols}

    def lists(self, symbol: str) -> bool:
        """Whether a database's own list of affected symbols holds it."""
        return any(listed.endswith(f".{symbol.rpartition(':')[2]}") for listed in self._listed)

    def names(self, symbol: str) -> bool:
        return self.lists(symbol) or is_named(symbol.rpartition(":")[2], self.text)

    def is_cited_by(self, test: Test) -> bool:
        return not ids_in(" ".join(self.ids)).isdisjoint(ids_in(f"{test.name}\n{test.text}"))

    def suggests(self, test: Test) -> bool:
        """Cheap and generous: whether the test is worth trying before the others."""
        changed = any(test.name in commit.tests for commit in self.commits)
        return changed or self.is_cited_by(test) or (not self.sure_commits and bool(self.words & words(test.function)))


def tie(flaw: Flaw, others: Sequence[Flaw], test: Test, red: Red, *, cited: bool) -> Tie | None:
    """`others` are the flaws that the same move fixes. `cited` says that the move added this flaw's id to the test."""
    if cited:
        return "id"
    said = words(red.case.partition("::")[2].split("::")[-1])
    shared = said & flaw.words
    speaks = bool(shared) and all(len(shared) > len(said & other.words) for other in others)
    if any(other.is_cited_by(test) for other in others):
        return None
    for commit in flaw.commits:
        if test.name in commit.tests and _covers(commit, test, red):
            only_this = commit in flaw.sure_commits and not commit.broad
            only_this &= not any(commit.id in other.leads for other in others)
            # Among the many tests of a rewrite, some share a word with the advisory by chance.
            fits = speaks and (not commit.broad or any(map(flaw.names, red.calls)))
            if fits or (only_this and (test.name in commit.alone or commit.data)):
                return "commit"
    # Where the fix is in view, a test that it did not touch came with some other change.
    if any(commit.tests for commit in flaw.sure_commits):
        return None
    return "symbol" if by_symbol(flaw, others, red, speaks=speaks) else None


def by_symbol(flaw: Flaw, others: Sequence[Flaw], red: Red, *, speaks: bool) -> bool:
    named = [symbol for symbol in red.calls if flaw.names(symbol)]
    own = [symbol for symbol in named if flaw.lists(symbol) and not any(other.names(symbol) for other in others)]
    return bool(named) and (speaks or len(own) == len(red.calls))


def _covers(commit: FixCommit, test: Test, red: Red) -> bool:
    """A test that runs once for each file in a folder is the commit's only for the commit's files."""
    if test.name in commit.alone or not commit.data:
        return True
    text = f"{red.case}\n{test.text}"
    return any(re.search(rf"\b{re.escape(PurePosixPath(path).stem)}\.", text) for path in commit.data)
