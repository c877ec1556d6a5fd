from locum.rules import events as ev
from locum.rules import flaky, merging
from locum.rules.errors import Refusal
from locum.rules.results import Result
from tests.support.ledgers import Story


def park(story, case, *names, clause=flaky.CLAUSE, output="1 failed"):
    tests = [Result(name, "", "failed") for name in names]
    story.open(case)
    story.tell(parked := ev.Parked.of(case, Refusal(clause, flaky.reason(tests), flaky.detail(tests, output))))
    for event in flaky.cases(story.state, parked):
        story.tell(event)
    return {case.id: case.lead.title for case in story.state.cases.values() if case.lead.kind == "bug"}


def test_each_flaky_test_is_filed_once_and_waits_for_a_person():
    story = Story()
    assert park(story, "a", "t.py::one[1]", "t.py::one[2]") == {"flaky-1": "Flaky test: t.py::one"}
    assert park(story, "b", "t.py::one[3]", "t.js::adds, then\nsorts") == {
        "flaky-1": "Flaky test: t.py::one",
        "flaky-2": "Flaky test: t.js::adds, then sorts",
    }
    case = story.state.cases["flaky-2"]
    assert "while b was worked on" in case.parked.reason
    assert case.parked.detail == "1 failed"
    assert not merging.wants_work(story.state, case, story.now)


def test_neither_a_tests_output_nor_another_refusal_files_a_case():
    story = Story()
    assert park(story, "a", "one", clause="proof") == {}
    assert park(story, "b", "one", output="flaky: two") == {"flaky-1": "Flaky test: one"}
