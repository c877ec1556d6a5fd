"""From a failing test to the revert of the commit that broke it."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from msgspec.structs import replace

from locum import agents
from locum.agents import briefs
from locum.lanes import bug, incident_search, revert, roles
from locum.lanes.bug_progress import ABSENT, Progress, as_edits
from locum.proofs import red
from locum.rules.changes import Draft, FileChange, Lead
from locum.rules.errors import Outage, Refusal
from locum.rules.text import count, inert, one_line
from locum.rules.usage import Meter
from locum.system.checkout import checked_out
from locum.system.progress import step
from locum.system.workshop import Workshop

MAX_COMMITS = 1000
_MAX_SUSPECTS = 8
_MAX_SHOWN = 60_000


def author(
    shop: Workshop,
    meter: Meter,
    lead: Lead,
    base: str,
    *,
    tests: Mapping[str, str],
    saved: Progress | None,
    save: bug.Save,
) -> Draft:
    """`tests` maps paths to their text. Without any, the author agent writes one."""
    progress = saved or Progress()
    if not tests:
        progress = bug.reproduce(shop, meter, lead, base, progress, save)
    elif progress.base != base:
        save(progress := _pin_supplied(shop, base, tests, progress))
    if not progress.green:
        save(progress := _find_culprit(shop, base, progress))
    if not progress.explanation:
        facts = f"{lead.title}\n\n{lead.body}\n\nThese tests fail, and pass once the change is undone:\n{progress.red}"
        if explanation := explain(shop, meter, facts, progress.culprit, base=base):
            save(replace(progress, explanation=explanation))
    return revert.author(shop.git, base, progress.culprit, ())


def explain(shop: Workshop, meter: Meter, brief_facts: str, commit: str, *, base: str | None = None) -> str:
    """Empty without an agent. A recovery never waits for words, so an agent's failure is only noted.

    The agent works in `base`, or else in `commit`. That one must be on the default branch.
    """
    agent = shop.mandate.agents.author or shop.mandate.agents.analyst
    if agent is None:
        return ""
    change = shop.git.log([commit], "-1")[0]
    patch = shop.git.patch(change.parents[0], commit) if change.parents else ""
    brief = [
        briefs.fenced("what happened", brief_facts),
        briefs.fenced(f"the message of commit {commit}", change.message),
        briefs.fenced("its diff" if len(patch) <= _MAX_SHOWN else "the start of its diff", patch[:_MAX_SHOWN]),
    ]
    try:
        with checked_out(shop.git, base or commit) as checkout:
            answer = agents.ask(shop, agent, "incident", "\n\n".join(brief), checkout, meter)
    except (Outage, Refusal) as error:
        return f"No explanation: {error.message}."
    return inert(answer.reason if answer.ok else f"No explanation: {answer.reason}").strip()


def _pin_supplied(shop: Workshop, base: str, tests: Mapping[str, str], progress: Progress) -> Progress:
    git, files = shop.git, shop.git.files(base)
    edits, known = [], []
    for name, text in tests.items():
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not name.isprintable():
            raise Refusal("incident.test", f"{one_line(name)} is not a path inside the repository")
        if not roles.is_test(shop.mandate, str(path)):
            raise Refusal("incident.test", f"{one_line(name)} does not match the mandate's `tests` patterns")
        blob = git.write_blob(text.encode())
        edits.append(FileChange(str(path), ABSENT[0], "100644", ABSENT[1], blob))
        if files.get(str(path)) == blob:
            known.append(FileChange(str(path), "100644", ABSENT[0], blob, ABSENT[1]))
    # Only new tests count as a reproduction, and the one supplied may be the project's own.
    without = git.commit(git.graft(base, known), base, "Without the supplied tests", shop.now) if known else base
    return replace(bug.pin_if_red(shop, without, edits, progress), base=base)


def _find_culprit(shop: Workshop, base: str, progress: Progress) -> Progress:
    reproduction = red.Reproduction(tests=progress.failing, files=tuple(as_edits(shop.git, progress.pinned)))

    def cured_by_undoing(commit: str) -> Progress | None:
        undone = shop.git.commit(revert.undo(shop.git, commit, base), base, "Undone", shop.now)
        with step(f"Testing without {commit[:10]}"):
            probe = red.probe(shop, undone, reproduction)
        if probe.verdict != "green":
            return None
        explanation = progress.explanation if commit == progress.culprit else ""
        return replace(progress, culprit=commit, green=probe.output or "passed", explanation=explanation)

    if progress.culprit and (found := cured_by_undoing(progress.culprit)):
        return found

    history = [commit.id for commit in shop.git.log([base], "--first-parent", f"-{MAX_COMMITS}")]

    def colour_at(number: int) -> incident_search.Colour:
        with step(f"Testing {history[number][:10]}"):
            return red.probe(shop, history[number], reproduction).verdict

    suspects = [history[number] for number in incident_search.suspects(len(history), colour_at)]
    if not suspects:
        raise Refusal(
            "incident.no-culprit",
            f"no commit was found, among the last {len(history)}, on which the test passes",
            "If it never worked there is nothing to revert. Report it as a bug.",
        )
    conflicts = []
    for commit in suspects[:_MAX_SUSPECTS]:
        try:
            if found := cured_by_undoing(commit):
                return found
        except Refusal as conflict:
            conflicts.append(conflict)
    if conflicts:
        raise conflicts[0]
    where = f"the {count(len(suspects), 'commit')} up to " if len(suspects) > 1 else ""
    raise Refusal(
        "incident.not-cured",
        f"the test broke with {where}{suspects[0][:10]}, but no single revert that was tried makes it pass",
        "Report it as a bug.",
    )
