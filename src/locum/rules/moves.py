"""What differs between two states of a lock file."""

from collections.abc import Iterable, Sequence

from locum.rules.dependencies import Finding, Lock, Move, Package
from locum.rules.versions import order


def moves_between(before: Lock, after: Lock) -> list[Move]:
    """A lock can hold several versions of one package, so a move is a version giving way to another."""
    was, now = _by_name(before), _by_name(after)
    moves = []
    for key in sorted(was.keys() | now.keys()):
        pairs = _pairs(was.get(key, []), now.get(key, []))
        moves += [Move(*key, old, new) for old, new in pairs]
    return moves


def _by_name(lock: Lock) -> dict[tuple[str, str], list[Package]]:
    found: dict[tuple[str, str], list[Package]] = {}
    for package in lock.packages:
        found.setdefault((package.ecosystem, package.name), []).append(package)
    return found


def _pairs(was: list[Package], now: list[Package]) -> list[tuple[str | None, str | None]]:
    old, new = ({package.version for package in side} for side in (was, now))
    if len(old) <= 1 and len(new) <= 1:
        return [] if old == new else [(min(old, default=None), min(new, default=None))]
    ecosystem = (was or now)[0].ecosystem

    def ranked(versions: Iterable[str]) -> list[str]:
        return sorted(versions, key=lambda version: order(ecosystem, version))

    def nearest(version: str, others: Iterable[str]) -> str:
        """The first above it, else the last below."""
        choices = ranked(others)
        return next((one for one in choices if order(ecosystem, one) > order(ecosystem, version)), choices[-1])

    def successor(left: str, used: set[str], uses: set[str]) -> str | None:
        """With nothing new in use and nothing above it, one of the dependent's own copies has merely gone."""
        heirs = uses - used or {one for one in uses if order(ecosystem, one) > order(ecosystem, left)}
        return nearest(left, heirs) if heirs else None

    # Follow each dependent: the project can go from 1.0 to 2.0 while something else keeps both in the lock.
    pairs: list[tuple[str | None, str | None]] = []
    for user in sorted({user for package in was for user in _users(package)}):
        used, uses = ({package.version for package in side if user in _users(package)} for side in (was, now))
        pairs += [(left, heir) for left in ranked(used - uses) if (heir := successor(left, used, uses))]
        if used and used <= uses:
            pairs += [(nearest(came, used), came) for came in ranked(uses - used) if ecosystem != "npm"]
    for left in ranked(old - new - {left for left, _ in pairs}):
        came = new - old - {came for _, came in pairs}
        pairs.append((left, nearest(left, filter(None, came)) if came else None))
    pairs += [(None, came) for came in ranked(new - old) if all(came != to for _, to in pairs)]
    return list(dict.fromkeys(pairs))


def _users(package: Package) -> set[str]:
    """The empty name is the project itself, or an unknown dependent."""
    return {*package.parents, *([""] if package.direct or not package.parents else [])}


def is_among(finding: Finding, others: Iterable[Finding]) -> bool:
    """Whether the same flaw in the same package is there, at whatever version."""
    return any(
        (other.ecosystem, other.package) == (finding.ecosystem, finding.package)
        and not set(other.ids).isdisjoint(finding.ids)
        for other in others
    )


def persists(finding: Finding, after: Sequence[Finding], moves: Iterable[Move]) -> bool:
    """Whether the flaw is still in that version or in what replaced it. Other locked versions have their own."""
    heirs = {move.new for move in moves if (move.package, move.old) == (finding.package, finding.version)}
    return is_among(finding, (other for other in after if other.version in {finding.version, *heirs}))
