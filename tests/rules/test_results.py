import pytest

from locum.rules.results import Report, Result, compare


def report(*results, **outcomes):
    return Report(results=(*results, *(Result(name, "t.py", outcome) for name, outcome in outcomes.items())))


def passing(*names):
    return report(*(Result(name, "t.py", "passed") for name in names))


def test_old_failures_do_not_block():
    both = report(one="passed", two="passed", three="failed")
    comparison = compare(both, both)
    assert (comparison.objection, comparison.summary) == ("", "2 passed, as on the base; 1 fails on both")


@pytest.mark.parametrize(
    ("before", "after", "objection"),
    [
        ("passed", "failed", "1 test newly fails: it"),
        ("passed", "error", "1 test newly fails: it"),
        ("skipped", "crashed", "1 test newly fails: it"),
        (None, "failed", "1 test newly fails: it"),
        ("passed", "skipped", "1 test no longer runs: it"),
        ("passed", None, "1 test has vanished: it"),
        ("failed", None, "1 test has vanished: it"),
        ("error", None, ""),
        ("failed", "passed", ""),
        ("failed", "crashed", ""),
        (None, "skipped", ""),
    ],
)
def test_only_what_got_worse_is_an_objection(before, after, objection):
    base, head = (report(it=outcome) if outcome else report() for outcome in (before, after))
    assert compare(base, head).objection == objection


def test_an_old_failure_does_not_hide_a_further_failing_subtest():
    base, head = (report(Result("it", "t.py", "failed", failed_subtests=number)) for number in (1, 2))
    assert compare(base, head).objection == "1 test newly fails: it"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("t.py::test_at[10:15:01]", "t.py::test_at[10:15:09]"),
        ("t.py::test_token[xkQz]", "t.py::test_token[Pwme]"),
        ("t.py::parses 1700000000123", "t.py::parses 1700000004567"),
        ("TestId/9b1deb4d-3b7d-4bad", "TestId/abcdefab-11aa-c2d1"),
    ],
)
def test_a_name_that_varies_is_the_same_test(before, after):
    assert not compare(passing(before), passing(after)).objection
    assert compare(passing(before), report(Result(after, "t.py", "failed"))).broken


def test_a_lost_case_or_a_renamed_test_has_vanished():
    assert len(compare(passing("test[1]", "test[2]"), passing("test[3]")).vanished) == 1
    assert len(compare(passing("test_v1"), passing("test_v2")).vanished) == 1


def test_a_run_that_shows_nothing_is_no_measure():
    assert report().unusable == report(one="skipped").unusable == "ran no test"
    assert report(one="passed", two="failed", three="error").unusable == "fails 2 of 3 tests"
    assert not report(one="passed", two="failed").unusable
