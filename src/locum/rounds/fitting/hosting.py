"""`locum init --forge`: a mandate that names the forge, and the CI that runs it."""

from datetime import date
from pathlib import Path

from msgspec.structs import replace

from locum.rounds import pipelines
from locum.rounds.fitting import Written, forge, initialise_once, repository_at, wording
from locum.rounds.pipelines.source import Source
from locum.rules.errors import BadInput
from locum.rules.forge import Kind


def initialise_for(folder: Path, kind: Kind, source: str | None, today: date) -> Written:
    """A mandate that is there already stays as it is, and the CI is fitted to it."""
    git, pinned = repository_at(folder), Source.find(source)
    origin = forge.of_origin(git, kind)
    written = initialise_once(folder, today, origin)
    mandate = written.read()
    if mandate.forge and mandate.forge.kind != kind:
        raise BadInput(
            f"the mandate names {mandate.forge.kind} as its forge, not {kind}", "Change its [forge] table first."
        )

    pipeline = pipelines.write(git.path, kind, mandate, mandate.forge or origin, pinned, today)
    if not (mandate.forge or origin):
        pipeline.notices.append(
            f"This clone's origin is no project on a server. Make it one, then run `locum init --forge {kind}` "
            "again for the mandate's [forge] table and the commands that install the keys."
        )
    if not any(person.startswith("@") for person in mandate.maintainers):
        pipeline.notices.append(
            'Add each maintainer\'s "@login" to `maintainers`: on a forge, only a login can approve or hold.'
        )
    return replace(
        written, pipeline=pipeline, table=wording.forge_table(origin) if origin and not mandate.forge else None
    )
