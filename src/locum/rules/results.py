"""What a test run reported, and how two runs compare."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from locum.rules.text import count, some

# failed: on an assertion. crashed: on an exception in the project's code. unbuilt: Go could not compile the test.
# error: the test never put its question (an import, fixture or syntax error, or a mistake in the test itself).
Outcome = Literal["passed", "skipped", "failed", "crashed", "unbuilt", "error"]

# Parameters, and words that start with a digit or are hexadecimal: times, counters, addresses and random ids.
_VARIABLE = re.compile(r"\[.*\]|\b(?:[0-9a-f]*\d\w*|[0-9a-f]{4,})\b", re.DOTALL)


class Result(Struct, frozen=True):
    """`file` starts at the top of the repository, and is empty where the runner does not say."""

    name: str
    file: str
    outcome: Outcome
    message: str = ""
    failed_subtests: int = 0

    @property
    def bad(self) -> bool:
        return self.outcome not in ("passed", "skipped")

    @property
    def red(self) -> bool:
        """Whether it failed in a way that can show a bug."""
        return self.bad and self.outcome != "error"

    @property
    def ending(self) -> tuple[Outcome, str]:
        """What must repeat: the outcome and the kind of exception. The rest of a message may hold a time."""
        return self.outcome, self.message.partition(":")[0] if self.outcome == "crashed" else ""


class Report(Struct, frozen=True, kw_only=True):
    """`unfinished` follows the command's name in a sentence, and is empty if the run reported to its end.

    `meddling` is what was seen done to the runner, like "replaces assert.equal". `stale` names files of the project
    that were passed over for a different, installed copy.
    """

    results: tuple[Result, ...] = ()
    unfinished: str = ""
    status: int = 0
    output: str = ""
    seconds: float = 0
    meddling: frozenset[str] = frozenset()
    stale: frozenset[str] = frozenset()

    @property
    def passed(self) -> int:
        return sum(result.outcome == "passed" for result in self.results)

    def describe(self, tests: Sequence[Result]) -> str:
        return "\n".join([*(f"{test.name}: {test.message}" for test in tests[:10]), self.output])

    @property
    def unusable(self) -> str:
        """Why no change can be measured against this run, to follow the command's name; or nothing."""
        bad = sum(result.bad for result in self.results)
        if self.unfinished:
            return self.unfinished
        if bad > self.passed:
            return f"fails {bad} of {count(bad + self.passed, 'test')}"
        return "" if self.passed else "ran no test"


class Comparison(Struct, frozen=True, kw_only=True):
    broken: tuple[Result, ...]
    vanished: tuple[Result, ...]
    skipped: tuple[Result, ...]
    passed: int
    passed_before: int
    fail_on_both: int

    @property
    def objection(self) -> str:
        """What got worse, or nothing."""
        kinds = (
            (self.broken, "newly fails", "newly fail"),
            (self.vanished, "has vanished", "have vanished"),
            (self.skipped, "no longer runs", "no longer run"),
        )
        return "; ".join(
            f"{count(len(found), f'test {one}', f'tests {many}')}: {some([result.name for result in found], 3)}"
            for found, one, many in kinds
            if found
        )

    @property
    def summary(self) -> str:
        before = "as" if self.passed == self.passed_before else f"against {self.passed_before}"
        old = f"; {count(self.fail_on_both, 'fails', 'fail')} on both" if self.fail_on_both else ""
        return f"{self.passed} passed, {before} on the base{old}"


def compare(base: Report, head: Report) -> Comparison:
    broken, vanished, skipped, fail_on_both = [], [], [], 0
    for old, new in paired(base, head):
        if new is None:
            # A file that did not load is reported under a name of its own, which goes once it loads.
            if old and old.outcome not in ("error", "unbuilt"):
                vanished.append(old)
        elif new.bad:
            if old and old.bad and new.failed_subtests <= old.failed_subtests:
                fail_on_both += 1
            else:
                broken.append(new)
        elif new.outcome == "skipped" and old and old.outcome == "passed":
            skipped.append(new)
    return Comparison(
        broken=tuple(broken),
        vanished=tuple(vanished),
        skipped=tuple(skipped),
        passed=head.passed,
        passed_before=base.passed,
        fail_on_both=fail_on_both,
    )


def paired(base: Report, head: Report) -> Iterator[tuple[Result | None, Result | None]]:
    """Each test with its counterpart: by name, or else, for names that vary from run to run, by shape and order."""
    before = {result.name: result for result in base.results}
    after = {result.name for result in head.results}
    leftovers: defaultdict[tuple[str, str], deque[Result]] = defaultdict(deque)
    for result in base.results:
        if result.name not in after:
            leftovers[_shape(result)].append(result)
    for result in head.results:
        if result.name in before:
            yield before[result.name], result
        else:
            alike = leftovers[_shape(result)]
            yield alike.popleft() if alike else None, result
    yield from ((result, None) for rest in leftovers.values() for result in rest)


def counterparts(tests: Sequence[Result], report: Report) -> list[Result | None]:
    """How each of these tests ended in another run."""
    found = {old.name: new for old, new in paired(Report(results=tuple(tests)), report) if old}
    return [found[test.name] for test in tests]


def _shape(result: Result) -> tuple[str, str]:
    return result.file, _VARIABLE.sub("#", result.name.removeprefix(result.file))
