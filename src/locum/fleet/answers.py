"""What the reports say of the fleet as a whole."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct

from locum.fleet.reports import WORDS, Need, Outcome, Report
from locum.rounds.inventory import Inventory
from locum.rules.dependencies import PURL_TYPES, normalised
from locum.rules.errors import BadInput
from locum.rules.events import Stance
from locum.rules.text import one_line, some

Use = Literal["production", "ships", "unreleased", "development"]

_ASKED = re.compile(r"(?:pkg:([a-z]+)/)?(@?[\w.%/+~-]+)(?:(?:@|==)([\w.%:+~!-]+))?(?:[?#].*)?")


class Row(Struct, frozen=True, kw_only=True):
    """One member. What is None is unknown."""

    name: str
    outcome: Outcome
    error: str
    hint: str
    at: datetime | None
    seconds: float
    did: tuple[str, ...]
    state: Stance | None
    until: date | None
    flaws: int | None
    open: int | None
    needs: tuple[Need, ...]


class Place(Struct, frozen=True, kw_only=True):
    """`use` is production or unreleased where Locum releases the project, and otherwise ships."""

    repository: str
    ecosystem: str
    package: str
    version: str
    lock: str
    use: Use
    flaws: tuple[str, ...]
    as_of: datetime


class Where(Struct, frozen=True):
    """`unknown` says of each repository that might hold the package unseen why that is so."""

    package: str
    places: list[Place]
    searched: int
    unknown: dict[str, str]


def row(report: Report) -> Row:
    standing = report.standing
    return Row(
        name=report.name,
        outcome=report.outcome,
        error=report.error,
        hint=report.hint,
        at=report.at,
        seconds=report.seconds,
        did=report.did,
        state=standing.state if standing else None,
        until=standing.until if standing else None,
        flaws=sum(len(stock.flaws) for stock in standing.inventory.branch) if standing else None,
        open=standing.open if standing else None,
        needs=standing.needs if standing else (),
    )


def rows(reports: Sequence[Report]) -> list[Row]:
    """Trouble first."""
    pairs = [(report, row(report)) for report in reports]
    pairs.sort(key=lambda pair: (not pair[0].failed, not pair[1].needs, -(pair[1].flaws or 0), pair[1].name))
    return [made for _, made in pairs]


def places(reports: Sequence[Report]) -> Iterator[Place]:
    for report in sorted(reports, key=lambda report: report.name):
        if report.standing:
            yield from _places(report.name, report.standing.inventory)


def _places(repository: str, inventory: Inventory) -> Iterator[Place]:
    live = set(inventory.live or ())
    for stock in dict.fromkeys((*(inventory.live or ()), *inventory.branch)):
        shipped: Use = "ships" if inventory.live is None else "production" if stock in live else "unreleased"
        yield Place(
            repository=repository,
            ecosystem=stock.ecosystem,
            package=stock.package,
            version=stock.version,
            lock=stock.lock,
            use=shipped if stock.ships else "development",
            flaws=tuple(flaw.ids[0] for flaw in stock.flaws),
            as_of=inventory.at,
        )


def unknown(reports: Sequence[Report]) -> dict[str, str]:
    gaps = {report.name: WORDS[report.outcome] for report in reports if not report.standing}
    for report in reports:
        if report.standing and (unread := report.standing.inventory.unread):
            gaps[report.name] = f"Locum cannot read {some(unread)}"
    return gaps


def where(reports: Sequence[Report], asked: str) -> Where:
    """`asked` is a name or a package URL, with or without a version."""
    found = _ASKED.fullmatch(asked.strip())
    if not found or (found[1] and found[1] not in PURL_TYPES):
        hint = f"Write it like jinja2, jinja2@3.1.3 or pkg:npm/lodash. The types are {', '.join(PURL_TYPES)}."
        raise BadInput(f"{one_line(asked, 100)!r} is not a package that Locum can look for", hint)
    kind, name, version = PURL_TYPES.get(found[1]), unquote(found[2]), unquote(found[3] or "").removeprefix("v")
    # A system package's URL has its distribution before the name.
    name = name.rpartition("/")[2] if found[1] in ("deb", "apk") else name
    spellings = {name.casefold(), normalised("PyPI", name)}

    def fits(place: Place) -> bool:
        is_python = place.ecosystem in ("PyPI", "")
        return (
            place.package.casefold() in (spellings if is_python else {name.casefold()})
            and (not kind or place.ecosystem.partition(":")[0] in (kind, ""))
            # A dependency that is not pinned could be any version.
            and (not version or place.version.removeprefix("v") in (version, ""))
        )

    searched = sum(bool(report.standing) for report in reports)
    return Where(asked, list(filter(fits, places(reports))), searched, unknown(reports))
