"""What Locum needs of a package manager."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from locum.rules.dependencies import Move
from locum.rules.errors import Refusal
from locum.rules.text import one_line

if TYPE_CHECKING:
    from locum.ecosystems.tools.bench import Bench
    from locum.ecosystems.tools.files import Folder

# Each starts so that it cannot be taken for an option, and holds nothing that could make it a path or an address.
_WORD = r"[A-Za-z0-9_][\w.~-]*"
_NAMES = {"PyPI": r"[a-z0-9][a-z0-9-]*", "npm": rf"(@{_WORD}/)?{_WORD}", "Go": rf"{_WORD}(/{_WORD})*"}
_VERSION = r"[0-9][0-9A-Za-z.+!-]*"
_PIN = re.compile(rf"(\S+) (?:({_VERSION}) )?-> ({_VERSION})(?: ; ([\w'.*<>=!~() -]+))?", re.ASCII)


class Pin(Struct, frozen=True):
    """Lock `package` at `new` in place of `old`. `where` is the marker of one fork of the resolution.

    While Locum is still searching, a pin with no `new` asks for any version from `old` up.
    """

    package: str
    old: str | None
    new: str | None
    where: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.package, self.old, "->", self.new, self.where and f"; {self.where}")))

    @classmethod
    def parse(cls, text: str, ecosystem: str) -> "Pin":
        match = _PIN.fullmatch(text)
        if not match or not re.fullmatch(_NAMES[ecosystem], match[1], re.ASCII):
            raise Refusal("recipe", f"{one_line(text, 80)!r} is not a package and a version")
        return cls(match[1], match[2], match[3], match[4] or "")


class Blocked(Exception):
    """No lock satisfies the pins. The text says why."""


class Tool(ABC):
    """Files are named from the lock's folder, and their text has plain line ends."""

    name: str
    ecosystem: str
    asks_version: Sequence[str]
    # What the toolbox installs where the sandbox has no suitable program.
    packages: Sequence[str] = ()
    env: Mapping[str, str] = {}

    @abstractmethod
    def relock(self, bench: "Bench", pins: Sequence[Pin]) -> dict[str, str]:
        """The lock and manifests with these pins in force, and as little else changed as the tool allows.

        An exact pin in a manifest moves along. Raises Blocked.
        """

    @abstractmethod
    def manifests(self, folder: "Folder") -> list[str]:
        """The files beside the lock that an upgrade may change."""

    @abstractmethod
    def residue(self, name: str, text: str, moves: Sequence[Move]) -> object:
        """What the lock or a manifest says apart from these moves. If that is equal, nothing else was edited."""

    def further_moves(self, old: str, new: str) -> list[Move]:
        """What moves between two texts of the lock, and is no package."""
        return []

    def suits(self, version: str) -> bool:
        return True

    def loosened(self, folder: "Folder") -> dict[str, str]:
        """Manifests whose exact pins have become floors, for finding out which of them must move."""
        return {}

    def forks(self, lock: str, package: str) -> dict[str, str]:
        """Version to marker, where one package is locked at several versions."""
        return {}

    def ranges(self, folder: "Folder", package: str) -> list[tuple[str, str]]:
        """The file and range of each direct need, for tools that never move a parent to make room."""
        return []

    def download(self, folder: "Folder") -> Sequence[str]:
        """A command that fetches all that is locked and runs none of it, if there is one."""
        return ()
