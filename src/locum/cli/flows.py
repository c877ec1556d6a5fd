"""`locum flows`."""

from typing import TYPE_CHECKING, Annotated

from locum.cli.options import Option
from locum.cli.output import HERE, Directory, Json, perform, say, table

if TYPE_CHECKING:
    from locum.rounds.cataloguing import Listing


def flows(
    sync: Annotated[bool, Option("--sync", help="Also publish them to the AI Catalog, and enable them.")] = False,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Check the GitLab Duo flows' tools and routes."""
    from locum.rounds.cataloguing import review

    perform(lambda: review(directory, sync=sync), _show, as_json, lambda listing: int(not listing.ok))


def _show(listing: "Listing") -> None:
    table([(item.name, "faulty" if item.faults else item.catalog or "sound", item.path) for item in listing.items])
    for item in listing.items:
        for fault in item.faults:
            say(f"{item.path}: {fault}", "bad")
