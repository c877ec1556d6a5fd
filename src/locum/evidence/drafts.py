"""Drafts of the three reports of Article 14(2), as plain text for a person to complete and submit."""

from collections.abc import Iterator
from datetime import datetime

from locum.rules.cra import Assessment, Clock, Manufacturer, Report
from locum.rules.dependencies import Finding
from locum.rules.text import one_line

_TITLES: dict[Report, str] = {
    "early-warning": "Early warning of an actively exploited vulnerability, under Article 14(2)(a)",
    "notification": "Vulnerability notification, under Article 14(2)(b)",
    "final-report": "Final report on an actively exploited vulnerability, under Article 14(2)(c)",
}
_CONFIDENTIAL = "CONFIDENTIAL DRAFT. Locum has submitted nothing. Check every line, and complete those in brackets."
_DRILL = "DRILL. This flaw does not exist. Do not submit this."

Field = tuple[str, str]


def drafts(assessment: Assessment, maker: Manufacturer, product: str, *, drill: bool = False) -> dict[Report, str]:
    """Only what the records show is stated. What a person must judge is left open."""
    particular = {"early-warning": _early_warning, "notification": _notification, "final-report": _final_report}
    made = {}
    for clock in assessment.clocks:
        fields = [*_common(assessment, maker, product, clock), *particular[clock.report](assessment, maker)]
        heading = f"{_DRILL if drill else _CONFIDENTIAL}\n\n{_TITLES[clock.report]} of Regulation (EU) 2024/2847\n"
        made[clock.report] = "\n".join([heading, *(f"{name}\n  {one_line(text, 4000)}\n" for name, text in fields)])
    return made


def _common(assessment: Assessment, maker: Manufacturer, product: str, clock: Clock) -> Iterator[Field]:
    yield "To", f"{maker.csirt or _open('the coordinating CSIRT')} and ENISA, through the single reporting platform"
    yield "Due by", _time(clock.due) if clock.due else "14 days after a corrective or mitigating measure is available"
    yield "Manufacturer", f"{maker.name}; contact: {maker.contact or _open('a name and an address')}"
    yield (
        "Product",
        f"{product}, as built from commit {assessment.listed.commit}; {_open('versions on the market')}",
    )
    yield "Vulnerability", ", ".join(sorted(assessment.ids, key=lambda name: (name != assessment.flaw, name)))
    if aware := assessment.aware:
        yield "Became aware", f"{_time(aware.at)}, as recorded by {aware.by} ({aware.role})"
    for report, submitted in assessment.submitted.items():
        if report != clock.report:
            yield f"Already submitted: {report}", f"{_time(submitted.at)} by {submitted.by}. {submitted.note}"


def _early_warning(assessment: Assessment, maker: Manufacturer) -> Iterator[Field]:
    yield "Component", "; ".join(dict.fromkeys(map(_component, assessment.listed.findings)))
    yield "Evidence of exploitation", _exploitation(assessment)
    yield "Member States where it is available", ", ".join(maker.member_states) or _open("where known")


def _notification(assessment: Assessment, maker: Manufacturer) -> Iterator[Field]:
    yield from _early_warning(assessment, maker)
    yield "General nature of the vulnerability", _summary(assessment)
    yield "General nature of the exploit", _open("how it is being used against the product, as far as is known")
    yield "Corrective or mitigating measures taken", _measures(assessment)
    advice = "Move to a version with the measures above. " if assessment.remedies else ""
    yield "Measures that users can take", advice + _open("what users can do themselves")
    yield "Sensitivity of this information", _open("how sensitive you consider it, and why")


def _final_report(assessment: Assessment, _: Manufacturer) -> Iterator[Field]:
    findings = assessment.listed.findings
    worst = max(findings, key=lambda finding: finding.cvss or 0)
    score = f" (CVSS {worst.cvss})" if worst.cvss else ""
    yield "Description", f"{'; '.join(dict.fromkeys(map(_component, findings)))}: {_summary(assessment)}"
    yield "Severity", f"The advisory rates the component's flaw as {worst.severity}{score}. {_open('in the product')}"
    yield "Impact", _open("what it let an attacker do, and to whom")
    yield "Malicious actor", _open("who has exploited it, where that is known")
    yield "Security update or other corrective measures", _measures(assessment)
    yield "Users informed, under Article 14(8)", _open("when and how")


def _component(finding: Finding) -> str:
    return f"{finding.package} {finding.version} ({finding.ecosystem})"


def _summary(assessment: Assessment) -> str:
    summaries = (finding.summary for finding in assessment.listed.findings)
    return next(filter(None, summaries), _open("the advisory has no summary"))


def _exploitation(assessment: Assessment) -> str:
    listed = any(finding.kev for finding in assessment.listed.findings)
    catalogue = "CISA's catalogue of known exploited vulnerabilities lists the component's flaw. " if listed else ""
    return catalogue + ((assessment.aware and assessment.aware.note) or _open("what shows it in this product"))


def _measures(assessment: Assessment) -> str:
    if taken := [f"{_time(remedy.at)}: {remedy.note.removesuffix('.')}." for remedy in assessment.remedies]:
        return " ".join(taken)
    fixes = dict.fromkeys(f"{one.package} {one.fixed}" for one in assessment.listed.findings if one.fixed)
    upstream = f"It is fixed upstream in {', '.join(fixes)}." if fixes else "No upstream fix was known."
    return f"None is recorded. {upstream} {_open('what is being done')}"


def _open(what: str) -> str:
    return f"[TO COMPLETE: {what}]"


def _time(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M} UTC"
