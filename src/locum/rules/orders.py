"""What a person may tell Locum, by the command line or on a forge. Each order is one event, or a Refusal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from locum.rules import events as ev
from locum.rules import intake
from locum.rules.changes import Lead
from locum.rules.errors import BadInput, Refusal
from locum.rules.state import Case, State
from locum.rules.text import one_line

MAX_REASON = 2000
_COMMAND_LINE = "command line"


@dataclass(frozen=True)
class Order:
    """`by` is an address, or on a forge the mandate's "@login"."""

    state: State
    by: str
    reason: str = ""
    route: str = _COMMAND_LINE

    def because(self, reason: str) -> "Order":
        return replace(self, reason=reason)

    def by_way_of(self, route: str) -> "Order":
        return replace(self, route=route)

    @property
    def _act(self) -> dict[str, str]:
        return {"by": self.by, "reason": one_line(self.reason, MAX_REASON), "route": self.route}

    def _require(self, rule: Callable[[str], bool], who: str) -> None:
        if not rule(self.by):
            raise Refusal(
                "maintainers",
                f"only {who} may do this, and the mandate does not name {one_line(self.by)}",
                "Git's user.email says who you are." if self.route == _COMMAND_LINE else "",
            )

    def require_steering(self) -> None:
        self._require(self.state.mandate.may_steer, "a maintainer or the steward")

    def hold(self) -> ev.Held:
        return ev.Held(**self._act)

    def resume(self) -> ev.Resumed:
        self.require_steering()
        return ev.Resumed(accepts=tuple(self.state.tripped), **self._act)

    def leave(self) -> ev.Left:
        self.require_steering()
        return ev.Left(**self._act)

    def approve(self, case: Case, commit: str) -> ev.Approved:
        self._require(self.state.mandate.may_approve, "a maintainer or an approver")
        step = case.step
        if not step or case.phase not in ("keyed", "merged") or (case.landing and not self.state.mandate.release):
            phase = "open" if case.phase == "keyed" else case.phase
            raise Refusal("approval", f"{case.id} has nothing to approve: it is {phase}")
        # The change may have been made again on a new base while the person was reading it.
        named = [step.commit, *(() if case.landing else case.remakes)]
        found = next((each for each in named if len(commit) >= 7 and each.startswith(commit.lower())), None)
        if not found:
            raise Refusal(
                "approval",
                f"{one_line(commit, 64)} is not the commit of {case.id}, which is {step.commit[:10]}",
                f"Read it with `locum explain {case.id}`, and name at least 7 characters of it.",
            )
        return ev.Approved(case=case.id, commit=found, step="production" if case.landing else "merge", **self._act)

    def retry(self, case: Case) -> ev.Retried:
        self.require_steering()
        if case.phase == "rolled-back" and not case.undone_by:
            raise Refusal("retry", f"{case.id} is still on the default branch", "Run `locum run` to revert it first.")
        if case.phase not in ("parked", "rolled-back") and not case.deferred and not case.declined:
            raise Refusal("retry", f"{case.id} is not parked or rolled back, so there is nothing to retry")
        return ev.Retried(case=case.id, **self._act)

    def decline(self, case: Case) -> ev.Declined:
        """The forge has already checked that this person may close it."""
        return ev.Declined(case=case.id, **self._act)

    def report(
        self, title: str, body: str, now: datetime, tests: dict[str, str], *, incident: bool = False
    ) -> tuple[ev.Reported, ev.Parked | None]:
        if not title.strip():
            raise BadInput("a report needs a title")
        refusal = intake.screen(title, body, list(reports(self.state)), now)
        if refusal and refusal.clause == "intake.size":
            raise BadInput(refusal.message, refusal.hint)
        kind = "incident" if incident or tests else "bug"
        name = self.state.new_id(kind)
        lead = Lead(
            kind="incident" if kind == "incident" else "bug",
            subject=f"report:{name}",
            name=kind,
            title=one_line(title, intake.MAX_TITLE),
            body=body,
        )
        reported = ev.Reported(case=name, lead=lead, tests=tests, **self._act)
        return reported, ev.Parked.of(name, refusal) if refusal else None


def reports(state: State) -> Iterator[intake.Report]:
    """Those that got past intake, which a new one is compared with."""
    for case in state.cases.values():
        if case.lead.subject.startswith("report:") and not (case.parked and case.parked.clause.startswith("intake.")):
            yield intake.Report(case.id, case.lead.title, case.lead.body, case.opened)
