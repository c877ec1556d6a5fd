"""From a report to a fix, in three runs that share nothing but what code hands from one to the next."""

import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from locum import agents
from locum.agents import briefs
from locum.lanes import roles
from locum.lanes.bug_progress import Progress, as_edits, pin
from locum.proofs import red
from locum.rules import scope
from locum.rules.changes import Draft, FileChange, Lead
from locum.rules.errors import Refusal
from locum.rules.text import inert, one_line, some
from locum.rules.usage import Meter
from locum.system.checkout import checked_out
from locum.system.workshop import Workshop

__all__ = ["Progress", "author", "pin_if_red", "reproduce"]

Save = Callable[[Progress], None]

_GROUNDS = ("feature", "dependency", "too-thin", "not-a-bug", "off-limits", "instructions", "spam")
# In a commit message a forge acts on these: it notifies people, closes issues or skips CI. Locum reads the last.
_ACTED_ON = re.compile(
    r"(?<=@)(?=\w)|(?<=[#!])(?=\d)|(?<=:)(?=//)|(?<=\[)(?=(?:skip|no|ci|actions)\b)|(?<=This reverts)(?= commit)",
    re.IGNORECASE,
)


def author(shop: Workshop, meter: Meter, lead: Lead, base: str, *, saved: Progress | None, save: Save) -> Draft:
    roles.author_of(shop.mandate)
    progress = saved or Progress()
    if not progress.plan:
        save(progress := replace(progress, plan=_triage(shop, meter, lead, base)))
    progress = reproduce(shop, meter, lead, base, progress, save)

    tested = shop.git.graft(base, as_edits(shop.git, progress.pinned))
    brief = [
        *_story(lead, progress),
        briefs.fenced("the tests that must pass", "\n".join(progress.failing)),
        briefs.fenced("how they were added", shop.git.patch(base, tested)),
        briefs.fenced("how they fail", progress.red),
    ]
    edits = roles.write(shop, meter, "fix", brief, base, tested)
    roles.vet(shop.mandate, "fix", edits, progress.paths)
    lines = (f"Changes {some([edit.path for edit in edits])}.", f"Tested in {some(progress.paths)}.")
    return Draft(
        tree=shop.git.graft(tested, edits),
        title=_quiet(f"Fix: {lead.title}", 72),
        body="\n".join(_quiet(line, 600) for line in lines),
    )


def reproduce(shop: Workshop, meter: Meter, lead: Lead, base: str, progress: Progress, save: Save) -> Progress:
    """Pinned tests that fail on `base`: the saved ones if they still fit it, or else new ones."""
    if progress.pinned and progress.base == base:
        return progress
    files = shop.git.files(base)
    if progress.pinned and all(files.get(test.path) == test.replaces for test in progress.pinned):
        progress = pin_if_red(shop, base, as_edits(shop.git, progress.pinned), progress)
    else:
        try:
            edits = roles.write(shop, meter, "reproduce", _story(lead, progress), base)
        except agents.CutShort as cut:
            # Whether a test fails is for code to say, so one that was saved in time needs no word from its author.
            try:
                progress = pin_if_red(shop, base, cut.edits, progress)
            except Refusal:
                raise cut from None
        else:
            progress = pin_if_red(shop, base, edits, progress)
    save(progress)
    return progress


def pin_if_red(shop: Workshop, base: str, edits: Sequence[FileChange], progress: Progress) -> Progress:
    roles.vet(shop.mandate, "reproduce", edits)
    pinned = pin(shop.git, edits)
    found = red.reproduce(shop, base, shop.git.graft(base, edits))
    if not found.tests:
        raise Refusal(found.clause or "reproduce.not-red", f"the bug was not reproduced: {found.reason}", found.output)
    return replace(progress, pinned=pinned, failing=tuple(found.tests), base=base, red=found.output, green="")


def _triage(shop: Workshop, meter: Meter, lead: Lead, base: str) -> str:
    brief = f"{briefs.project(shop.mandate)}\n\n{briefs.report(lead)}"
    with checked_out(shop.git, base) as checkout:
        answer = agents.ask(shop, roles.author_of(shop.mandate), "triage", brief, checkout, meter)
    said = inert(answer.reason).strip()
    for path in answer.files:
        if clause := scope.forbidding_clause(shop.mandate, path.removeprefix("./")):
            raise Refusal(clause, f"a fix would change {one_line(path)}, which {clause} forbids", said)
    if not answer.ok:
        ground = answer.clause if answer.clause in _GROUNDS else "declined"
        raise Refusal(f"triage.{ground}", f"triage turned it down: {one_line(said, 400)}", said)
    return said or "None was given."


def _story(lead: Lead, progress: Progress) -> list[str]:
    plan = [briefs.fenced("the plan from triage, which may be wrong", progress.plan)] if progress.plan else []
    return [briefs.report(lead), *plan]


def _quiet(text: str, limit: int) -> str:
    return one_line(_ACTED_ON.sub("\u00b7", one_line(text, limit)), limit)
