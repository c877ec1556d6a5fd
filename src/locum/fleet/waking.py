"""Which members the advisories have news for."""

from collections.abc import Iterable
from functools import cache

from locum.advisories import Advisories
from locum.fleet.reports import Report
from locum.rounds.inventory import Flaw, Stock
from locum.rules.dependencies import Package


def touched(reports: Iterable[Report]) -> list[str]:
    """Those that hold a version with a flaw that their last round did not know, or that now has a fix or an exploit."""
    advisories = Advisories()

    @cache
    def flaws(ecosystem: str, package: str, version: str) -> list[Flaw]:
        return list(map(Flaw.of, advisories.findings(Package(ecosystem, package, version))))

    def has_news(stock: Stock) -> bool:
        now = flaws(stock.ecosystem, stock.package, stock.version) if stock.ecosystem else []
        return any(not any(_covers(known, flaw) for known in stock.flaws) for flaw in now)

    return [
        report.name
        for report in reports
        if report.standing
        and any(map(has_news, (*report.standing.inventory.branch, *(report.standing.inventory.live or ()))))
    ]


def _covers(known: Flaw, flaw: Flaw) -> bool:
    """A new alias is no news, and nor is what an older copy of the data lacks."""
    same = not set(known.ids).isdisjoint(flaw.ids)
    return same and flaw.fixed in (None, known.fixed) and known.exploited >= flaw.exploited
