"""Where releases run."""

from pathlib import Path

from locum.rules.errors import BadInput
from locum.system.workshop import Workshop
from locum.targets.protocol import Target


def open_target(shop: Workshop, folder: Path) -> Target:
    """The mandate's target. A local one keeps its builds, processes and data in `folder`."""
    release = shop.mandate.release
    if release and release.target == "local":
        from locum.targets.local import LocalTarget

        return LocalTarget(shop, folder)
    if release and release.target == "cloud-run" and release.cloud_run:
        from locum.targets.cloud_run.target import CloudRunTarget

        return CloudRunTarget(shop, release, release.cloud_run)
    raise BadInput("the mandate runs no service", 'Give it a [release] table with target = "local" or "cloud-run".')
