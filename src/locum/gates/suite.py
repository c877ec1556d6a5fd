"""The project's own suite, compared test by test with the base's."""

import posixpath
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Lock
from typing import TypeVar

from msgspec.structs import replace

from locum import runners
from locum.ecosystems import locks
from locum.rules.changes import Check
from locum.rules.errors import Outage, Refusal
from locum.rules.layout import holds
from locum.rules.mandate import Project
from locum.rules.results import Report, compare
from locum.rules.text import one_line, some
from locum.system import progress, tally
from locum.system.checkout import Checkout, checked_out
from locum.system.workshop import Workshop

# A run's report, or why its tree could not be set up.
Run = Report | Refusal
T = TypeVar("T")
# No other lock can include one of these, as it can a requirements file or a Go module.
_PRIVATE_LOCKS = ("uv", "poetry", "npm", "yarn", "pnpm")


class Suites:
    """Remembers each part's run by tree, so that within a round no tree is tested twice."""

    def __init__(self, shop: Workshop) -> None:
        self.shop = shop
        self.runs = 0
        self._known: dict[tuple[str, str], Run] = {}
        self._outages: dict[tuple[str, str], Outage] = {}
        self._warm: set[str] = set()
        self._lock = Lock()

    def check(self, base: str, head: str) -> list[Check]:
        parts = self.affected(base, head)
        checks = [self.check_part(part, base, head) for part in parts]
        if unused := self._unused_locks(base, head, parts.values()):
            doubt = f"; no `setup` names {one_line(some(unused, 2))}, so this may say nothing of it"
            return [replace(check, reason=check.reason + doubt) if check.passed else check for check in checks]
        return checks

    def untested(self, base: str, head: str) -> list[str]:
        """Affected parts with no tests and changed locks that no part installs, unless the mandate waives that."""
        parts = self.affected(base, head)
        bare = {name: project for name, project in parts.items() if not project.test}
        bare |= {lock: self.shop.mandate.around(lock) for lock in self._unused_locks(base, head, parts.values())}
        return [name for name, project in bare.items() if not project.trust_untested]

    def _unused_locks(self, base: str, head: str, parts: Collection[Project]) -> list[str]:
        changed = (change.path for change in self.shop.git.diff(base, head) if locks.is_lock(change.path))
        return [lock for lock in changed if not any(locks.is_installed_by(part, lock) for part in parts)]

    def affected(self, base: str, head: str) -> dict[str, Project]:
        """Parts that hold a changed file, and parts that point to those. A file outside them all may affect any."""
        parts = self.shop.mandate.parts
        if len(parts) == 1:
            return parts
        paths = [change.path for change in self.shop.git.diff(base, head)]
        inner = [project for project in parts.values() if posixpath.normpath(project.path) != "."]
        outside = [path for path in paths if not any(holds(project, path) for project in inner)]
        if outside and outside == paths and all(locks.format_of(path) in _PRIVATE_LOCKS for path in paths):
            near = {name: part for name, part in parts.items() if part not in inner or not self._is_apart(head, part)}
            return near or parts
        if outside or not paths:
            return parts
        reached = [name for name, project in parts.items() if any(holds(project, path) for path in paths)]
        for name in reached:
            reached.extend(
                [user for user in parts if user not in reached and self._uses(head, parts[user], parts[name])]
            )
        return {name: project for name, project in parts.items() if name in reached}

    def _is_apart(self, commit: str, part: Project) -> bool:
        """Whether it installs from a lock of its own, and its commands stay in its folder."""
        beside = (
            path for path in self.shop.git.files(commit) if posixpath.dirname(path) == posixpath.normpath(part.path)
        )
        stays = ".." not in f"{part.setup} {part.build} {part.test}"
        return stays and any(locks.format_of(path) in _PRIVATE_LOCKS for path in beside)

    def _uses(self, commit: str, user: Project, used: Project) -> bool:
        way = posixpath.relpath(used.path, user.path)
        search = ("grep", "--quiet", "--fixed-strings", "-e", way, commit, "--", f":(literal){user.path}")
        return used in self.shop.mandate.components.values() and self.shop.git.attempt(*search).returncode == 0

    def check_part(self, part: str, base: str, head: str) -> Check:
        project = self.shop.mandate.parts[part]
        if project.test:
            before, after = together(lambda: self.run(part, base, "base"), lambda: self.run(part, head, "change"))
            return self.labelled(part, judge(project, before, after))
        if not (project.setup or project.build):
            reason = "the mandate names no command that tests or builds it"
            return self.labelled(part, Check("suite", False, reason, "project.test", provisional=True))
        if isinstance(after := self.run(part, head, "change"), Refusal):
            return self.labelled(part, judge(project, self.run(part, base, "base"), after))
        return self.labelled(part, Check("suite", True, "it has no tests; it sets up and builds"))

    def labelled(self, part: str, check: Check) -> Check:
        prefix = "" if list(self.shop.mandate.parts) == ["project"] else f"{part}: "
        return Check(check.name, check.passed, prefix + check.reason, check.clause, check.detail, check.provisional)

    def run(self, part: str, commit: str, side: str) -> Run:
        if known := self.recall(part, commit):
            return known
        if outage := self._outages.get(self._key(part, commit)):
            raise outage
        try:
            with self.prepared(part, commit, side) as checkout:
                return self.run_in(checkout, part, commit, side)
        except Refusal as refusal:
            self._known[self._key(part, commit)] = refusal
            return refusal
        except Outage as error:
            self._outages[self._key(part, commit)] = error
            raise

    def of_base(self, part: str, base: str) -> list[Check]:
        """The check that every change to this part would fail, if there is one."""
        found = _yardstick(self.shop.mandate.parts[part], self.run(part, base, "base"))
        return [self.labelled(part, found)] if isinstance(found, Check) else []

    def recall(self, part: str, revision: str) -> Run | None:
        return self._known.get(self._key(part, revision))

    @contextmanager
    def prepared(self, part: str, commit: str, side: str) -> Iterator[Checkout]:
        with self._lock:
            if part not in self._warm:
                self._warm.add(part)
                runners.warm_up(self.within(part), commit)
        with checked_out(self.shop.git, commit) as checkout:
            with progress.step(f"Setting up the {side}"):
                self.within(part).set_up(checkout)
            yield checkout

    def run_in(self, checkout: Checkout, part: str, revision: str, side: str) -> Report:
        """Runs the whole suite in a checkout that holds `revision`, and remembers it."""
        report = Report()
        if self.shop.mandate.parts[part].test:
            with progress.step(f"Testing the {side}"):
                report = runners.run(self.within(part), checkout)
            tally.add("suite-runs", 1)
            tally.add("suite-milliseconds", round(report.seconds * 1000))
            with self._lock:
                self.runs += 1
        self._known[self._key(part, revision)] = report
        return report

    def within(self, part: str) -> Workshop:
        return self.shop.within(self.shop.mandate.parts[part])

    def _key(self, part: str, revision: str) -> tuple[str, str]:
        return part, self.shop.git.resolve(revision, "tree") or revision


