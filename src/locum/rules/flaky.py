"""A test that ends differently on the same code proves nothing, and gets a case of its own."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from locum.rules import events as ev
from locum.rules.changes import Lead
from locum.rules.results import Result
from locum.rules.state import State
from locum.rules.text import one_line, some

CLAUSE = "flaky"
_NAMED = 3
_MARK = "flaky: "


def reason(tests: Sequence[Result]) -> str:
    names = some([test.name for test in tests], _NAMED)
    return f"a flaky test proves nothing: {names} ended differently on the same code"


def detail(tests: Sequence[Result], output: str) -> str:
    """The names lead, one to a line, so that the stage that files them can read them. Parameters are left off."""
    names = dict.fromkeys(one_line(test.name.partition("[")[0]) for test in tests)
    return "".join(f"{_MARK}{name}\n" for name in list(names)[:_NAMED]) + f"\n{output}"


def cases(state: State, note: ev.Event) -> Iterator[ev.Event]:
    """Files each test once, if `note` parks a case for it. Each event must be applied before the next is taken.

    The new case waits for a person: the fault may be in the test, which no agent may change once it is written.
    """
    if not isinstance(note, ev.Parked) or note.clause != CLAUSE:
        return
    output = note.detail.partition("\n\n")[2]
    for line in takewhile(lambda line: line.startswith(_MARK), note.detail.split("\n")[:_NAMED]):
        test = line.removeprefix(_MARK)
        subject = f"{CLAUSE}:{test}"
        if all(case.lead.subject != subject for case in state.cases.values()):
            name = state.new_id(CLAUSE)
            seen = f"{test} ended differently on the same code, while {note.case} was worked on"
            lead = Lead(kind="bug", subject=subject, name=CLAUSE, title=f"Flaky test: {test}", body=f"{seen}.")
            yield ev.Opened(case=name, lead=lead)
            yield ev.Parked(case=name, clause=CLAUSE, reason=seen, detail=output)
