"""Test runners, each read through its own reporting."""

import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from locum.rules.errors import BadInput
from locum.rules.results import Report, Result
from locum.rules.text import inert
from locum.runners import go, junit, sessions
from locum.runners.entries import Judge
from locum.runners.go import warm_up
from locum.system.checkout import OUT, Checkout
from locum.system.workshop import Workshop

__all__ = ["run", "warm_up"]

_REPORTERS = "/locum/reporters"


def run(shop: Workshop, checkout: Checkout, only: Collection[str] = (), *, names: Collection[str] = ()) -> Report:
    """Runs the project's test command in a checkout that is set up.

    `only` (files, from the top of the repository) and `names` narrow the run, as far as its runner allows.
    """
    command = shop.project.test
    if command is None:
        raise BadInput("the mandate names no `test` command")
    shutil.rmtree(checkout.out)
    checkout.out.mkdir()
    for kind, wanted in (("files", only), ("names", names)):
        (checkout.out / kind).write_text("".join(f"{line}\n" for line in wanted), "utf-8", "surrogateescape")
    done = shop.sandbox.run(
        checkout,
        ["sh", f"{_REPORTERS}/run.sh", command],
        services=True,
        env={"LOCUM_JUNIT": f"{OUT}/junit.xml"},
        mounts={_REPORTERS: Path(__file__).with_name("reporters")},
    )
    try:
        ended = [*sessions.read(checkout), *go.read(checkout)]
        ended += junit.read(checkout, shop.project.path, [session for session in ended if session.tests])
    except (BadInput, ValueError, RecursionError) as error:
        return Report(unfinished=f"left a report that cannot be read ({error})", output=inert(done.tail()))

    unfinished = next((f"ended early ({session.early})" for session in ended if session.early), "")
    if done.stopped_by:
        unfinished = done.ending
    elif not ended:
        unfinished = f"{done.ending} and left no test report"
    judge = Judge(shop.project, checkout)
    results = _numbered(judge.result(entry) for session in ended for entry in session.tests)
    return Report(
        results=tuple(result for result in results if not only or not result.file or result.file in only),
        unfinished=unfinished,
        status=done.status,
        output=inert("\n".join([*(session.output for session in ended), done.tail()]).strip()[-2000:]),
        seconds=done.seconds,
        meddling=frozenset(act for session in ended for act in session.meddling),
        stale=frozenset(path for session in ended for path in session.stale),
    )


def _numbered(results: Iterable[Result]) -> Iterator[Result]:
    """Two tests may share a name, and one command may run a suite twice."""
    seen: Counter[str] = Counter()
    for result in results:
        seen[result.name] += 1
        yield result if seen[result.name] == 1 else replace(result, name=f"{result.name} ({seen[result.name]})")
