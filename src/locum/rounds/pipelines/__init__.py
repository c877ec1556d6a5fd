"""The CI that runs Locum on a forge."""

import os
from datetime import date, timedelta
from pathlib import Path
from typing import Literal

from msgspec import Struct

from locum.rounds.pipelines import actions, duo, gitlab
from locum.rounds.pipelines.plan import Stages, render
from locum.rounds.pipelines.source import Source
from locum.rules.forge import Forge, Kind
from locum.rules.mandate import Mandate
from locum.system import custody, signing


class File(Struct, frozen=True):
    """A file that was there already is `current`, or is `kept` although Locum would write it differently now."""

    path: str
    outcome: Literal["written", "extended", "current", "kept"]


class Pipeline(Struct, frozen=True):
    """`commands` is a shell script that installs the secrets; it is empty while the project's address is unknown."""

    files: list[File]
    source: str
    commands: str
    notices: list[str]


def write(top: Path, kind: Kind, mandate: Mandate, forge: Forge | None, source: Source, today: date) -> Pipeline:
    """Overwrites nothing."""
    stages = Stages.of(mandate)
    plan = gitlab.plan(top, stages) if kind == "gitlab" else actions.plan(top, kind, stages)
    if kind == "gitlab":
        duo.extend(plan, top, mandate)
    plan.files |= source.files(plan.folder, sorted({*stages.extras, *plan.extras}), today)
    files = [File(path, _create(top / path, content)) for path, content in plan.files.items()]
    for path, content in plan.extended.items():
        (top / path).write_bytes(content)
        files.append(File(path, "extended"))

    commands = ""
    if forge:
        # The token must outlast the term, since the round that stands down needs it. GitLab allows a year.
        expires = min(max(mandate.until, today) + timedelta(days=30), today + timedelta(days=364))
        keys = {role: signing.key_path(role, getattr(mandate.keys, role)) for role in custody.VARIABLES}
        script = render(f"{kind}.sh", forge=forge, stages=stages, keys=keys, expires=expires, plan=plan)
        # A shell of its own leaves no key in the user's, and the brackets keep its commands from reading the rest.
        commands = f"sh <<'LOCUM'\n(\nset -e\n{script})\nLOCUM"
    if mandate.release and not stages.releases:
        plan.notices.append(
            "A local target would end with its CI job, so there is no release job. "
            "Run `locum run --stage release` from cron on the machine that serves it."
        )
    return Pipeline(files, source.address or f"a copy of this installation in {plan.folder}", commands, plan.notices)


def _create(path: Path, content: bytes) -> Literal["written", "current", "kept"]:
    if os.path.lexists(path):
        return "current" if path.is_file() and path.read_bytes().splitlines() == content.splitlines() else "kept"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return "written"
