"""`locum explain`."""

from typing import TYPE_CHECKING

from locum.cli.evidence import show_checks, show_flaws, show_output
from locum.cli.output import HERE, Directory, Json, perform, say, table
from locum.cli.rounds import TONES
from locum.rules.text import one_line, some

if TYPE_CHECKING:
    from locum.rounds.explaining import Explanation


def explain(case: str, directory: Directory = HERE, as_json: Json = False) -> None:
    """Tell a case's story, with its evidence."""
    from locum.rounds import explaining

    perform(lambda: explaining.explain(directory, case), _show, as_json)


def _show(told: "Explanation") -> None:
    case = told.case
    say(f"{case.id}: {case.title}", "strong")
    say(
        " ".join(filter(None, (case.state, case.clause and f"under {case.clause}")))
        + (f": {case.reason}" if case.reason else ""),
        TONES.get(case.state, ""),
    )
    facts = [
        ("commit", case.commit),
        ("branch", told.branch),
        ("moves", ", ".join(map(str, told.moves))),
        ("class", " and ".join(told.powers)),
        ("level", told.level and f"{told.level.level}: {told.level.why}"),
        ("deadline", case.deadline and f"{case.deadline:%Y-%m-%d %H:%M} UTC"),
        *(("pinned", f"{test['path']} sha256:{test['sha256']}") for test in told.findings.get("pinned", ())),
        ("culprit", told.findings.get("culprit")),
        *(
            ("proof", f"{proof['id']}: {proof['proof']}; {proof.get('reason') or some(proof['tests'])}")
            for proof in told.proofs
        ),
        *((role, ", ".join(names)) for role, names in told.people.items()),
        *told.links.items(),
        ("next", case.action),
    ]
    table([(name, one_line(value, 600)) for name, value in facts if value])
    if told.flaws:
        say("\nFlaws", "strong")
        show_flaws(told.flaws)
    for heading, checks in (("Key 1", told.key1), ("Key 2", told.key2)):
        if checks:
            say(f"\n{heading}", "strong")
            show_checks(checks)
    texts = {
        "Report": told.report,
        "Plan": told.findings.get("plan"),
        "Before the change": told.red,
        "After the change": told.green,
        "Explanation": told.findings.get("explanation"),
        "Detail": told.output,
    }
    for heading, text in texts.items():
        if text:
            show_output(heading, text)
    say("\nStory", "strong")
    table([(f"#{moment.entry}", f"{moment.at:%Y-%m-%d %H:%M}", one_line(moment.text, 400)) for moment in told.story])
