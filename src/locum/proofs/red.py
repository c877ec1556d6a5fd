"""Whether new tests really, and repeatably, fail."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from locum import runners
from locum.proofs import edits, hollow, roles
from locum.proofs.bench import Bench
from locum.proofs.edits import Edit
from locum.rules import flaky
from locum.rules.changes import FileChange
from locum.rules.errors import Refusal
from locum.rules.layout import named_as_test
from locum.rules.results import Report, Result, counterparts
from locum.rules.text import some
from locum.system import progress
from locum.system.workshop import Workshop


class Reproduction(Struct, frozen=True, kw_only=True):
    """With no `tests` nothing was reproduced, and `reason` says why. `clause` is "flaky" where that is the cause."""

    tests: tuple[str, ...] = ()
    files: tuple[FileChange, ...] = ()
    output: str = ""
    reason: str = ""
    clause: str = ""


class Probe(Struct, frozen=True):
    verdict: Literal["red", "green", "unknown"]
    output: str


def reproduce(shop: Workshop, base: str, tree: str) -> Reproduction:
    """`tree` is the base with test files changed. A base that does not set up is a provisional Refusal."""
    sorted_ = roles.sort(shop.mandate.parts.values(), edits.read(shop.git, shop.git.diff(base, tree)))
    if others := [edit.path for edit in (*sorted_.source, *sorted_.harness)]:
        return Reproduction(reason=f"only tests, and new data or fixtures for them, may change: not {some(others)}")
    if not sorted_.tests:
        return Reproduction(reason="no test is new or changed")
    shop = shop.around(sorted_.tests[0].path)
    try:
        with progress.step("Running the new tests"), shop.prepared(base) as checkout:
            return _reproduce(Bench(shop, checkout), tree, sorted_)
    except Refusal as refusal:
        raise Refusal(refusal.clause, f"on the base, {refusal.message}", refusal.hint, provisional=True) from refusal


def _reproduce(bench: Bench, tree: str, sorted_: roles.Roles) -> Reproduction:
    tests = sorted_.tests
    if not all(named_as_test(edit.path) for edit in tests):
        before = bench.run()
    else:
        changed = [edit.path for edit in tests if not edit.change.added]
        before = bench.run(changed) if changed else Report()
    try:
        bench.switch(tree)
    except Refusal as refusal:
        return Reproduction(reason=f"with the new tests, {refusal.message}", output=refusal.hint)
    first = first_run(bench, before, tests)
    failing = newly_red(before, first)
    if not failing or first.unfinished:
        return Reproduction(reason=why_not_red(before, first), output=first.output)
    reports = [first, *(bench.rerun(failing) for _ in range(repeats(tests)))]
    if unsteady := wavering(failing, reports):
        return Reproduction(
            reason=flaky.reason(unsteady), clause=flaky.CLAUSE, output=flaky.detail(unsteady, first.output)
        )
    sound = [test for test in failing if not hollow.objection(sorted_, test)]
    if not sound:
        return Reproduction(reason=f"{failing[0].name} {hollow.objection(sorted_, failing[0])}", output=first.output)
    return Reproduction(
        tests=tuple(test.name for test in sound),
        files=tuple(edit.change for edit in tests),
        output=reports[-1].describe(sound),
        reason=f"{some([test.name for test in sound], 3)} failed in each of {len(reports)} runs",
    )


def probe(shop: Workshop, commit: str, reproduction: Reproduction) -> Probe:
    """One run of the reproduction's tests on another commit."""
    shop = shop.around(reproduction.files[0].path)
    tests = [Result(name, name.partition("::")[0] if "::" in name else "", "failed") for name in reproduction.tests]
    tree = shop.git.graft(commit, reproduction.files)
    files = {test.file for test in tests}
    try:
        with shop.prepared(commit, tree) as checkout:
            only = files if all(map(named_as_test, files)) else ()
            report = runners.run(shop, checkout, only, names=reproduction.tests)
    except Refusal as refusal:
        return Probe("unknown", f"{refusal.message}\n{refusal.hint}")
    by_name = {result.name: result for result in report.results}
    found = [by_name.get(test.name) or twin for test, twin in zip(tests, counterparts(tests, report), strict=True)]
    outcomes = {result and result.outcome for result in found}
    if outcomes & {"failed", "crashed"}:
        return Probe("red", report.output)
    return Probe("green" if outcomes == {"passed"} and not report.unfinished else "unknown", report.output)


def first_run(bench: Bench, before: Report, tests: Sequence[Edit]) -> Report:
    """Runs the changed test files; or all, where those show nothing and the change may act through other files."""
    present = [edit for edit in tests if not edit.change.deleted]
    code = [edit.path for edit in present if edit.language]
    report = bench.run(code) if code else Report()
    if newly_red(before, report) or (report.results and all(named_as_test(edit.path) for edit in present)):
        return report
    return bench.run() if present else report


def newly_red(before: Report, report: Report) -> list[Result]:
    red = [
        (new, old)
        for new, old in zip(report.results, counterparts(report.results, before), strict=True)
        if new.red and not (old and old.bad and new.failed_subtests <= old.failed_subtests)
    ]
    # A compile error takes the package's old tests down with the new ones.
    return [new for new, old in red if new.outcome != "unbuilt" or not old] or [new for new, _ in red]


def why_not_red(before: Report, report: Report) -> str:
    if report.unfinished:
        return f"on the base, the run of the new tests {report.unfinished}"
    known = {result.name for result in before.results if result.bad}
    if broken := next((result for result in report.results if result.bad and result.name not in known), None):
        return f"{broken.name} fails on the base neither on an assertion nor in the project's code: {broken.message}"
    return "no new or changed test fails on the base"


def repeats(tests: Sequence[Edit]) -> int:
    return 8 if hollow.depends_on_chance(tests) else 2


def wavering(tests: Sequence[Result], reports: Sequence[Report]) -> list[Result]:
    """Those that did not end the same way, on the same kind of exception, in each run."""
    histories = zip(tests, *(counterparts(tests, report) for report in reports), strict=True)
    return [test for test, *history in histories if len({result and result.ending for result in history}) > 1]
