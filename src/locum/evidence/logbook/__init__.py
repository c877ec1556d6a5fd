"""The Logbook: a static site that works from a folder, asks nothing of the outside, and runs only its own script."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import msgspec

from locum.evidence.figures import GENERATOR
from locum.evidence.logbook import charts, wording
from locum.evidence.logbook.folder import Folder
from locum.evidence.logbook.values import Book, Page
from locum.rules.levels import LEVELS
from locum.rules.text import one_line

PER_PAGE = 200

_HERE = Path(__file__).parent
_STATIC = ("logbook.css", "logbook.js", "logbook.svg")
_TEMPLATES = ("index.html", "feed.xml", "badge.svg")


def write(path: Path, book: Book, pages: Iterable[Page]) -> tuple[int, int]:
    """How many files the site has, and how many of them changed."""
    lists = [f"cases-{at + 1}.html" for at in range(max(1, -(-len(book.cases) // PER_PAGE)))]
    data = {"figures.json": msgspec.json.format(msgspec.json.encode(book.figures)) + b"\n", "search.js": _index(book)}
    folder = Folder(path, [*_STATIC, *_TEMPLATES, *data, *lists, *(wording.page_of(case.id) for case in book.cases)])
    environment = templates(book.project)

    def render(name: str, template: str, **values: Any) -> None:
        folder.put(name, environment.get_template(template).render(values).encode())

    # A case's page says nothing of when it was built, so it changes only when the case does.
    for page in pages:
        render(wording.page_of(page.case.id), "case.html", page=page, root="../")
    for at, name in enumerate(lists):
        rows = book.cases[at * PER_PAGE : (at + 1) * PER_PAGE]
        render(name, "cases.html", book=book, rows=rows, at=at + 1, last=len(lists))
    for name, content in (data | assets()).items():
        folder.put(name, content)
    for name in _TEMPLATES:
        render(name, name, book=book, figures=book.figures)
    return folder.files, folder.changed


def assets() -> dict[str, bytes]:
    return {name: (_HERE / "static" / name).read_bytes() for name in _STATIC}


def templates(project: str, *more: Path) -> jinja2.Environment:
    """`more` are folders of further templates, which may build on the Logbook's."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([_HERE / "templates", *more]),
        autoescape=True,
        finalize=wording.shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    words = (wording.page_of, wording.day, wording.minute, wording.span, wording.number, wording.sentence)
    environment.filters |= {
        each.__name__: each
        for each in (*words, wording.prose, charts.histogram, charts.canary, wording.counted, one_line)
    }
    environment.globals = {"generator": GENERATOR, "project": project, "root": "", "levels": LEVELS}
    return environment


def _index(book: Book) -> bytes:
    """Id, title, state, date, page and further words. A script, since a page in a folder may not fetch."""
    rows = [
        (
            one_line(case.id),
            one_line(case.title),
            case.state,
            wording.day(book.opened[case.id]),
            wording.page_of(case.id),
            " ".join((case.kind, case.clause or "", (case.commit or "")[:12], *book.terms[case.id])),
        )
        for case in book.cases
    ]
    return b'// "%b"\nvar logbookCases = %b;\n' % (GENERATOR.encode(), msgspec.json.encode(rows))
