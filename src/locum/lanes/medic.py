"""Repairing a change that breaks the build or the suite."""

from collections.abc import Sequence

from msgspec.structs import replace

from locum.agents import briefs
from locum.lanes import roles
from locum.rules.changes import Check, Draft
from locum.rules.errors import Refusal
from locum.rules.text import one_line, some
from locum.rules.usage import Meter
from locum.system.workshop import Workshop


def can_mend(failed: Sequence[Check]) -> bool:
    """Any other check is a verdict, and retrying against a verdict only teaches an agent to get round it.

    A suite that is broken on the base fails provisionally, and is not this change's to mend.
    """
    return bool(failed) and all(check.name == "suite" and not check.provisional for check in failed)


def mend(
    shop: Workshop, meter: Meter, base: str, draft: Draft, failed: Sequence[Check], pinned: Sequence[str]
) -> Draft:
    """One try. The result is a model's work, so no recipe can replay it."""
    if not can_mend(failed):
        raise Refusal("role.medic", "the medic is called only for a build or suite that the change broke")
    changed = [change.path for change in shop.git.diff(base, draft.tree)]
    summary = "\n".join([draft.title, "", draft.body, "", *map(str, draft.moves), "Files:", *changed])
    brief = [
        briefs.fenced("the change", summary),
        *(briefs.fenced("what failed", f"{check.reason}\n\n{check.detail}") for check in failed),
    ]
    edits = roles.write(shop, meter, "medic", brief, base, draft.tree)
    roles.vet(shop.mandate, "medic", edits, pinned)
    note = f"To keep the build and the tests passing, an agent then edited {some([edit.path for edit in edits])}."
    body = f"{draft.body}\n\n{one_line(note, 600)}".strip()
    return replace(draft, tree=shop.git.graft(draft.tree, edits), body=body, recipe=None)
