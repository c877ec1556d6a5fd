"""Which of the upstream's open reports become cases here."""

import re
from collections.abc import Iterable
from datetime import datetime

from locum.forges.hosts.protocol import Issue
from locum.rules import intake
from locum.rules.changes import Lead
from locum.rules.community import Origin, Upstream
from locum.rules.state import Case
from locum.rules.text import inert, one_line

_CREDIT = "\n\nReported upstream by "
_DECLINED = re.compile(r"\b(?:won'?t.?fix|invalid|duplicate|not.a.bug)\b", re.IGNORECASE)
_SECURITY = re.compile(
    r"\b(?:vulnerab\w+|exploit\w*|CVE-\d{4}|GHSA-\w{4}|XSS|CSRF|SSRF|RCE|ReDoS|cross.site|privilege escalation"
    r"|(?:SQL|command|code|shell|header|template) injection|(?:path|directory) traversal|prototype pollution"
    r"|auth\w* bypass|(?:remote|arbitrary) code|open redirect|security (?:issue|bug|flaw|hole|risk|problem))\b",
    re.IGNORECASE,
)


def bug_reports(upstream: Upstream, issues: Iterable[Issue]) -> list[Issue]:
    """Labelled ones first. Where nobody is left to label, most reports have none, and triage sorts those out."""
    wanted = [re.compile(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", re.IGNORECASE) for word in upstream.reports]
    found = [
        issue
        for issue in issues
        if not any(map(_DECLINED.search, issue.labels))
        if is_sensitive(issue)
        or any(word.search(label) for word in wanted for label in issue.labels)
        or (upstream.unlabelled and not issue.labels)
    ]
    return sorted(found, key=lambda issue: (not issue.labels, issue.item.number))


def is_sensitive(issue: Issue) -> bool:
    """A case would put a test that shows the flaw in the ledger before there is a fix."""
    labelled = any("secur" in label.casefold() for label in issue.labels)
    said = re.match(r"\W*security\b", issue.title, re.IGNORECASE) or _SECURITY.search(f"{issue.title}\n{issue.body}")
    return issue.confidential or labelled or bool(said)


def lead_for(issue: Issue, subject: str) -> Lead:
    by = one_line(issue.author.login, 100) if issue.author else "a deleted account"
    origin = Origin(source="upstream", number=issue.item.number, by=by, at=issue.created, url=one_line(issue.url, 500))
    credit = f"{_CREDIT}{by} on {issue.created:%Y-%m-%d}: {origin.url}"
    # Its reporter cannot be asked for a shorter one.
    body = inert(issue.body).strip()[: intake.MAX_BODY - len(credit)]
    title = one_line(issue.title, intake.MAX_TITLE)
    return Lead(kind="bug", subject=subject, name="bug", title=title, body=body + credit, origin=origin)


def is_worth_filing(lead: Lead, cases: Iterable[Case], now: datetime) -> bool:
    """Spam and repeats are left where they are. Adoption keeps its own pace, so it is never a flood."""
    earlier = [
        intake.Report(case.id, case.lead.title, _report(case.lead), case.opened)
        for case in cases
        if case.lead.kind == "bug"
    ]
    refusal = intake.screen(lead.title, _report(lead), earlier, now)
    return not refusal or refusal.clause == "intake.flood"


def _report(lead: Lead) -> str:
    return lead.body.rpartition(_CREDIT)[0] if lead.origin else lead.body
