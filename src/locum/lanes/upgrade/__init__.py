"""The upgrade lane: one case for each vulnerable package in each lock file."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from locum.rules import priority
from locum.rules.changes import Draft, Lead
from locum.rules.dependencies import Finding
from locum.rules.text import count, one_line
from locum.rules.versions import order

if TYPE_CHECKING:
    from locum.advisories import Advisories
    from locum.rules.mandate import Priority
    from locum.system.workshop import Workshop


def find(findings: Iterable[Finding]) -> list[Lead]:
    """In the order of each package's first finding."""
    grouped: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        grouped.setdefault((finding.file, finding.package), []).append(finding)
    locks = Counter(package for _, package in grouped)
    return [_lead(lock, package, flaws, alone=locks[package] == 1) for (lock, package), flaws in grouped.items()]


def to_file(findings: Iterable[Finding], rules: "Priority") -> list[Lead]:
    """Most urgent first. A call path to an open flaw would help an attacker, and cases may be public."""
    leads = find(replace(finding, reach_evidence=()) for finding in findings)
    return sorted(leads, key=lambda lead: priority.urgency(lead.flaws, rules))


def author(shop: "Workshop", advisories: "Advisories", lead: Lead, base: str) -> Draft:
    """The smallest change to `base` that fixes as many of the lead's flaws as the mandate allows.

    Where none can be fixed it raises Refusal, or NotYet if waiting will do. A registry that is down is an Outage.
    """
    from locum.lanes.upgrade.drafting import draft

    return draft(shop, advisories, lead, base)


def _lead(lock: str, package: str, flaws: list[Finding], *, alone: bool) -> Lead:
    versions = sorted({flaw.version for flaw in flaws}, key=lambda version: order(flaws[0].ecosystem, version))
    title = f"Fix {count(len({flaw.ids for flaw in flaws}), 'flaw')} in {package} {', '.join(versions)}"
    title += "" if alone else f" ({lock})"
    # The end of a Go module's path is its name, unless that is only a major version.
    short = re.sub(r"/v\d+$", "", package).rpartition("/")[2] if flaws[0].ecosystem == "Go" else package
    name = re.sub(r"[^a-z0-9]+", "-", short.lower())[:30].strip("-") or "package"
    return Lead(kind="upgrade", subject=f"upgrade:{lock}:{package}", name=name, title=one_line(title), flaws=(*flaws,))
