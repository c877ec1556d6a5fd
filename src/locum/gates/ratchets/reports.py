"""Reads SARIF and GitLab's security reports. Suppressions are not read, so they suppress nothing."""

from typing import Any
from urllib.parse import unquote

import msgspec

from locum.gates.ratchets.hits import Hit, Unfinished

_HIGH_SCORE = 7.0
_NOTIFICATIONS = ("toolExecutionNotifications", "toolConfigurationNotifications")
_LESSER = ("info", "low", "medium")


def read(content: bytes) -> list[Hit]:
    """Paths are as the scanner wrote them. `code` is the message, for hits that name no line."""
    try:
        report = msgspec.json.decode(content, type=dict[str, Any])
        runs = report.get("runs")
        hits = [hit for run in runs for hit in _sarif(run)] if runs else _gitlab(report)
        return msgspec.convert(msgspec.to_builtins(hits), list[Hit])
    except (msgspec.DecodeError, LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise Unfinished("it printed neither SARIF nor a GitLab report") from error


def _sarif(run: dict[str, Any]) -> list[Hit]:
    for invocation in run.get("invocations", ()):
        notes = [note for kind in _NOTIFICATIONS for note in invocation.get(kind, ())]
        if invocation.get("executionSuccessful") is False or any(note.get("level") == "error" for note in notes):
            raise Unfinished("its report says that it failed, or could not read a file")
    # An empty list means that nothing was found; no list, that nothing was looked for.
    if run.get("results") is None:
        raise Unfinished("its report has no list of results")
    tool = run.get("tool", {})
    listed = [rule for part in (tool.get("driver", {}), *tool.get("extensions", ())) for rule in part.get("rules", ())]
    rules = {rule["id"]: rule for rule in listed}
    hits = []
    for result in run["results"]:
        if result.get("kind", "fail") != "fail":
            continue
        name = result.get("ruleId") or result.get("rule", {}).get("id")
        if not name and "ruleIndex" in result:
            name = listed[result["ruleIndex"]]["id"]
        place = (result.get("locations") or [{}])[0].get("physicalLocation", {})
        file = place.get("artifactLocation", {})
        if "uri" not in file and "index" in file:
            file = run["artifacts"][file["index"]]["location"]
        path, region = unquote(file.get("uri", "").removeprefix("file://")), place.get("region", {})
        message, high = result.get("message", {}).get("text", ""), _is_high(result, rules.get(name, {}))
        hits.append(Hit(name or "a finding", path, region.get("startLine", 0), message, high))
    return hits


def _is_high(result: dict[str, Any], rule: dict[str, Any]) -> bool:
    level = result.get("level") or rule.get("defaultConfiguration", {}).get("level")
    score = (rule.get("properties", {}) | result.get("properties", {})).get("security-severity", 0)
    # Some scanners put a word where the score belongs.
    severe = str(score).lower() in ("high", "critical") if str(score).isalpha() else float(score) >= _HIGH_SCORE
    return level == "error" or severe


def _gitlab(report: dict[str, Any]) -> list[Hit]:
    if report.get("scan", {}).get("status", "success") != "success":
        raise Unfinished("its report says that it failed")
    hits = []
    for found in report["vulnerabilities"]:
        rule, place = (found.get("identifiers") or [{}])[0].get("value", "a finding"), found.get("location", {})
        high = str(found.get("severity")).lower() not in _LESSER
        hits.append(Hit(rule, place.get("file", ""), place.get("start_line", 0), found.get("name", ""), high))
    return hits
