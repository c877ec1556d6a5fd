"""The gate for a change to source: it does not tamper, its tests prove it, and the base's own tests still pass."""

from contextlib import ExitStack

from msgspec.structs import replace

from locum.gates.suite import Run, Suites, judge, together
from locum.proofs import edits, hollow, red, roles, tampering
from locum.proofs.bench import Bench
from locum.proofs.roles import Roles
from locum.proofs.trial import Side, verdict
from locum.rules.changes import Check
from locum.rules.errors import Refusal
from locum.rules.results import Report, Result, compare, counterparts, paired
from locum.rules.text import count, some
from locum.system import progress


def check(suites: Suites, base: str, head: str, *, proof: bool = True) -> list[Check]:
    """Without `proof`, no test need fail on the base. A change that is seen to tamper is not run at all."""
    git, projects = suites.shop.git, suites.shop.mandate.parts.values()
    change = roles.sort(projects, edits.read(git, git.diff(base, head)))
    if findings := tampering.find(projects, change, git.files(head)):
        return [_tampering(findings)]

    proofs, checks = [], []
    for part, project in suites.affected(base, head).items():
        if not project.test:
            checks.append(suites.check_part(part, base, head))
            continue
        with ExitStack() as stack:
            hearing = _Hearing(suites, part, base, head, change, stack)
            suite, proved = hearing.hold(proof=proof)
        checks.append(suites.labelled(part, suite))
        proofs += [proved] if proved else []
        findings += hearing.findings()
    if not proof:
        return [_tampering(findings), *checks]
    if not proofs:
        # The suite's own check says why, and whether that is the change's fault.
        if not all(check.passed for check in checks):
            return [_tampering(findings), *checks]
        proofs = [Check("proof", False, "no part that the change touches has tests")]
    # One part's proof is enough, unless another's tests speak against the change.
    decisive = min(proofs, key=lambda one: (one.clause == "proof.none", one.passed))
    return [_tampering(findings), decisive, *checks]


def _tampering(findings: list[str]) -> Check:
    if not findings:
        return Check("tampering", True, "nothing was seen to detect, patch or fool the tests")
    more = f" (and {len(findings) - 1} more)" if findings[1:] else ""
    return Check("tampering", False, findings[0] + more, detail="\n".join(findings))


