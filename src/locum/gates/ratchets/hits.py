"""What a scanner finds, and which of it is new."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import PurePosixPath

from msgspec import Struct

from locum.rules.changes import Check
from locum.rules.mandate import Mandate
from locum.rules.scope import matches
from locum.rules.text import count, one_line, some

_SHOWN = 50


class Hit(Struct, frozen=True):
    """`code` tells one hit from another. It is never shown, because any line may hold a secret."""

    rule: str
    path: str
    line: int
    code: str
    high: bool = True

    def __str__(self) -> str:
        return one_line(f"{self.rule} at {self.path}" + (f":{self.line}" if self.line else ""))


class Unfinished(Exception):
    """A scanner gave no result that can be trusted."""

    def check(self, name: str) -> Check:
        return Check(name, False, f"the scan did not finish: {self}")


def tests_among(paths: Iterable[str], mandate: Mandate) -> set[str]:
    return {
        str(path)
        for path in map(PurePosixPath, paths)
        for part in mandate.parts.values()
        if path.is_relative_to(part.path) and matches(part.tests, str(path.relative_to(part.path)))
    }


def new_hits(before: Sequence[Hit], after: Sequence[Hit]) -> list[Hit]:
    """Each old hit excuses one: first in its own file, then wherever its code has moved to."""
    after, before = _pair_off(after, before, lambda hit: (hit.rule, hit.code, hit.high, hit.path))
    return _pair_off(after, before, lambda hit: (hit.rule, hit.code, hit.high))[0]


def verdict(name: str, new: Sequence[Hit], noun: str, scope: str) -> Check:
    high = [str(hit) for hit in new if hit.high]
    detail = "\n".join([*high, *(f"{hit} (does not block)" for hit in new if not hit.high)][:_SHOWN])
    if high:
        return Check(name, False, f"{count(len(high), f'new {noun}')}: {some(high, 3)}", detail=detail)
    return Check(name, True, f"no new {noun} in {scope}", detail=detail)


def _pair_off(left: Sequence[Hit], right: Sequence[Hit], key: Callable[[Hit], Hashable]) -> tuple[list[Hit], list[Hit]]:
    def beyond(hits: Sequence[Hit], others: Sequence[Hit]) -> list[Hit]:
        spare, rest = Counter(map(key, others)), []
        for hit in hits:
            spare[key(hit)] -= 1
            if spare[key(hit)] < 0:
                rest.append(hit)
        return rest

    return beyond(left, right), beyond(right, left)
