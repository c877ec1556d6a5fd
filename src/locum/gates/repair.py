"""The gate for a build repair: the project's commands fail on the base and pass on the head, with no test lost."""

from functools import partial

from locum.gates import repair_census
from locum.gates.suite import Run, Suites, together
from locum.proofs import edits, roles, tampering
from locum.rules.changes import Check, all_passed
from locum.rules.community import Trial
from locum.rules.errors import Refusal
from locum.rules.mandate import Project
from locum.rules.results import Report
from locum.rules.text import count, inert, one_line, some


def trial(suites: Suites, part: str, commit: str, side: str = "base", *, twice: bool = False) -> Trial:
    """How one part's commands fare. With `twice`, tests that fail get another run, since a flaky one is no rot."""
    project = suites.shop.mandate.parts[part]
    if not (project.setup or project.build or project.test):
        reason = "it has no `setup`, `build` or `test`, so no change can be checked"
        return Trial(part=part, outcome="fails", step="mandate", reason=reason)
    found = _read(part, project, suites.run(part, commit, side))
    if twice and found.step == "test" and found.outcome == "works":
        with suites.prepared(part, commit, side) as checkout:
            return _read(part, project, suites.run_in(checkout, part, commit, side))
    return found


def _read(part: str, project: Project, run: Run) -> Trial:
    if isinstance(run, Refusal):
        return Trial(
            part=part,
            outcome="fails",
            step="setup" if run.clause == "project.setup" else "build" if run.clause == "project.build" else "mandate",
            reason=one_line(run.message, 600),
            output=inert(run.hint)[-4000:],
        )
    if not project.test:
        return Trial(part=part, outcome="works", step=None, reason="it sets up and builds, and has no tests")
    bad = [result for result in run.results if result.bad]
    output = inert(run.describe(bad))[:6000]
    if run.unusable:
        # A command that succeeds and reports nothing is not broken; it is the wrong command.
        broken = run.status or bad
        reason = f"`{project.test}` {run.unusable}"
        return Trial(part=part, outcome="fails", step="test" if broken else "mandate", reason=reason, output=output)
    reason = f"{count(run.passed, 'test')} passed"
    if bad:
        reason += f"; {len(bad)} already failing, which blocks nothing: {one_line(some([one.name for one in bad], 2))}"
    elif run.status:
        reason += f", but `{project.test}` exited with {run.status}"
    else:
        return Trial(part=part, outcome="works", step=None, reason=reason)
    return Trial(part=part, outcome="works", step="test", reason=reason, output=output)


def check(suites: Suites, base: str, head: str) -> list[Check]:
    """A change that is seen to tamper or to drop a test is not run at all."""
    git, projects = suites.shop.git, suites.shop.mandate.parts.values()
    change = roles.sort(projects, edits.read(git, git.diff(base, head)))
    if findings := tampering.find(projects, change, git.files(head)):
        return [Check("tampering", False, findings[0], detail="\n".join(findings))]
    if lost := list(repair_census.weakened(change)):
        return [_census(lost)]
    checks, mended = [], []
    for part in suites.affected(base, head):
        before, after = together(
            partial(trial, suites, part, base, twice=True), partial(trial, suites, part, head, "change")
        )
        mended += [before.reason] if before.needs_repair else []
        said = after.reason.replace("already failing, which blocks nothing", "failing")
        checks.append(
            suites.labelled(part, Check("suite", not after.step, f"with the change, {said}", "", after.output))
        )
        if not after.step:
            old, new = (
                run if isinstance(run := suites.recall(part, one), Report) else Report() for one in (base, head)
            )
            lost += repair_census.lost(suites.within(part), base, old, new, change)
    if not all_passed(checks):
        return checks
    if not mended:
        return [Check("proof", False, "nothing that it touches fails on the base, so there is no repair", "proof.none")]
    return [*checks, Check("proof", True, one_line(f"on the base, {'; '.join(mended)}", 600)), _census(lost)]


def _census(lost: list[str]) -> Check:
    if lost:
        return Check("repair", False, one_line(some(lost, 3), 600), "repair.tests")
    return Check("repair", True, "no test is lost")
