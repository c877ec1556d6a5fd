"""A scan as SARIF 2.1.0, for the security tab of a forge."""

import hashlib
import re
from functools import cache
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from locum.ecosystems.locks.graph import Read, as_text
from locum.exposure.scan import Scan
from locum.rules.dependencies import Finding

# The level of each severity, and a score inside its band for GitHub, which sorts by that alone.
_LEVELS = {
    "critical": ("error", 9.0),
    "high": ("error", 7.0),
    "medium": ("warning", 4.0),
    "low": ("note", 0.1),
    "unknown": ("warning", None),
}


def sarif(scan: Scan, read: Read) -> dict[str, Any]:
    """`read` gives the lock files, so that each result can point at its line."""
    text = cache(lambda file: as_text(read(file) or b"").lower())
    line = cache(lambda file, package, locked: _line(text(file), package, locked))

    def result(finding: Finding) -> dict[str, Any]:
        return _result(finding, line(finding.file, finding.package, finding.version))

    results = [result(finding) for finding in scan.findings]
    for one in scan.suppressed:
        reason = f"{one.status} in {one.file}: {one.reason}".removesuffix(": ")
        results.append(result(one.finding) | {"suppressions": [{"kind": "external", "justification": reason}]})
    rules = {one.ids[0]: _rule(one) for one in (*scan.findings, *(one.finding for one in scan.suppressed))}
    notes = [*scan.warnings, *(f"{one.file}: {one.package} was not checked: {one.reason}" for one in scan.unchecked)]
    notifications = [{"level": "warning", "message": _message(note)} for note in notes]
    run = {
        "tool": {"driver": {"name": "Locum", "version": version("locum"), "rules": list(rules.values())}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": results,
        "properties": {"dates": scan.dates},
    }
    schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _rule(finding: Finding) -> dict[str, Any]:
    floor = _LEVELS[finding.severity][1]
    score = {"security-severity": str(max(floor, finding.cvss or 0))} if floor else {}
    return {
        "id": finding.ids[0],
        "shortDescription": {"text": finding.summary or finding.ids[0]},
        "helpUri": f"https://osv.dev/vulnerability/{quote(finding.ids[0])}",
        "properties": {"tags": ["security", *(["malware"] if finding.malware else [])], **score},
    }


def _result(finding: Finding, line: int) -> dict[str, Any]:
    remedy = f"Fixed in {finding.fixed}." if finding.fixed else "No fix is known."
    what = "is malware" if finding.malware else "has a known flaw"
    identity = "\0".join((finding.file, finding.ecosystem, finding.package, finding.version, finding.ids[0]))
    place = {"artifactLocation": {"uri": quote(finding.file)}, "region": {"startLine": line}}
    return {
        "ruleId": finding.ids[0],
        "level": _LEVELS[finding.severity][0],
        "message": _message(f"{finding.package} {finding.version} {what} ({', '.join(finding.ids)}). {remedy}"),
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"locum/v1": hashlib.sha256(identity.encode()).hexdigest()},
        "properties": {name: getattr(finding, name) for name in ("ids", "fixed", "ships", "reach", "kev", "epss")},
    }


def _message(text: str) -> dict[str, str]:
    # In a message, square brackets make a link and braces a placeholder.
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\[\]]", r"\\\g<0>", text))}


def _line(text: str, package: str, locked: str) -> int:
    """Where the name stands with its version close behind, or else where it first stands at all."""
    name = "[-_.]+".join(map(re.escape, re.split(r"[-_.]+", package.lower())))
    places = [match.start() for match in re.finditer(rf"{name}(?![\w./-])", text)]
    places = [at for at in places if not re.match(r"[\w.-]", text[at - 1 : at])]
    close_behind = re.compile(rf".*\n?.*(?<![0-9.^~]){re.escape(locked.lower())}\b")
    at = next((at for at in places if close_behind.match(text, at, at + 600)), places[0] if places else 0)
    return text.count("\n", 0, at) + 1
