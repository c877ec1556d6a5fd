"""Whether a project can run a flaw: `reached` with a path, `cleared` by a sound rule, or `unknown`.

The evidence for `cleared` is the list of what the rule assumes.
"""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from locum.exposure.reach.project import Project, undecided
from locum.exposure.reach.shipping import sort_out
from locum.rules.dependencies import Finding
from locum.rules.errors import LocumError

if TYPE_CHECKING:
    from locum.advisories import Advisories
    from locum.rules.mandate import Deployment
    from locum.rules.usage import Meter
    from locum.system.workshop import Workshop


def shallow(
    findings: Sequence[Finding], files: Collection[str], read: Callable[[str], bytes | None], deployment: "Deployment"
) -> list[Finding]:
    """From the project's own files alone. None is read unless a lock says that a flawed package does not ship."""
    return sort_out(Project(files, lambda paths: [read(path) for path in paths]), findings, deployment)


def deep(
    shop: "Workshop",
    advisories: "Advisories",
    commit: str,
    findings: Sequence[Finding],
    *,
    meter: "Meter | None" = None,
) -> list[Finding]:
    """The same findings in the same order, judged with the dependencies' code too. A failure leaves them unknown."""
    from locum.exposure.reach import analyst, go, python

    blobs = shop.git.files(commit)
    project = Project(blobs, lambda paths: shop.git.read_many([blobs.get(path, "0" * 40) for path in paths]))
    judged = dict(zip(findings, sort_out(project, findings, shop.mandate.deployment), strict=True))
    waiting: dict[tuple[str, str], list[Finding]] = {}
    for given, finding in judged.items():
        if finding.reach != "cleared" and not finding.malware and finding.file in blobs:
            waiting.setdefault((finding.ecosystem, finding.file), []).append(given)
    for (ecosystem, _), group in waiting.items():
        flaws = [judged[given] for given in group]
        try:
            if ecosystem == "Go":
                flaws = go.judge(shop, advisories, commit, project, flaws)
            elif ecosystem == "PyPI":
                flaws = python.judge(shop, advisories, commit, project, flaws)
                flaws = analyst.consult(shop, advisories, commit, project, flaws, meter) if meter else flaws
        except LocumError as error:
            flaws = [undecided(flaw, error.message) for flaw in flaws]
        judged.update(zip(group, flaws, strict=True))
    return [judged[finding] for finding in findings]
