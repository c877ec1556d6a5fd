"""Which version of Python, Node or Go a folder is built with."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import PurePosixPath

from msgspec import Struct

from locum.rounds.fitting.tree import Tree

DOCKERFILES = r"(.*/)?([^/]*\.)?(Docker|Container)file(\.[^/]*)?"

Version = tuple[int, ...]


class Toolchain(Struct, frozen=True):
    """`names` matches what images, actions and version managers call it. `digits` numbers make a release series.

    `at_hand` is a version that every machine with Locum has or exceeds.
    """

    package: str
    names: str
    files: tuple[str, ...]
    digits: int
    at_hand: Version | None = None


def spec(toolchain: Toolchain, tree: Tree, folder: str, job: str, floor: Version) -> tuple[str, ...]:
    """A conda-forge spec if the repository states a version; `floor` is the least that its manifest allows."""
    needed = [floor] if toolchain.at_hand and floor[: toolchain.digits] > toolchain.at_hand else []
    for versions in chain(_stated(toolchain, tree, folder, job), [needed]):
        series = sorted({version[: toolchain.digits] for version in versions if len(version) >= toolchain.digits})
        if series:
            # Of a matrix the oldest may be gone and the newest not out yet.
            chosen = max(series[len(series) // 2], floor[: toolchain.digits])
            return (f"{toolchain.package}={'.'.join(map(str, chosen))}",)
    return ()


def numbers(text: object) -> list[Version]:
    found = re.findall(r"(?<![\w.])v?(\d{1,3}(?:\.\d{1,3})*)", text if isinstance(text, str) else "")
    return [tuple(map(int, version.split("."))) for version in found]


def dockerfile(tree: Tree, path: str) -> str:
    """Its text, with continued lines joined and each ARG's default put in."""
    text = tree.text(path).replace("\\\n", " ")
    defaults = dict(re.findall(r"""(?m)^ARG +(\w+)=["']?([\w.:/-]+)""", text))
    return re.sub(r"\$\{?(\w+)\}?", lambda use: defaults.get(use[1], use[0]), text)


def _stated(toolchain: Toolchain, tree: Tree, folder: str, job: str) -> Iterator[list[Version]]:
    """Most telling first: a developer's pin, then the image that ships, then CI."""
    name = f"(?:{toolchain.names})"
    folders = [PurePosixPath(folder), *PurePosixPath(folder).parents]
    for place in folders:
        yield numbers(re.sub("#.*", "", tree.text(*(str(place / file) for file in toolchain.files))))[:1]
        managed = tree.text(*(str(place / file) for file in (".tool-versions", "mise.toml", ".mise.toml")))
        yield numbers(" ".join(re.findall(rf"(?m)^{name}[ =\"']+(\S+)", managed)))
    images = [path for path in tree.matching(DOCKERFILES) if not path.startswith(".")]
    for path in sorted(images, key=lambda path: not PurePosixPath(path).is_relative_to(folder)):
        if PurePosixPath(path).parent in folders or re.match(rf"(docker|deploy|packaging|{re.escape(folder)})/", path):
            stages = re.findall(rf"(?mi)^FROM +(?:--\S+ +)?(?:\S*[/:])?{name}:?([\d.]+)", dockerfile(tree, path))
            yield numbers(" ".join(stages[:1]))
    for text in (job, tree.text(".circleci/config.yml")):
        yield numbers(" ".join(re.findall(rf"(?i)\b{name}(?:[-_]versions?)?:((?: ?[\d.x]+)+)", text)))
    travis = re.search(rf"(?m)^{name}:(.*(\n *-.*)*)", tree.text(".travis.yml"))
    yield numbers(travis[1] if travis else "")
