"""What is known about flaws."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from locum.advisories import matching, osv, threats
from locum.advisories.feeds import Feed, Missing
from locum.advisories.index import Index
from locum.advisories.osv import Claim, Record, Reference
from locum.rules.dependencies import Finding, Package, normalised
from locum.rules.errors import LocumError

__all__ = ["Advisories", "Record", "Reference"]

T = TypeVar("T")

_OSV = "https://osv-vulnerabilities.storage.googleapis.com"
_KEV = "https://www.cisa.gov/sites/default/files/feeds/known_exploited_vulnerabilities.json"
_EPSS = "https://epss.empiricalsecurity.com/epss_scores-current.csv.gz"
_CLAIM = msgspec.msgpack.Decoder(Claim)


class Advisories:
    """Each source is opened when it is first needed, and then stays as it was: make a new one to see newer data."""

    def __init__(self) -> None:
        self._mirror = mirror = os.environ.get("LOCUM_ADVISORIES", "")
        self._kev = Feed("KEV", mirror, "kev/known_exploited_vulnerabilities.json", _KEV, threats.kev_rows)
        self._epss = Feed("EPSS", mirror, "epss/epss_scores-*.csv.gz", _EPSS, threats.epss_rows)
        self._osv: dict[str, Feed] = {}
        self._optional: dict[Feed, str] = {}

    @property
    def dates(self) -> dict[str, str | None]:
        """The day of each source that was used, like {"OSV PyPI": "2026-07-23", "KEV": None}. None is absent."""
        return {feed.title: feed.date for feed in (*self._osv.values(), *self._optional)}

    @property
    def warnings(self) -> tuple[str, ...]:
        """What a reader must know about sources that are stale or damaged."""
        said = (*(feed.warning for feed in (*self._osv.values(), *self._optional)), *self._optional.values())
        return tuple(filter(None, said))

    def catalogue_day(self) -> str | None:
        """The day of the KEV catalogue. Raises if it cannot be had."""
        return self._kev.ask(lambda index: index.date)

    def findings(self, package: Package) -> list[Finding]:
        """One for each flaw in this version, whether or not any lock holds it."""
        found = self._feed(package.ecosystem).ask(partial(_flaws, package))
        return sorted((self._rated(finding, claims) for finding, claims in found), key=lambda finding: finding.ids)

    def records(self, id: str, ecosystem: str | None = None) -> list[Record]:  # noqa: A002
        """The records of the flaw that has this id or alias, in the given ecosystem or the first that has any."""
        if ecosystem:
            return self._feed(ecosystem).ask(partial(_records, id))
        for family in list(self._osv) or ("PyPI", "npm", "Go"):
            try:
                if records := self.records(id, family):
                    return records
            except Missing:
                del self._osv[family]
                if family == "Go" and not self._osv:
                    raise
        return []

    def remedy(self, package: Package) -> str | None:
        """The lowest later version that is left with no flaw that has a fix. None when no flaw of this one has."""
        return self._feed(package.ecosystem).ask(lambda index: matching.remedy(package, _claims(package, index)))

    def covers(self, ecosystem: str) -> bool:
        """False for a release, like Debian:8, that the data says nothing about."""
        return ":" not in ecosystem or self._feed(ecosystem).ask(lambda index: bool(index.get(f"covers {ecosystem}")))

    def go_reports(self, module: str) -> list[bytes]:
        """The Go team's reports on any version of a module, as the JSON that govulncheck reads."""
        return self._feed("Go").ask(lambda index: index.get(f"go {module}"))

    def _feed(self, ecosystem: str) -> Feed:
        family = ecosystem.partition(":")[0]
        if family not in self._osv:
            place = f"{family}/all.zip"
            feed = Feed(f"OSV {family}", self._mirror, f"osv/{place}", f"{_OSV}/{place}", partial(osv.rows, family))
            self._osv.setdefault(family, feed)
        return self._osv[family]

    def _rated(self, finding: Finding, claims: list[Claim]) -> Finding:
        names = (*finding.ids, *(name for claim in claims for name in claim.upstream))
        cves = [name for name in names if name.startswith("CVE-")]
        return replace(
            finding,
            kev=self._if_there(self._kev, lambda index: threats.is_exploited(index, cves)),
            epss=self._if_there(self._epss, lambda index: threats.likelihood(index, cves)),
        )

    def _if_there(self, feed: Feed, question: Callable[[Index], T]) -> T | None:
        self._optional.setdefault(feed, "")
        try:
            with suppress(Missing):
                return feed.ask(question)
        except LocumError as error:
            self._optional[feed] = error.message
        return None


def _claims(package: Package, index: Index) -> list[Claim]:
    rows = index.get(f"package {package.ecosystem} {normalised(package.ecosystem, package.name)}")
    return [_CLAIM.decode(row) for row in rows]


def _flaws(package: Package, index: Index) -> list[tuple[Finding, list[Claim]]]:
    claims = _claims(package, index)
    found = matching.flaws(package, claims) if claims else ()
    return [
        (replace(finding, ids=tuple(name for name in finding.ids if not index.get(f"withdrawn {name}"))), claims)
        for finding, claims in found
    ]


def _records(start: str, index: Index) -> list[Record]:
    names, records = [start], []
    for name in names:
        own = [msgspec.msgpack.decode(row, type=Record) for row in index.get(f"record {name}")]
        records += own
        linked = [*(row.decode() for row in index.get(f"alias {name}")), *(a for one in own for a in one.aliases)]
        names += [other for other in dict.fromkeys(linked) if other not in names]
    return sorted(records, key=lambda record: record.id)
