"""The order of versions in each ecosystem, and the power that a move between two of them needs."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from locum.rules.dependencies import Move

if TYPE_CHECKING:
    from packaging.version import Version

    from locum.rules.mandate import Power

GO_ITSELF = ("stdlib", "toolchain")

# npm's own limit. Python refuses to read a number of thousands of digits.
_LONGEST = 256
_POWERS: "tuple[Power, ...]" = ("dependency-patch", "dependency-minor", "dependency-major")
# Looser than SemVer, because advisories say "1.2" and Go says "v1.2.0" and "go1.21rc2".
_SEMVER = re.compile(r"(?:v|go)?([0-9]+(?:\.[0-9]+)*)?-?([^+]*)")
_PSEUDO = re.compile(r"[-.]([0-9]{14})-[0-9a-f]{12}(\+incompatible)?$")
_APK = re.compile(r"([0-9.]*)([a-z]?)((?:_[a-z]+[0-9]*)*).*?(?:-r([0-9]+))?$", re.DOTALL)
_APK_SUFFIXES = {"alpha": -4, "beta": -3, "pre": -2, "rc": -1, "cvs": 1, "svn": 2, "git": 3, "hg": 4, "p": 5}


@lru_cache(maxsize=1 << 16)
def order(ecosystem: str, version: str) -> Any:
    """A key that sorts among the keys of the same ecosystem. Any text has one: advisories hold odd versions."""
    return _ORDERS.get(ecosystem.partition(":")[0], _semver)(version[:_LONGEST])


def is_prerelease(ecosystem: str, version: str) -> bool:
    """A Go pseudo-version is one."""
    if ecosystem == "PyPI":
        return _pep440(version).is_prerelease
    return ecosystem in ("npm", "Go") and bool(_semver_parts(version)[1])


def commit_time(version: str) -> datetime | None:
    """When the commit behind a Go pseudo-version was made. None for any other version."""
    match = _PSEUDO.search(version)
    try:
        return datetime.fromisoformat(f"{match[1][:8]}T{match[1][8:]}Z") if match else None
    except ValueError:
        return None


def power_of(move: Move) -> "Power":
    if move.old is None or move.new is None:
        return "dependency-patch"
    if order(move.ecosystem, move.new) < order(move.ecosystem, move.old):
        return "dependency-major"
    (old_major, old_minor), (new_major, new_minor) = (_series(move.ecosystem, v) for v in (move.old, move.new))
    go = move.ecosystem == "Go"
    old_commit, new_commit = (commit_time(move.old), commit_time(move.new)) if go else (None, None)
    if old_major != new_major or (old_commit and new_commit and new_commit < old_commit):
        return "dependency-major"
    # Before 1.0, and between tags, the numbers promise nothing.
    if old_minor != new_minor or not any(old_major) or old_commit or new_commit:
        return "dependency-minor"
    return "dependency-patch"


def largest(moves: Iterable[Move]) -> "Power":
    return max(map(power_of, moves), key=_POWERS.index, default=_POWERS[0])


def _series(ecosystem: str, version: str) -> tuple[tuple[int, int], int]:
    """The epoch with the major number, and the minor number."""
    if ecosystem == "PyPI":
        parsed = _pep440(version)
        return (parsed.epoch, parsed.major), parsed.minor
    epoch, _, rest = version[:_LONGEST].rpartition(":")
    numbers = _semver_parts(rest)[0]
    return (int(epoch) if epoch.isdecimal() else 0, numbers[0]), numbers[1]


def _pep440(version: str) -> "Version":
    from packaging.version import InvalidVersion, Version

    try:
        return Version(version[:_LONGEST])
    except InvalidVersion:
        # From before PEP 440, like "0.3m1": taken as an early build of the release that it starts with.
        return Version(".".join(map(str, _semver_parts(version)[0])) + ".dev0")


def _semver_parts(version: str) -> tuple[tuple[int, ...], str]:
    match = _SEMVER.match(version[:_LONGEST])
    numbers = tuple(map(int, match[1].split("."))) if match and match[1] else ()
    return numbers + (0,) * (3 - len(numbers)), match[2] if match else ""


def _semver(version: str) -> object:
    numbers, early = _semver_parts(version)
    return numbers, not early, tuple((0, int(word)) if word.isdecimal() else (1, word) for word in early.split("."))


def _go(version: str) -> object:
    # Go's own "1.21rc2" is "1.21.0-rc.2" in its advisories.
    return _semver(re.sub(r"^((?:go)?[0-9.]+)(beta|rc)([0-9]+)$", r"\1-\2.\3", version))


def _debian(version: str) -> object:
    epoch, rest = version.split(":", 1) if re.match("[0-9]+:", version) else ("0", version)
    upstream, revision = rest.rsplit("-", 1) if "-" in rest else (rest, "")
    return int(epoch), _dpkg(upstream), _dpkg(revision)


def _dpkg(part: str) -> object:
    """Runs of text and of digits take turns. In text a tilde comes first, then the end, then letters, then the rest."""
    runs = re.findall(r"([^0-9]*)([0-9]*)", part or "0")
    return tuple(
        ((*(-1 if char == "~" else ord(char) + 256 * (not char.isalpha()) for char in text), 0), int(digits or 0))
        for text, digits in runs
    )


def _alpine(version: str) -> object:
    numbers, letter, suffixes, revision = _APK.findall(version)[0]
    ranked = [(_APK_SUFFIXES.get(word, 0), int(n or 0)) for word, n in re.findall(r"_([a-z]+)([0-9]*)", suffixes)]
    return tuple(int(n or 0) for n in numbers.split(".")), letter, (*ranked, (0, 0)), int(revision or 0)


_ORDERS: dict[str, Callable[[str], object]] = {"PyPI": _pep440, "Go": _go, "Debian": _debian, "Alpine": _alpine}
