"""A project's own files, and the three things that can be said of a flaw in it."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Sequence

from msgspec.structs import replace

from locum.ecosystems import locks
from locum.rules.dependencies import Finding, Lock
from locum.rules.text import one_line

_NOT_PRODUCTION = re.compile(
    r"(^|/)(node_modules|site-packages|\.?venv|\.git\w*|\.devcontainer|\.circleci|__tests__|__mocks__|cypress|e2e)/"
    r"|(^|/)(tests|tests[_-]\w+|testdata)/|^(docs?|examples?|benchmarks?|spec|test|testing)/"
    r"|(^|/)(test_[^/]*\.py|[^/]*_test\.(py|go)|tests\.py|conftest\.py|noxfile\.py|[^/]*\.(test|spec)\.[cm]?[jt]sx?)$"
)
_DOCKERFILE = re.compile(r"(?!.*\b(dev|development|test|ci)\b).*(Docker|Container)file[^/]*$", re.IGNORECASE)


class Project:
    def __init__(self, paths: Collection[str], read_many: Callable[[Sequence[str]], list[bytes | None]]) -> None:
        self.paths = paths
        self._read_many = read_many
        self._locks: dict[tuple[str, frozenset[str]], Lock] = {}

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted = list(paths)
        return {path: got for path, got in zip(wanted, self._read_many(wanted), strict=True) if got is not None}

    def texts(self, paths: Iterable[str]) -> dict[str, str]:
        return {path: content.decode("utf-8-sig", "replace") for path, content in self.read(paths).items()}

    def lock(self, path: str, groups: Collection[str] = ()) -> Lock:
        key = path, frozenset(groups)
        if key not in self._locks:
            self._locks[key] = locks.read(path, lambda name: self._read_many([name])[0], groups)
        return self._locks[key]

    def folder_of(self, lock: str) -> str:
        """Where the code is that a lock serves, with a slash at the end: its folder, or the nearest above with code."""
        folder = posixpath.dirname(lock)
        if lock.endswith(".txt"):
            while folder and not any(path.startswith(f"{folder}/") and path.endswith(".py") for path in self.paths):
                folder = posixpath.dirname(folder)
        return f"{folder}/" if folder else ""

    def production(self, folder: str, endings: tuple[str, ...] = ("",)) -> list[str]:
        """The files in a folder, but for tests, documents and what is installed there."""
        inside = (path for path in self.paths if path.startswith(folder) and path.endswith(endings))
        return [path for path in inside if not _NOT_PRODUCTION.search(path.removeprefix(folder))]

    def launchers(self) -> dict[str, str]:
        """What builds and starts production: Dockerfiles, Procfiles, and the scripts and settings that they name."""
        paths = self.production("")
        found = self.texts(path for path in paths if _DOCKERFILE.match(path) or path.endswith("Procfile"))
        named = set(re.findall(r"[\w.-]+\.(?:sh|ini|conf)\b", "\n".join(found.values())))
        found |= self.texts(path for path in paths if posixpath.basename(path) in named)
        return {path: re.sub(r"(?m)^\s*#.*\n|\\\s*\n", " ", text) for path, text in found.items()}


def cleared(finding: Finding, reason: str, assumptions: Iterable[str]) -> Finding:
    return replace(
        finding, reach="cleared", reach_reason=reason, reach_evidence=(*(f"assumes {a}" for a in assumptions),)
    )


def reached(finding: Finding, reason: str, path: Iterable[str]) -> Finding:
    return replace(finding, reach="reached", reach_reason=reason, reach_evidence=(*map(one_line, path),))


def undecided(finding: Finding, reason: str) -> Finding:
    return replace(finding, reach="unknown", reach_reason=one_line(reason, 300), reach_evidence=())
