"""Which flaws come first, and by when they should be fixed."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal

from locum.rules.dependencies import Finding
from locum.rules.mandate import Priority, duration

Band = Literal["exploited", "critical", "high", "medium", "low"]

_BANDS: tuple[Band, ...] = ("exploited", "critical", "high", "medium", "low")


def band(finding: Finding, priority: Priority) -> Band:
    """The flaw's severity, raised one step if an attack is likely and one if its code is reached."""
    if finding.malware:  # it runs when it is installed, whatever the project calls
        return "exploited"
    if finding.reach == "cleared":
        return "high" if finding.kev else "low"
    if finding.kev:
        return "exploited"
    # A flaw that nobody has rated yet is often a new one.
    rank = _BANDS.index("high" if finding.severity == "unknown" else finding.severity)
    rank -= finding.epss is not None and finding.epss >= priority.epss
    rank -= finding.reach == "reached"
    return _BANDS[max(rank, _BANDS.index("critical"))]


def deadline(findings: Iterable[Finding], priority: Priority, since: datetime) -> datetime:
    return since + urgency(findings, priority)[0]


def urgency(findings: Iterable[Finding], priority: Priority) -> tuple[timedelta, int, bool, float, float]:
    """A sort key for a case, most urgent first: that of its most urgent flaw."""

    def key(finding: Finding) -> tuple[timedelta, int, bool, float, float]:
        name = band(finding, priority)
        allowed = duration(getattr(priority, name))
        return allowed, _BANDS.index(name), not finding.ships, -(finding.epss or 0), -(finding.cvss or 0)

    return min(map(key, findings), default=(duration(priority.low), len(_BANDS), True, 0, 0))
