"""Repairing a build that has rotted. An agent edits; a lock file is still written only by its own tool."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress

from locum.agents import briefs
from locum.ecosystems import locks, tools
from locum.ecosystems.tools.bench import bench_for
from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.protocol import Blocked
from locum.exposure.scan import is_scanned
from locum.lanes import roles
from locum.rules import credit, scope
from locum.rules.changes import Draft, FileChange, require
from locum.rules.community import Trial
from locum.rules.errors import BadInput, Refusal
from locum.rules.text import one_line, some
from locum.rules.usage import Meter
from locum.system import progress
from locum.system.workshop import Workshop


def author(shop: Workshop, meter: Meter, broken: Sequence[Trial], base: str, earlier: Draft | None = None) -> Draft:
    """Goes on from `earlier`, if that is what is `broken`: one fault often hides the next.

    With no agent, all that can be mended is a lock file that has fallen behind its manifest.
    """
    git, mandate = shop.git, shop.mandate
    require([scope.granted(mandate, ["build-repair"])])
    start = earlier.tree if earlier else base
    edits = _ask(shop, meter, broken, base, start) if mandate.agents.author else []
    tree = git.graft(start, edits)
    stuck = [mandate.parts[trial.part].path for trial in broken if trial.step == "setup"]
    for lock in (path for path in git.files(base) if is_scanned(path) and locks.format_of(path) != "requirements"):
        tree = _relocked(shop, git.commit(tree, base, "Repair", shop.now), lock, edits, stuck) or tree
    if not git.diff(start, tree):
        roles.author_of(mandate)
        raise Refusal("role.medic", "the repair changed nothing")
    lines = earlier.body.splitlines()[:-1] if earlier else [f"Before, {trial.reason}." for trial in broken]
    lines.append(f"Changes {some([change.path for change in git.diff(base, tree)])}.")
    return Draft(tree=tree, title="Repair the build", body="\n".join(credit.disarmed(one_line(x, 600)) for x in lines))


def _ask(shop: Workshop, meter: Meter, broken: Sequence[Trial], base: str, tree: str) -> list[FileChange]:
    commands = [
        f"- In `{part.path}`, setup is `{part.setup or ''}` and build is `{part.build or ''}`. "
        f"CI files that you may change: {', '.join(part.build_files) or 'none'}"
        for part in shop.mandate.parts.values()
    ]
    brief = [
        briefs.prompts("repair") + "\n".join(commands),
        *(briefs.fenced("what failed", f"{trial.reason}\n\n{trial.output}") for trial in broken),
    ]
    edits = roles.write(shop, meter, "medic", brief, base, tree)
    require(scope.objections(shop.mandate, edits, "build-repair"))
    return [edit for edit in edits if not _is_generated(edit.path)]


def _is_generated(path: str) -> bool:
    """go.mod and requirements files are locks too, but ones that people write."""
    written = locks.format_of(path) in ("go", "requirements")
    return posixpath.basename(path) == "go.sum" or (is_scanned(path) and not written)


def _relocked(shop: Workshop, commit: str, lock: str, edits: Sequence[FileChange], stuck: Sequence[str]) -> str | None:
    """The tree with this lock brought up to date, if its manifest was edited or its part does not install."""
    folder = Folder(shop.git, commit, lock)
    with suppress(BadInput, Blocked):  # The gate shows what is wrong, in the words of the project's own commands.
        if tool := tools.tool_for(folder):
            manifests = {lock, *map(folder.path, tool.manifests(folder))}
            if shop.mandate.around(lock).path in stuck or any(edit.path in manifests for edit in edits):
                with progress.step(f"Locking {lock} again"), bench_for(shop, tool, folder) as bench:
                    return bench.relock([]).tree()
    return None
