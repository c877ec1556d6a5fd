"""What a person can tell Locum. Each act is one signed entry, and is counted."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from locum.rounds import status, unreleased
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules import intake, merging
from locum.rules.changes import Lead
from locum.rules.errors import BadInput, Refusal
from locum.rules.state import Case
from locum.rules.text import count, one_line, some

MAX_REASON = 2000
MAX_TEST = 1 << 20


class Done(Struct, frozen=True):
    message: str
    state: ev.Stance
    human_actions: int
    case: str | None = None


def steering(journal: Journal) -> str:
    return _entitled(journal, journal.state.mandate.may_steer, "a maintainer or the steward")


def _entitled(journal: Journal, rule: Callable[[str], bool], who: str) -> str:
    if not rule(address := journal.site.repository.user()):
        raise Refusal(
            "maintainers",
            f"only {who} may do this, and the mandate does not name {one_line(address)}",
            "Git's user.email says who you are.",
        )
    return address


def _act(directory: Path, reason: str, decide: Callable[[Journal], tuple[str, str | None]]) -> Done:
    if len(reason) > MAX_REASON:
        raise BadInput(f"the reason has {len(reason)} characters, and the limit is {MAX_REASON}")
    journal = Journal(Site.open(directory), writes=True).refresh()

    def in_term() -> tuple[str, str | None]:
        if journal.state.stance == "stood-down":
            raise Refusal(
                "until",
                f"Locum has stood down: the term ended on {journal.state.mandate.until}",
                "Only a new `until` in the mandate starts it again.",
            )
        return decide(journal)

    message, case = journal.update(in_term)
    state = journal.state
    return Done(message, state.stance or "watching", state.human_actions.total(), case)


def hold(directory: Path, reason: str) -> Done:
    """Stopping is safe, so anybody who has the ledger key may."""

    def decide(journal: Journal) -> tuple[str, None]:
        journal.note([ev.Held(by=journal.site.repository.user(), reason=one_line(reason, MAX_REASON))])
        return "Locum is held. It merges and releases nothing until `locum resume`.", None

    return _act(directory, reason, decide)


def resume(directory: Path, reason: str) -> Done:
    def decide(journal: Journal) -> tuple[str, None]:
        by, accepts, held = steering(journal), tuple(journal.state.tripped), journal.state.held
        journal.note([ev.Resumed(by=by, reason=one_line(reason, MAX_REASON), accepts=accepts)])
        accepted = (
            f" You accepted {count(len(accepts), 'commit')}: {some([c[:10] for c in accepts])}." if accepts else ""
        )
        return ("The hold is lifted." if held else "Locum was not held.") + accepted, None

    return _act(directory, reason, decide)


def leave(directory: Path, reason: str) -> Done:
    def decide(journal: Journal) -> tuple[str, None]:
        journal.require_sound_mandate()
        journal.note([ev.Left(by=steering(journal), reason=one_line(reason, MAX_REASON))])
        if journal.state.held:
            return "Locum is held, and will act once you run `locum resume`.", None
        return f"Locum is acting, until a maintainer commits or the term ends on {journal.state.mandate.until}.", None

    return _act(directory, reason, decide)


def approve(directory: Path, name: str, commit: str, reason: str) -> Done:
    def decide(journal: Journal) -> tuple[str, str]:
        by = _entitled(journal, journal.state.mandate.may_approve, "a maintainer or an approver")
        case = status.find_case(journal.state, name)
        step = case.step
        if not step or case.phase not in ("keyed", "merged") or (case.landing and not journal.state.mandate.release):
            raise Refusal(
                "approval", f"{case.id} has nothing to approve: it is {'open' if case.phase == 'keyed' else case.phase}"
            )
        if len(commit) < 7 or not step.commit.startswith(commit.lower()):
            raise Refusal(
                "approval",
                f"{one_line(commit, 64)} is not the commit of {case.id}, which is {step.commit[:10]}",
                f"Read it with `locum explain {case.id}`, and name at least 7 characters of it.",
            )
        what = "production" if case.landing else "merge"
        journal.note(
            [
                ev.Approved(
                    by=by,
                    reason=one_line(reason, MAX_REASON),
                    case=case.id,
                    commit=step.commit,
                    step="production" if case.landing else "merge",
                )
            ]
        )
        return f"Approved {step.commit[:10]} for {what}. {_next(journal, case)}", case.id

    return _act(directory, reason, decide)


def _next(journal: Journal, case: Case) -> str:
    if journal.state.held:
        return "It goes ahead once the hold is lifted."
    if case.landing and (others := list(unreleased.plan(journal).waiting)):
        return f"Still waiting for approval: {some(others)}."
    if case.keyed and not case.landing and not merging.is_current(journal.state, case.keyed):
        return "The next round makes it again on the new base, and merges it if it is the same change."
    return "The next round takes it from here."


def retry(directory: Path, name: str, reason: str) -> Done:
    def decide(journal: Journal) -> tuple[str, str]:
        by, case = steering(journal), status.find_case(journal.state, name)
        if case.phase == "rolled-back" and not case.undone_by:
            raise Refusal("retry", f"{case.id} is still on the default branch", "Run `locum run` to revert it first.")
        if case.phase not in ("parked", "rolled-back") and not case.deferred:
            raise Refusal("retry", f"{case.id} is not parked or rolled back, so there is nothing to retry")
        journal.note([ev.Retried(by=by, reason=one_line(reason, MAX_REASON), case=case.id)])
        return f"{case.id} gets a fresh hearing in the next round.", case.id

    return _act(directory, reason, decide)


def report(directory: Path, title: str, body: str, tests: Sequence[Path], *, incident: bool, reason: str) -> Done:
    def decide(journal: Journal) -> tuple[str, str]:
        supplied = {_path_in(journal.site.repository.top, test): _test_text(test) for test in tests}
        case = file_report(
            journal, journal.site.repository.user(), title, body, supplied, incident=incident, reason=reason
        )
        if case.parked:
            return f"Filed {case.id}, and parked it under {case.parked.clause}: {case.parked.reason}.", case.id
        return f"Filed {case.id}. The next round takes it up if Locum is acting.", case.id

    return _act(directory, reason, decide)


def file_report(
    journal: Journal, by: str, title: str, body: str, tests: dict[str, str], *, incident: bool = False, reason: str = ""
) -> Case:
    state = journal.state
    earlier = [
        intake.Report(case.id, case.lead.title, case.lead.body, case.opened)
        for case in state.cases.values()
        if case.lead.subject.startswith("report:") and not (case.parked and case.parked.clause.startswith("intake."))
    ]
    if not title.strip():
        raise BadInput("a report needs a title")
    refusal = intake.screen(title, body, earlier, journal.now)
    if refusal and refusal.clause == "intake.size":
        raise BadInput(refusal.message, refusal.hint)
    kind = "incident" if incident or tests else "bug"
    name = state.new_id(kind)
    lead = Lead(
        kind="incident" if kind == "incident" else "bug",
        subject=f"report:{name}",
        name=kind,
        title=one_line(title, intake.MAX_TITLE),
        body=body,
    )
    journal.note([ev.Reported(by=by, reason=one_line(reason, MAX_REASON), case=name, lead=lead, tests=tests)])
    journal.note([ev.Parked.of(name, refusal)] if refusal else [])
    return state.cases[name]


def _path_in(top: Path, test: Path) -> str:
    if not test.resolve().is_relative_to(top.resolve()):
        raise BadInput(
            f"{test} is outside the repository", "Save the test where it would be committed; it need not be."
        )
    return test.resolve().relative_to(top.resolve()).as_posix()


def _test_text(test: Path) -> str:
    if test.stat().st_size > MAX_TEST:
        raise BadInput(f"{test} is larger than the limit of {MAX_TEST >> 20} MiB")
    return read_text(test.read_bytes(), str(test))


def read_text(content: bytes, name: str) -> str:
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise BadInput(f"{name} is not UTF-8", "Save it as UTF-8.") from error
