"""go.mod, and the Go that builds it. Versions are given as advisories spell them, without the `v`."""

import re
from collections.abc import Iterator

from locum.ecosystems.locks.graph import LOCAL, CutShort, Entry, Graph, LockFile, Unreadable
from locum.rules.versions import order

_VERSION = re.compile(r"v([0-9]+\.[0-9]+\.[0-9]+(?:[-+]\S+)?)")
_VERBS = ("module", "go", "toolchain", "require", "replace", "exclude", "retract", "godebug", "tool", "ignore")
_IMAGE = re.compile(
    r"^[ \t]*FROM\s+(?:--\S+\s+)*(?:\S+/)?golang:(1\.[0-9]+(?:\.[0-9]+|rc[0-9]+)?)\b", re.IGNORECASE | re.MULTILINE
)
_ARGUMENT = re.compile(r"""^[ \t]*ARG\s+(\w+)=["']?([^\s"']+)""", re.IGNORECASE | re.MULTILINE)


def read(file: LockFile) -> Graph:
    settings: dict[str, str] = {}
    required: dict[str, tuple[str, bool]] = {}
    replaced: dict[tuple[str, ...], list[str]] = {}
    for number, words, comment in _directives(file.text):
        match words:
            case ["module" | "go" | "toolchain" as verb, value]:
                settings[verb] = value
            case ["require", module, version] if _VERSION.fullmatch(version):
                if module not in required or order("Go", version) > order("Go", required[module][0]):
                    required[module] = version, not comment.startswith("indirect")
            case ["replace", *rest] if "=>" in rest[1:-1] and _is_a_target(rest[rest.index("=>") + 1 :]):
                replaced[tuple(rest[: rest.index("=>")])] = rest[rest.index("=>") + 1 :]
            case [verb, _, *_] if verb in _VERBS[5:]:
                pass
            case _:
                raise Unreadable(f"line {number} is not a directive of go.mod")
    if "module" not in settings:
        raise CutShort("it names no module")
    if order("Go", settings.get("go", "1.16")) < order("Go", "1.17"):
        # Before 1.17 go.mod leaves out what its dependencies bring in.
        targets = {target[0] for target in replaced.values()}
        required = {module: (version, False) for module, version in _summed(file) if module not in targets} | required
    graph = Graph("Go", {"": Entry(settings["module"], member=True)})
    for module, (version, direct) in required.items():
        target = replaced.get((module, version)) or replaced.get((module,)) or [module, version]
        if len(target) == 1:
            graph.entries[module] = Entry(module, source=target[0], unchecked=LOCAL)
        else:
            graph.entries[module] = Entry(target[0], target[1][1:], "" if target[0] == module else f"replaces {module}")
        graph.shipping += [module] if direct else []
    graph.entries[""].needs = list(graph.shipping)
    graph.entries |= {("stdlib", at): entry for at, entry in enumerate(_standard_library(file, settings))}
    return graph


def _is_a_target(words: list[str]) -> bool:
    return words[0].startswith((".", "/")) if len(words) == 1 else bool(_VERSION.fullmatch(words[1]))


def _directives(text: str) -> Iterator[tuple[int, list[str], str]]:
    block: list[str] = []
    for number, row in enumerate(text.split("\n"), 1):
        line, _, comment = row.partition("//")
        words = [word.strip('"`') for word in re.findall(r'"[^"]*"|[()]|[^\s()]+', line)]
        if words[1:] == ["("] and not block:
            block = words[:1]
        elif words == [")"] and block:
            block = []
        elif words and words[1:] != ["(", ")"]:
            yield number, block + words, comment.strip()
    if block:
        raise CutShort(f"its `{block[0]}` block is not closed")


def _summed(file: LockFile) -> list[tuple[str, str]]:
    """Modules whose code, and not only whose go.mod, was needed. The version that is used comes last."""
    text = file.beside("go.sum") or ""
    if not all(re.fullmatch(r"\S+ v\S+ h1:\S+", line.strip()) for line in text.split("\n") if line.strip()):
        raise Unreadable("the go.sum beside it is cut short or has a merge conflict")
    return sorted(re.findall(r"^(\S+) (v[^\s/]+) ", text, re.MULTILINE), key=lambda pair: order("Go", pair[1]))


def _standard_library(file: LockFile, settings: dict[str, str]) -> Iterator[Entry]:
    """The `go` line is only the oldest Go that may be used, so it never decides by itself."""
    if named := re.match(r"go(1\.[0-9]+(?:\.[0-9]+|rc[0-9]+)?)", settings.get("toolchain", "")):
        version = max(named[1], settings.get("go", "0"), key=lambda version: order("Go", version))
        yield Entry("stdlib", f"{version}.0" if re.fullmatch(r"1\.[0-9]+", version) else version)
        return
    versions = _in_dockerfile(file)
    for version in versions:
        yield Entry("stdlib", version)
        if re.fullmatch(r"1\.[0-9]+", version):
            yield Entry("stdlib", unchecked=f"golang:{version} names no patch release, so its newest is assumed")
    if not versions:
        yield Entry("stdlib", unchecked="neither a toolchain line nor a Dockerfile says which Go builds it")


def _in_dockerfile(file: LockFile) -> list[str]:
    # Two more than the depth, for a scan that starts below the top of the repository.
    for up in range(file.path.count("/") + 3):
        text = file.beside("../" * up + "Dockerfile") or file.beside("../" * up + "Containerfile") or ""
        for name, value in _ARGUMENT.findall(text):
            text = re.sub(rf"\$(?:{name}\b|\{{{name}(?::-[^}}]*)?\}})", value.replace("\\", ""), text[:100_000])
        if versions := _IMAGE.findall(text):
            return sorted(set(versions))
    return []
