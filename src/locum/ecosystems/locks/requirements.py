"""pip's requirements files, written by hand or compiled."""

import posixpath
import re
from collections.abc import Iterator

from locum.ecosystems.locks.graph import GIT, LOCAL, UNPINNED, URL, CutShort, Entry, Graph, LockFile
from locum.rules.dependencies import normalised

_NAME = r"[A-Za-z0-9][\w.-]*"
_REQUIREMENT = re.compile(rf"({_NAME})\s*(?:\[[^\]]*\])?\s*(?:@\s*(\S+).*|\(?((?:[<>=!~][^;()]*)?)\)?\s*(?:;.*)?)")
_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
_DEVELOPMENT = ("dev", "develop", "development", "doc", "docs", "lint", "test", "testing", "tests")
_LEFT_OUT = ("distribute", "pip", "setuptools")  # by pip-compile


def read(file: LockFile) -> Graph:
    graph = Graph("PyPI")
    indexes: list[str] = []
    entries: list[Entry] = []
    parents: list[tuple[int, str]] = []
    for line, comment in _lines(file.text):
        option, value = match.groups() if (match := _OPTION.fullmatch(line)) else ("", line)
        if option in ("-r", "--requirement", "-c", "--constraint"):
            if file.beside(value) is None:
                graph.entries[line] = Entry(line, unchecked="the file that it names was not found")
            else:
                graph.includes.append(file.locate(value))
        elif option in ("-i", "--index-url", "--extra-index-url", "-f", "--find-links"):
            indexes.append(value)
        elif value and option in ("", "-e", "--editable"):
            entries.append(_entry(value))
        if entries and (via := re.fullmatch(r"(?: via |   )(.+)", comment)):
            parents += [(len(entries) - 1, parent) for parent in via[1].split(", ")]
    words = re.split(r"[^a-z]+", posixpath.basename(file.path).lower())
    group = next((word for word in words if word in _DEVELOPMENT), None)
    graph.ships = not group or file.ships(group)
    by_name = {entry.name: entry for entry in entries}
    indirect = {at for at, _ in parents} - {at for at, parent in parents if _is_a_root(parent, by_name)}
    for at, entry in enumerate(entries):
        graph.entries[at] = entry
        entry.source = entry.source or " ".join(indexes)
        entry.ships = graph.ships
        if at not in indirect:
            (graph.groups[group] if group else graph.shipping).append(at)
    for at, parent in parents:
        if owner := by_name.get(normalised("PyPI", parent)):
            owner.needs.append(at)
    _require_whole(file, entries, [parent for _, parent in parents], graph)
    return graph


def _is_a_root(parent: str, locked: dict[str, Entry]) -> bool:
    """`-r base.in` or `app (pyproject.toml)` asks for a package; `-c pins.txt` only limits it."""
    return not parent.startswith("-c ") and normalised("PyPI", parent) not in locked


def _lines(text: str) -> Iterator[tuple[str, str]]:
    if re.search(r"^[^#\n]*\\\s*\Z", text[-1000:], re.MULTILINE):
        raise CutShort("its last line is to be continued")
    pending = ""
    for row in (*text.split("\n"), ""):
        line, *comment = re.split(r"(?:^|\s)#", row, maxsplit=1)
        if line.rstrip().endswith("\\"):
            pending += line.rstrip()[:-1]
        else:
            yield (pending + line).strip(), "".join(comment).rstrip()
            pending = ""


def _entry(line: str) -> Entry:
    hashes = [("", digest) for digest in re.findall(r"--hash[=\s]+(\S+)", line)]
    line = re.split(r"\s--", line, maxsplit=1)[0].strip()
    match = None if re.fullmatch(r"\S+\.(whl|zip|tar\.gz)", line) and "@" not in line else _REQUIREMENT.fullmatch(line)
    if match and not match[2]:
        pins = re.findall(r"(?:^|,)\s*===?\s*([^\s,*]+)\s*(?=,|$)", match[3])
        version = pins[0].removeprefix("v") if len(pins) == 1 else ""
        return Entry(normalised("PyPI", match[1]), version, "", hashes, unchecked="" if version else UNPINNED)
    place = match[2] if match else line
    named = match or re.search(rf"[#&]egg=({_NAME})", line)
    if re.match(r"(git|hg|svn|bzr)\+", place):
        reason = GIT
    elif re.match("https?://", place):
        reason = URL
    else:
        reason = LOCAL if re.match(r"\.|file:|\S*/|\S+\.(whl|zip|gz)$", place) else "this line cannot be read"
    return Entry(normalised("PyPI", named[1]) if named else line[:200], "", place[:2000], hashes, unchecked=reason)


def _require_whole(file: LockFile, entries: list[Entry], parents: list[str], graph: Graph) -> None:
    """The format has no end mark, so a cut shows only in what the rest of the file leads one to expect."""
    pinned = [entry for entry in entries if entry.unchecked in ("", UNPINNED)]
    if len(pinned) > 1 and all(entry.downloads for entry in pinned[:-1]):
        last = [digest for _, digest in pinned[-1].downloads]
        usual = pinned[0].downloads[0][1]
        if not last or (len(last[-1]) < len(usual) and len(usual) == len("sha256:") + 64):
            raise CutShort(f"its last entry, {pinned[-1].name}, lacks a whole hash")
    header = file.text[:1000]
    if not re.search(r"^#.*(pip-compile|uv pip compile)", header, re.MULTILINE):
        return
    if entries and entries[-1].unchecked == UNPINNED:
        raise CutShort(f"its last entry, {entries[-1].name}, has no version")
    if file.text.rstrip().endswith("unsafe in a requirements file:"):
        raise CutShort("its last section is empty")
    if re.search("--no-emit-package|--unsafe-package", header) or any(one.unchecked == LOCAL for one in entries):
        return  # names are left out on purpose
    source = file.beside(posixpath.splitext(posixpath.basename(file.path))[0] + ".in") or ""
    asked = [_entry(line).name for line, _ in _lines(source) if re.match(_NAME, line) and ";" not in line]
    names = {entry.name for entry in entries}
    end = max(names.difference(_LEFT_OUT), default="")
    for name in sorted({normalised("PyPI", name) for name in (*parents, *asked) if re.fullmatch(_NAME, name)}):
        if name not in names and name not in _LEFT_OUT:
            graph.absent(name, past_the_end=name > end)
