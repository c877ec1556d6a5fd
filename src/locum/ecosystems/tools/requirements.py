"""Requirements files. A compiled one is compiled again by the command in its header."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Sequence

from packaging.requirements import Requirement

from locum.ecosystems.tools import python
from locum.ecosystems.tools.bench import Bench
from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.protocol import Blocked, Pin, Tool
from locum.rules.dependencies import Move
from locum.rules.text import some

# pip-compile uses pip from the inside, and breaks with a pip that is newer than itself.
PIP_TOOLS = ("pip-tools=7.5.3", "pip<26.1")

_SETTINGS = ("index-url", "find-links", "trusted-host")
_HEADER = re.compile(r"(?:#.*\n)*")
_COMMAND = re.compile(r"(?m)^#\s+((pip-compile|uv pip compile)(?: .*)?)$")
# A requirement, and then its hashes with the space that comes before each.
_ENTRY = re.compile(r"(?m)^([A-Za-z0-9][^#\\\n]*?)((?:[ \t]*(?:\\\n[ \t]*)?--hash[= ]\S+)*)(?=[ \t]*$|[ \t]+#)")
_HASH = re.compile(r"--hash[= ](\S+)")


class _Requirements(Tool):
    ecosystem = "PyPI"

    def residue(self, name: str, text: str, moves: Sequence[Move]) -> object:
        if name.endswith(".toml"):
            return python.pyproject_residue(text, moves)
        lines = re.sub(r"(?m)(^|\s)#.*", "", _HASH.sub("", text)).replace("\\\n", " ").splitlines()
        rest = python.line_residue(filter(None, map(str.strip, lines)), moves)
        # Releases of a tool sort packages differently. Only the order of options means something.
        return sorted(rest, key=lambda line: "" if isinstance(line, str) else str(line))


class Compiled(_Requirements):
    def __init__(self, name: str, command: list[str], header: str) -> None:
        self.name = name
        self._command = command
        self.asks_version = (command[0], "--version")
        if name == "pip-compile":
            # What it locks depends on the Python that runs it.
            self.packages = (*PIP_TOOLS, *(f"python={one}" for one in re.findall(r"(?i)python (3\.\d+)", header)[:1]))

    def relock(self, bench: Bench, pins: Sequence[Pin]) -> dict[str, str]:
        folder = bench.folder
        edits = {name: _moved(folder, name, pins) for name in self.manifests(folder)}
        place = self._place(folder)
        names_output = any(re.match("-o|--output-file", word) for word in self._command)
        output = [] if names_output else [f"--output-file={posixpath.relpath(folder.path(folder.lock), place)}"]
        if self.name == "pip-compile":
            # It would write this machine's own settings into the file.
            output += [f"--no-emit-{one}" for one in _SETTINGS if f"{one} " not in folder.text(folder.lock)]
        command = [*self._command, *output, *(f"--upgrade-package={line}" for line in python.requirements(pins))]
        text = bench.run(command, take=[folder.lock], edits=edits, cwd=place)[folder.lock]
        header = _header(folder.text(folder.lock))
        return edits | {folder.lock: header + text.removeprefix(_header(text))}

    def manifests(self, folder: Folder) -> list[str]:
        names = self._inputs(folder, self._place(folder)) or ["requirements.in", "pyproject.toml"]
        names = [name for name in names if name.endswith((".in", ".toml")) and folder.text(name)]
        for name in names:
            for other in re.findall(r"(?m)^(?:-r|--requirement)[ =]*(\S+\.in)\b", folder.text(name)):
                included = posixpath.normpath(posixpath.join(posixpath.dirname(name), other))
                names += [included] if included not in names and folder.text(included) else []
        return names

    def loosened(self, folder: Folder) -> dict[str, str]:
        return {name: _floored(name, folder.text(name)) for name in self.manifests(folder)}

    def forks(self, lock: str, package: str) -> dict[str, str]:
        needs = [need for _, need in _entries(lock) if python.name_of(need) == package]
        return {python.exact(need) or "": str(need.marker or "").replace('"', "'") for need in needs if needs[1:]}

    def _place(self, folder: Folder) -> str:
        """The header does not say where its command was run: it is the nearest folder from which its paths work."""
        parts = folder.place.split("/") if folder.place else []
        places = ["/".join(parts[:depth]) or "." for depth in range(len(parts), -1, -1)]
        return next((place for place in places if self._inputs(folder, place)), places[0])

    def _inputs(self, folder: Folder, place: str) -> list[str]:
        pairs = zip(self._command, self._command[1:], strict=False)
        words = (word for before, word in pairs if not re.fullmatch(r"-[cbo]|--(\w+-)?(constraint|override)s?", before))
        paths = (posixpath.normpath(f"{place}/{word}") for word in words if re.fullmatch(r"[\w.][\w./ -]*\.\w+", word))
        return [folder.name(path) for path in paths if folder.read(path) is not None]


class ByHand(_Requirements):
    """Each line is an exact pin in a manifest. uv says which must move, and gives the hashes."""

    name = "uv pip compile"
    asks_version = ("uv", "--version")

    def relock(self, bench: Bench, pins: Sequence[Pin]) -> dict[str, str]:
        folder = bench.folder
        text = folder.text(folder.lock)
        hashed = bool(_HASH.search(text))
        asked = _ENTRY.sub(lambda entry: entry[1], _floored(folder.lock, text)).replace("--require-hashes", "")
        command = ["uv", "pip", "compile", "locum-pins.in", "--output-file=locum-pins", *["--generate-hashes"] * hashed]
        command += [f"--upgrade-package={line}" for line in python.requirements(pins)]
        # Given as the last result, the versions that are pinned now are kept where they can be.
        edits = {"locum-pins.in": asked, "locum-pins": "".join(f"{entry[1]}\n" for entry, _ in _entries(text))}
        result = bench.run(command, take=["locum-pins"], edits=edits)["locum-pins"]
        found = {python.name_of(need): (python.exact(need), entry[2]) for entry, need in _entries(result)}
        if (
            hashed
            and not folder.locked.includes
            and (new := found.keys() - {python.name_of(n) for _, n in _entries(text)})
        ):
            raise Blocked(f"{folder.path(folder.lock)} would also need {some(sorted(new))}")

        def move(entry: re.Match[str], need: Requirement) -> str:
            name, old = python.name_of(need), python.exact(need)
            new, hashes = found.get(name, (old, ""))
            line = python.moved(entry[1], need, [Pin(name, old, new)])
            if line == entry[1] or (
                need.marker and len([one for one in folder.locked.packages if one.name == name]) > 1
            ):
                return entry[0]
            gap = entry[2].partition("--hash")[0]
            return line + "".join(f"{gap}--hash={digest}" for digest in _HASH.findall(hashes) if entry[2])

        return {folder.lock: _rewritten(text, move)}

    def manifests(self, folder: Folder) -> list[str]:
        return []


def _header(text: str) -> str:
    return "".join(_HEADER.findall(text)[:1])


def _entries(text: str) -> Iterator[tuple[re.Match[str], Requirement]]:
    return ((entry, need) for entry in _ENTRY.finditer(text) for _, need in python.parsed([entry[1]]))


def _rewritten(text: str, change: Callable[[re.Match[str], Requirement], str]) -> str:
    return _ENTRY.sub(
        lambda entry: next((change(entry, need) for _, need in python.parsed([entry[1]])), entry[0]), text
    )


def _floored(name: str, text: str) -> str:
    if name.endswith(".toml"):
        return python.floored_pyproject(text)
    return _rewritten(text, lambda entry, need: python.floored(entry[1], need) + entry[2])


def _moved(folder: Folder, name: str, pins: Sequence[Pin]) -> str:
    if name.endswith(".toml"):
        return python.moved_pyproject(folder.text(name), pins, folder.path(name))
    text = _rewritten(folder.text(name), lambda entry, need: python.moved(entry[1], need, pins) + entry[2])
    python.require_room((entry[1] for entry, _ in _entries(text)), pins, folder.path(name))
    return text


def tool_for(folder: Folder) -> Tool | None:
    """None for a file that is exported from another lock, or made by a command of the project's own."""
    header = _header(folder.text(folder.lock))
    if not (stated := _COMMAND.search(header)):
        return None if re.search("(?i)generated", header) else ByHand()
    try:
        words = shlex.split(stated[1])
    except ValueError:
        return None
    # Some releases of pip-compile write `--no-index` and `--cert=None` into the header unasked.
    unmeant = re.compile(r"-U|--upgrade|--no-index|--[\w-]+=None")
    return Compiled(stated[2], [word for word in words if not unmeant.fullmatch(word)], header)
