"""`locum prove`."""

from typing import TYPE_CHECKING, Annotated

from locum.cli.options import Argument, Option
from locum.cli.output import HERE, Directory, Json, perform, say

if TYPE_CHECKING:
    from locum.proofs.upstream import Proof

_HEADINGS = {
    "advisory": ("{id} is proved fixed", "good"),
    "release": ("The release is proved to change behaviour, but not to fix {id}", "warn"),
    "none": ("There is no proof for {id}", "bad"),
}


def prove(
    package: Annotated[str, Argument(help="pkg:pypi/NAME or pkg:golang/MODULE.")],
    old: Annotated[str, Argument(help="The affected version.")],
    new: Annotated[str, Argument(help="The fixed version.")],
    advisory: Annotated[str, Option(metavar="ID", help="The flaw, by any of its ids.")],
    upstream: Annotated[
        str | None, Option(metavar="PATH_OR_URL", help="The package's git repository, or `off` to use none.")
    ] = None,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Run a fixed release's new tests on both releases."""
    from locum.proofs.upstream.alone import prove_release

    if upstream and upstream != "off" and "://" not in upstream:
        upstream = str((directory / upstream).absolute())
    perform(
        lambda: prove_release(package, old, new, advisory, upstream),
        _show,
        as_json,
        lambda proof: int(proof.proof == "none"),
    )


def _show(proof: "Proof") -> None:
    heading, tone = _HEADINGS[proof.proof]
    say(f"{heading.format(id=proof.id)}: {proof.reason}.", tone)
    for test in proof.tests:
        say(f"  {test}")