def together(first: Callable[[], T], second: Callable[[], T]) -> tuple[T, T]:
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(first)
        mine = second()
        return other.result(), mine


def _yardstick(project: Project, base: Run) -> Report | Check:
    """The base's report, or why no change can be measured against it."""
    if isinstance(base, Refusal):
        return Check("suite", False, f"on the base, {base.message}", base.clause, base.hint, provisional=True)
    if project.test and base.unusable:
        reason = f"on the base, `{project.test}` {base.unusable}"
        return Check("suite", False, reason, "project.test", base.output, provisional=True)
    return base


def judge(project: Project, before: Run, head: Run) -> Check:
    command = f"`{project.test}`"
    if isinstance(base := _yardstick(project, before), Check):
        return base
    if isinstance(head, Refusal):
        return Check("suite", False, f"with the change, {head.message}", detail=head.hint)
    if head.unfinished:
        return Check("suite", False, f"with the change, {command} {head.unfinished}", detail=head.output)
    comparison = compare(base, head)
    if comparison.objection:
        return Check("suite", False, comparison.objection, detail=head.describe(comparison.broken))
    # The command may do more than run tests, and its status is all that is known of the rest.
    if head.status and not base.status:
        reason = f"no test newly fails, but {command} exited with {head.status}, and with 0 on the base"
        return Check("suite", False, reason, detail=head.output)
    return Check("suite", True, comparison.summary, detail=head.output)
