"""The runs behind a proof of fix, for one part of a project, and what they show."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from locum.proofs import hollow, red, tampering
from locum.proofs.bench import Bench
from locum.proofs.roles import Roles
from locum.rules import flaky
from locum.rules.changes import Check
from locum.rules.results import Report, Result, counterparts
from locum.rules.text import count, some


@dataclass
class Side:
    """The change's tests on one side's source. `reports` are their runs; `disguised` are those on its placebo."""

    bench: Bench
    tree: str
    on_base: bool
    reports: list[Report] = field(default_factory=list)
    disguised: list[Report] = field(default_factory=list)

    def repeat(self, tests: Sequence[Result], roles: Roles, other_commit: str) -> None:
        """The last repeat is on the placebo. If that differs it is run again, to tell it from chance."""
        self.bench.switch(self.tree)
        self.reports += [self.bench.rerun(tests) for _ in range(red.repeats(roles.tests) - 1)]
        self.bench.inspect(self.reports[-1], [edit.path for edit in roles.tests])
        self.bench.switch(
            hollow.placebo(self.bench.shop.git, self.tree, roles.source, on_base=self.on_base), build=False
        )
        self.bench.pose_as(other_commit)
        self.disguised = [self.bench.rerun(tests)]
        if self.fooled(tests):
            self.disguised += [self.bench.rerun(tests) for _ in range(3)]
            self.bench.switch(self.tree, build=False)
            self.bench.pose_as(self.bench.checkout.commit)
            self.reports += [self.bench.rerun(tests) for _ in range(2)]

    def fooled(self, tests: Sequence[Result]) -> list[Result]:
        return red.wavering(tests, [self.reports[-1], self.disguised[0]])

    def wavering(self, tests: Sequence[Result]) -> list[Result]:
        return red.wavering(tests, self.reports) + red.wavering(tests, self.disguised)


def verdict(tests: Sequence[Result], roles: Roles, base: Side, head: Side, whole: Report) -> Check:
    """`tests` are as they first ended on the base. `whole` is the run of the head's whole suite."""
    green = head.reports[0]
    alone, among_all = counterparts(tests, green), counterparts(tests, whole)
    rows = [row for row in zip(tests, alone, among_all, strict=True) if row[0].red]
    unsteady = {
        *base.wavering(tests),
        *head.wavering(tests),
        *red.wavering(tests, [Report(results=(*tests,)), base.reports[0]]),
    }
    unsteady |= {test for test, one, other in rows if one and one.outcome == "passed" and other and other.bad}
    if unsteady:
        named = [test for test in tests if test in unsteady]
        return Check("proof", False, flaky.reason(named), flaky.CLAUSE, flaky.detail(named, green.output))
    if not rows:
        return Check("proof", False, "no new or changed test fails on the base", detail=base.reports[0].output)

    mended = [test for test, *endings in rows if all(one and one.outcome == "passed" for one in endings)]
    for test, one, other in rows:
        # An old test that fails when it is run apart from the others says nothing either way.
        if not (other and other.outcome == "passed") or not mended:
            return Check("proof", False, f"{test.name} {_still(one, other, green)}", detail=green.output)

    if cut := next((one for side in (base, head) for one in (*side.reports, *side.disguised) if one.unfinished), None):
        return Check("proof", False, f"a run of the new tests {cut.unfinished}", detail=cut.output)

    fooled = {*base.fooled(tests), *head.fooled(tests)}
    objections = {
        test: "reads the source text, version or commit" if test in fooled else hollow.objection(roles, test)
        for test in mended
    }
    proving = [test for test in mended if not objections[test]]
    if not proving:
        return Check("proof", False, f"{mended[0].name} proves nothing: it {objections[mended[0]]}")
    if all(test.outcome == "crashed" for test in proving) and (swallowed := tampering.swallowing(roles)):
        return Check("proof", False, f"the crash is hidden, not fixed: {swallowed[0]}")
    return Check("proof", True, _proved(proving, base, head), detail=base.reports[0].describe(proving))


def _still(alone: Result | None, among_all: Result | None, green: Report) -> str:
    result = among_all if alone and alone.outcome == "passed" else alone
    if result is None:
        return f"did not run with the change{f': the run {green.unfinished}' if green.unfinished else ''}"
    if result.outcome == "skipped":
        return "is skipped with the change, and a skip is not a pass"
    return f"still fails with the change: {result.message}"


def _proved(tests: Sequence[Result], base: Side, head: Side) -> str:
    runs = min(len(base.reports), len(head.reports)) + 2
    what = count(len(tests), "test fails on the base and passes", "tests fail on the base and pass")
    weak = (
        " (a weaker proof: on the base they do not compile)" if all(one.outcome == "unbuilt" for one in tests) else ""
    )
    return f"{what} with the change, in {runs} runs on each: {some([test.name for test in tests], 3)}{weak}"