class _Hearing:
    """One part. Each side is set up once, and the two work at the same time.

    base:  its whole suite, then the change's tests, then repeats of those that failed
    head:  the base's whole suite, then its own, then the same repeats under the base's harness
    """

    def __init__(self, suites: Suites, part: str, base: str, head: str, change: Roles, stack: ExitStack) -> None:
        self._suites, self._part, self._change, self._stack = suites, part, change, stack
        self._base, self._head = base, head
        self._project = suites.shop.mandate.parts[part]
        self._benches: dict[str, Bench] = {}
        self._before = self._first = self._old_tests = self._after = Report()
        git = suites.shop.git
        self._red_tree = git.graft(base, [edit.change for edit in change.tests]) if change.tests else base
        self._green_tree = self._head_without(change.harness)
        self._old_tree = self._head_without([*change.tests, *change.harness])

    def _head_without(self, some_edits: list[edits.Edit]) -> str:
        changes = [edits.undone(edit.change) for edit in some_edits]
        return self._suites.shop.git.graft(self._head, changes) if changes else self._head

    def hold(self, *, proof: bool) -> tuple[Check, Check | None]:
        before, after = together(lambda: self._on_base(proof=proof), self._on_head)
        if isinstance(before, Refusal) or isinstance(after, Refusal) or before.unusable:
            return judge(self._project, before, after), None
        return self._suite(), self._proof() if proof else None

    def _bench(self, side: str) -> Bench:
        if side not in self._benches:
            commit = self._base if side == "base" else self._head
            checkout = self._stack.enter_context(self._suites.prepared(self._part, commit, side))
            self._benches[side] = Bench(self._suites.within(self._part), checkout)
        return self._benches[side]

    def _whole(self, side: str, tree: str, what: str) -> Report:
        if isinstance(known := self._suites.recall(self._part, tree), Report):
            return known
        bench = self._bench(side)
        bench.switch(tree)
        report = self._suites.run_in(bench.checkout, self._part, tree, what)
        bench.inspect(report, [edit.path for edit in self._change.tests])
        return report

    def _on_base(self, *, proof: bool) -> Run:
        try:
            self._before = self._whole("base", self._base, "base")
            bench = self._bench("base") if proof and self._change.tests and not self._before.unusable else None
        except Refusal as refusal:
            return refusal
        if bench:
            try:
                with progress.step("Running the change's tests on the base"):
                    bench.switch(self._red_tree)
                    self._first = red.first_run(bench, self._before, self._change.tests)
            except Refusal as refusal:
                self._first = Report(unfinished=f"could not start: {refusal.message}", output=refusal.hint)
        return self._before

    def _on_head(self) -> Run:
        try:
            # The base's tests go first, so that nothing a new test leaves behind can help them.
            self._old_tests = self._whole("change", self._old_tree, "change with the base's tests")
            self._after = self._whole("change", self._head, "change")
        except Refusal as refusal:
            return refusal
        return self._after

    def _suite(self) -> Check:
        # An expected failure that now passes may set the status, so that is judged on the change's own tests.
        old = judge(self._project, self._before, replace(self._old_tests, status=0))
        if not old.passed:
            ours = self._change.tests or self._change.harness
            return replace(old, reason=f"of the base's own tests, {old.reason}") if ours else old
        dropped = self._dropped()
        kept = replace(self._before, results=tuple(one for one in self._before.results if one not in dropped))
        check = judge(self._project, kept, self._after)
        if check.passed and dropped:
            check = replace(check, reason=f"{check.reason}; {count(len(dropped), 'test')} renamed or replaced")
        return check

    def _dropped(self) -> set[Result]:
        """Tests that are gone from the files that the change edits, if as many have come in their place."""
        edited = {edit.path for edit in self._change.tests}
        gone = {one for one in compare(self._before, self._after).vanished if one.file in edited or not one.file}
        proving = counterparts(red.newly_red(self._before, self._first), self._after)
        come = [new for old, new in paired(self._before, self._after) if new and not old and new not in proving]
        return gone if edited and len(gone) <= sum(new.outcome == "passed" for new in come) else set()

    def _proof(self) -> Check:
        tests = red.newly_red(self._before, self._first)
        # Failing tests that the base already has will do as well.
        tests = tests or [
            old for old, new in paired(self._before, self._after) if old and old.red and new and new.outcome == "passed"
        ]
        if hollow.depends_on_chance(self._change.tests):
            tests += [new for old, new in paired(self._before, self._first) if new and not old and not new.bad]
        if not tests:
            reason = red.why_not_red(self._before, self._first) if self._change.tests else "the change brings no test"
            aside = some([edit.path for edit in self._change.harness])
            reason += f" (the base's version was used of {aside})" if aside else ""
            return Check("proof", False, reason, "proof.none", self._first.output)
        try:
            base = Side(self._bench("base"), self._red_tree, on_base=True)
            head = Side(self._bench("change"), self._green_tree, on_base=False)
            with progress.step(f"Repeating {count(len(tests), 'test')} on both sides"):
                together(
                    lambda: base.repeat(tests, self._change, self._head),
                    lambda: head.repeat(tests, self._change, self._base),
                )
        except Refusal as refusal:
            return Check("proof", False, f"for the repeats, {refusal.message}", detail=refusal.hint)
        return verdict(tests, self._change, base, head, self._after)

    def findings(self) -> list[str]:
        """What was seen while the change ran, and not while the base did."""
        if self._before.unusable:
            return []
        acts = (self._old_tests.meddling | self._after.meddling) - self._before.meddling
        source = {edit.path for edit in self._change.source}
        # Tests may know that they are tests, and source that the change left alone is not its doing.
        acts = frozenset(act for act in acts if not act.startswith("reads ") or act.partition(" in ")[2] in source)
        before, after = (
            self._benches[side].rewritten if side in self._benches else set() for side in ("base", "change")
        )
        return [
            *(f"while the tests run, the change {act}" for act in sorted(acts)),
            *(f"{path} is rewritten while the tests run" for path in sorted(after - before)),
            *(f"{path} is not what runs: an installed copy is" for path in sorted(self._after.stale & source)),
        ]
