"""What a person can tell Locum. Each act is one signed entry, and is counted."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from locum.rounds import status, unreleased
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules import merging
from locum.rules.errors import BadInput, Refusal
from locum.rules.forge import Account
from locum.rules.orders import MAX_REASON, Order
from locum.rules.state import Case
from locum.rules.text import count, some

MAX_TEST = 1 << 20


class Done(Struct, frozen=True):
    message: str
    state: ev.Stance
    human_actions: int
    case: str | None = None


def steering(journal: Journal) -> str:
    order = _order(journal, "")
    order.require_steering()
    return order.by


def _order(journal: Journal, reason: str) -> Order:
    return Order(journal.state, journal.site.repository.user(), reason)


def _act(
    directory: Path, reason: str, decide: Callable[[Journal], tuple[str, str | None]], *, on_forge: bool = False
) -> Done:
    if len(reason) > MAX_REASON:
        raise BadInput(f"the reason has {len(reason)} characters, and the limit is {MAX_REASON}")
    journal = Journal(Site.open(directory), writes=True, listens=on_forge).refresh()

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
        journal.note([_order(journal, reason).hold()])
        return "Locum is held. It merges and releases nothing until `locum resume`.", None

    return _act(directory, reason, decide)


def resume(directory: Path, reason: str) -> Done:
    def decide(journal: Journal) -> tuple[str, None]:
        accepts, held = tuple(journal.state.tripped), journal.state.held
        journal.note([_order(journal, reason).resume()])
        accepted = (
            f" You accepted {count(len(accepts), 'commit')}: {some([c[:10] for c in accepts])}." if accepts else ""
        )
        return ("The hold is lifted." if held else "Locum was not held.") + accepted, None

    return _act(directory, reason, decide)


def leave(directory: Path, reason: str) -> Done:
    def decide(journal: Journal) -> tuple[str, None]:
        journal.require_sound_mandate()
        journal.note([_order(journal, reason).leave()])
        if journal.state.held:
            return "Locum is held, and will act once you run `locum resume`.", None
        return f"Locum is acting, until a maintainer commits or the term ends on {journal.state.mandate.until}.", None

    return _act(directory, reason, decide)


def approve(directory: Path, name: str, commit: str, reason: str, account: Account | None = None) -> Done:
    """`account` is the person who started a forge's approval job."""

    def decide(journal: Journal) -> tuple[str, str]:
        state = journal.state
        if account:
            by = state.board.person(account) or f"account {account.id} ({account.login})"
            order = Order(state, by, reason, "the approval job")
        else:
            order = _order(journal, reason)
        case = status.find_case(state, name)
        approval = order.approve(case, commit)
        journal.note([approval])
        return f"Approved {approval.commit[:10]} for {approval.step}. {_next(journal, case)}", case.id

    return _act(directory, reason, decide, on_forge=bool(account))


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
        case = status.find_case(journal.state, name)
        journal.note([_order(journal, reason).retry(case)])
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
    reported, parked = Order(journal.state, by, reason).report(title, body, journal.now, tests, incident=incident)
    journal.note([reported, *([parked] if parked else [])])
    return journal.state.cases[reported.case]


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
