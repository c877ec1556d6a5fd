"""One move's tests, each run at most once, and what they prove about each flaw."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from locum.proofs.upstream import ties
from locum.proofs.upstream.bench import Pair
from locum.proofs.upstream.repository import Upstream
from locum.proofs.upstream.ties import FixCommit, Flaw, Tie
from locum.proofs.upstream.values import NoProof, Proof, Red, Test
from locum.rules.dependencies import Move
from locum.rules.python_source import Files
from locum.rules.text import count
from locum.system import folders

_T = TypeVar("_T")
_MOST_TESTS = 400
_MOST_NAMED = 20
_BROAD = 40
_HOW = {
    "id": "the test names this flaw",
    "commit": "the test came with a commit that fixes this flaw",
    "symbol": "the test runs changed code that the advisory names",
}


class Trial:
    """`flaws` are all that the move fixes, since a test of one must not be taken for a test of another."""

    def __init__(self, pair: Pair, move: Move, flaws: Sequence[Flaw]) -> None:
        self.pair, self.move, self.flaws = pair, move, flaws
        self.tests = pair.changed_tests(pair.old, pair.new)
        self.trouble = "" if self.tests else f"{move.new} changed no test" if pair.has_tests() else "it has no tests"
        self._before = {test.name: test for test in pair.changed_tests(pair.new, pair.old)}
        self._memo = _memo(pair, move)
        self._reds: dict[str, list[Red]] = {}
        with suppress(FileNotFoundError, ValueError, RecursionError):
            self._reds = msgspec.json.decode(self._memo.read_bytes(), type=dict[str, list[Red]])

    def read_commits(self, flaw: Flaw, upstream: Upstream) -> None:
        for lead in flaw.leads.values():
            if change := upstream.change(lead.url, lead.commit):
                flaw.commits.append(self._fix(lead.commit, *change))

    def _fix(self, commit: str, before: Files, after: Files) -> FixCommit:
        pair = self.pair
        folder = folder_within(after, pair.new)
        before, after = (inside(folder, files) for files in (before, after))
        rest = {path: content for path, content in pair.new.items() if path not in after}
        was = {test.name: test.digest for test in pair.changed_tests(rest | after, rest | before)}
        became = {test.name: test.digest for test in pair.changed_tests(rest | before, rest | after)}
        old = {name: test.digest for name, test in self._before.items()}
        alone = (
            test.name
            for test in self.tests
            if became.get(test.name) == test.digest != was.get(test.name) == old.get(test.name)
        )
        symbols = pair.changed_symbols(before, after)
        holders = {name.partition("::")[0] for name in became} | {symbol.rpartition(":")[0] for symbol in symbols}
        data = (path for path in after if path not in holders and is_test_data(path))
        broad = len(symbols) > _BROAD
        return FixCommit(commit[:7], frozenset(became), frozenset(alone), frozenset(symbols), frozenset(data), broad)

    def run(self, tests: Sequence[Test]) -> None:
        waiting = [test for test in tests if test.name not in self._reds][:_MOST_TESTS]
        if waiting:
            try:
                self._reds |= self.pair.reds(waiting)
            except NoProof as error:
                self.trouble = str(error)
            else:
                folders.replace_file(self._memo, msgspec.json.encode(self._reds))

    def proof(self, flaw: Flaw) -> Proof:
        others = [other for other in self.flaws if other is not flaw]
        reds = [(test, red) for test in self.tests for red in self._reds.get(test.name, ())]
        tied: dict[Tie | None, list[Red]] = {}
        for test, red in reds:
            earlier = self._before.get(test.name)
            cited = flaw.is_cited_by(test) and not (earlier and flaw.is_cited_by(earlier))
            tied.setdefault(ties.tie(flaw, others, test, red, cited=cited), []).append(red)
        for how in ("id", "commit", "symbol"):
            if strong := [red for red in tied.get(how, ()) if not red.weak]:
                reason = f"{self.turned(strong)}, and {_HOW[how]}"
                return Proof(id=flaw.ids[0], proof="advisory", tests=cases(strong), tied_by=how, reason=reason)
        if strong := [red for _, red in reds if not red.weak]:
            own = "its own fails only on a changed interface" if tied.keys() - {None} else "none is tied to this flaw"
            return Proof(id=flaw.ids[0], proof="release", tests=cases(strong), reason=f"{self.turned(strong)}; {own}")
        if reds:
            reason = f"tests fail on {self.move.old} only because the interface changed ({reds[0][1].failure})"
        else:
            changed = count(len(self.tests), "changed test")
            reason = self.trouble or f"of {changed}, none fails on {self.move.old} and passes on {self.move.new}"
        return Proof(id=flaw.ids[0], proof="none", reason=reason)

    def turned(self, reds: Sequence[Red]) -> str:
        return f"{count(len(reds), 'test')} failed on {self.move.old} and passed on {self.move.new}"


def is_test_data(path: str) -> bool:
    in_suite = re.search(r"(?i)(^|[/_-])(unit)?test(s|ing|_?data)?[/_.-]", path) and not path.startswith(".")
    return bool(in_suite) and not path.endswith(("conftest.py", "__init__.py"))


def cases(reds: Sequence[Red]) -> tuple[str, ...]:
    return tuple(red.case[:300] for red in reds[:_MOST_NAMED])


def folder_within(repository: Iterable[str], release: Files) -> str:
    """Where the package lies in a repository that may hold several."""
    found = [
        "".join(f"{part}/" for part in parts[:depth])
        for parts in (path.split("/") for path in repository)
        for depth in range(len(parts))
        if "/".join(parts[depth:]) in release and (depth == 0 or depth < len(parts) - 1 or parts[-1].endswith(".go"))
    ]
    return max(sorted(set(found)), key=found.count, default="")


def inside(folder: str, files: Mapping[str, _T]) -> dict[str, _T]:
    return {path.removeprefix(folder): content for path, content in files.items() if path.startswith(folder)}


def _memo(pair: Pair, move: Move) -> Path:
    """Named after all that the results rest on, the code that makes them included."""
    digest = hashlib.sha256(str(move).encode())
    for maker in ("environment", "go", "loading", "python", "selection", "watcher"):
        digest.update(Path(__file__).with_name(f"{maker}.py").read_bytes())
    for files in (pair.old, pair.new):
        for path in sorted(files):
            digest.update(b"%a %d " % (path, len(files[path])) + files[path])
    return folders.cache("proofs") / digest.hexdigest()
