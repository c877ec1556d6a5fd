"""Which of the claims about a package hold for one version, and what they add up to."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from locum.advisories.osv import Claim
from locum.rules.dependencies import Finding, Package, Severity
from locum.rules.text import one_line
from locum.rules.versions import commit_time, is_prerelease, order

_BANDS: dict[Severity, float] = {"critical": 9, "high": 7, "medium": 4, "low": 0}
_FAMILIAR = ("CVE", "GHSA")
_SPELLING = bytes(set(range(256)) - set(b"123456789"))


def flaws(package: Package, claims: Sequence[Claim]) -> Iterator[tuple[Finding, list[Claim]]]:
    """Claims are joined whether they match or not, so that a flaw has the same ids in every version."""
    matched = {claim.id for claim in _matching(package.ecosystem, _as_matched(package), claims)}
    for group in _joined(claims) if matched else ():
        if any(claim.id in matched for claim in group):
            yield _finding(package, sorted(group, key=lambda claim: (claim.id not in matched, claim.id))), group


def remedy(package: Package, claims: Sequence[Claim]) -> str | None:
    """The highest of the fixes may have flaws of its own, or be on a branch that another fix reached later."""
    ecosystem, version, groups, found = package.ecosystem, _as_matched(package), _joined(claims), None
    while True:
        matched = {claim.id for claim in _matching(ecosystem, version, claims)}
        open_flaws = [group for group in groups if any(claim.id in matched for claim in group)]
        fixes = [
            fixed
            for group in open_flaws
            if (fixed := _fixed(ecosystem, version, group)) and not _may_hold_the_fix(package, fixed, group)
        ]
        if not fixes:
            return found
        version = max(fixes, key=lambda fixed: order(ecosystem, fixed))
        if is_prerelease(ecosystem, version) and not commit_time(version):
            final = re.split(r"\.?[^0-9.!]", version)[0]  # the release that it led to
            version = max(version, final, key=lambda one: order(ecosystem, one))
        found = version


def _as_matched(package: Package) -> str:
    if package.ecosystem == "PyPI":
        # A local build, like 6.4+corp.1, has the flaws of the release that it was made from.
        return package.version.partition("+")[0]
    if package.name == "stdlib" and re.fullmatch(r"1\.[0-9]+", package.version) and package.ecosystem == "Go":
        # An image like golang:1.22 is the newest of its series: only flaws that no 1.22.x mends are certain.
        return f"{package.version}.999"
    return package.version


def _matching(ecosystem: str, version: str, claims: Sequence[Claim]) -> list[Claim]:
    key = order(ecosystem, version)
    listed = set().union(*(claim.versions for claim in claims))
    if ecosystem == "PyPI":
        # Records list every release, and parsing them all would be most of a scan. Equal versions share these digits.
        digits = version.encode().translate(None, _SPELLING)
        listed = {other for other in listed if other.encode().translate(None, _SPELLING) == digits}
    spellings = {other for other in listed if other == version or order(ecosystem, other) == key}
    return [
        claim
        for claim in claims
        if not spellings.isdisjoint(claim.versions) or any(_within(ecosystem, key, span) for span in claim.ranges)
    ]


def _within(ecosystem: str, key: object, events: list[dict[str, str]]) -> bool:
    """OSV's rule: the last event at or before the version decides. An `introduced` of 0 is before everything."""
    inside, latest = False, None
    for event in events:
        for kind, version in event.items():
            if kind == "introduced" and version == "0":
                inside = inside or latest is None
            elif kind in ("introduced", "fixed", "last_affected"):
                at = order(ecosystem, version)
                passed = at < key if kind == "last_affected" else at <= key
                if passed and (latest is None or at >= latest):
                    inside, latest = kind == "introduced", at
    return inside


def _joined(claims: Sequence[Claim]) -> list[list[Claim]]:
    groups: dict[str, list[Claim]] = {}
    for claim in claims:
        touched = {id(group): group for name in (claim.id, *claim.aliases) if (group := groups.get(name))}
        merged = [claim, *(member for group in touched.values() for member in group)]
        groups |= {name: merged for member in merged for name in (member.id, *member.aliases)}
    return list({id(group): group for group in groups.values()}.values())


def _finding(package: Package, group: list[Claim]) -> Finding:
    names = {name for claim in group for name in (claim.id, *claim.aliases)}
    score = max((s for claim in group for vector in claim.vectors if (s := _cvss(vector)) is not None), default=None)
    malware = any(name.startswith("MAL-") for name in names) or any(claim.malware for claim in group)
    fixed = _fixed(package.ecosystem, _as_matched(package), group)
    return Finding(
        ecosystem=package.ecosystem,
        package=package.name,
        version=package.version,
        ids=tuple(sorted(names, key=lambda name: (not name.startswith(_FAMILIAR), name))),
        fixed=fixed,
        severity="critical" if malware else _severity(group, score),
        summary=one_line(max(group, key=lambda claim: (claim.titled, bool(claim.summary))).summary),
        ships=package.ships,
        cvss=score,
        malware=malware,
        doubtful=_may_hold_the_fix(package, fixed, group),
    )


def _fixed(ecosystem: str, current: str, group: list[Claim]) -> str | None:
    named = {event["fixed"] for claim in group for span in claim.ranges for event in span if "fixed" in event}
    for key, version in sorted((order(ecosystem, version), version) for version in named):
        if key > order(ecosystem, current) and not _matching(ecosystem, version, group):
            return version
    return None


def _may_hold_the_fix(package: Package, fixed: str | None, group: list[Claim]) -> bool:
    """A pseudo-version is numbered after the last tag that Go understands, which may be years behind its commit."""
    made = commit_time(package.version) if package.ecosystem == "Go" else None
    if not made or not fixed:
        return False
    mended = commit_time(fixed) or min((claim.published for claim in group if claim.published), default=None)
    return mended is not None and made > mended


def _severity(group: list[Claim], score: float | None) -> Severity:
    """The worst that any database says, as a word or as a score."""
    ratings = {claim.rating.lower().replace("moderate", "medium") for claim in group}
    for band, lowest in _BANDS.items():
        if band in ratings or (score is not None and score >= lowest):
            return band
    return "unknown"


@cache
def _cvss(vector: str) -> float | None:
    import cvss

    version = {"CVSS:4": cvss.CVSS4, "CVSS:3": cvss.CVSS3}.get(vector[:6], cvss.CVSS2)
    try:
        return float(version(vector).base_score)
    except cvss.CVSSError:
        return None
