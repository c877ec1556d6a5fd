"""The fleet on one page, in the Logbook's frame. It holds no message of any round and no case's title."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec

from locum.evidence import logbook
from locum.evidence.figures import GENERATOR
from locum.evidence.logbook.folder import Folder
from locum.fleet import answers
from locum.fleet.answers import Place
from locum.fleet.reports import WORDS, Report
from locum.rules.text import inert
from locum.system import clock

PAGE = "fleet.html"

_HERE = Path(__file__).parent


def write(path: Path, fleet: str, reports: Sequence[Report]) -> Path:
    versions: dict[tuple[str, str, str], list[Place]] = defaultdict(list)
    for place in answers.places(reports):
        versions[place.package, place.ecosystem, place.version].append(place)
    flawed = [[place for place in held if place.flaws] for held in versions.values()]
    template = logbook.templates(f"{fleet} fleet", _HERE).get_template(PAGE)
    page = template.render(
        now=clock.now(),
        rows=answers.rows(reports),
        failed=[report.name for report in reports if report.failed],
        flawed=sorted(filter(None, flawed), key=lambda held: (-len(held), held[0].package)),
        packages=len({key[:2] for key in versions}),
        unknown=answers.unknown(reports),
        words=WORDS,
    )
    files = logbook.assets() | {"fleet.js": (_HERE / "fleet.js").read_bytes(), "packages.js": _index(versions)}
    folder = Folder(path, [*files, PAGE], inner="")
    for name, content in (files | {PAGE: page.encode()}).items():
        folder.put(name, content)
    return path.absolute() / PAGE


def _index(versions: dict[tuple[str, str, str], list[Place]]) -> bytes:
    """A script, since a page in a folder may not fetch. The words that repeat are given by their number."""
    words: dict[str, int] = {}

    def number(word: str) -> int:
        return words.setdefault(word, len(words))

    rows = [
        (*map(inert, key), [[*map(number, (one.repository, one.lock, one.use, ", ".join(one.flaws)))] for one in held])
        for key, held in sorted(versions.items())
    ]
    data = msgspec.json.encode({"words": list(map(inert, words)), "versions": rows})
    return b'// "%b"\nvar fleetPackages = %b;\n' % (GENERATOR.encode(), data)
