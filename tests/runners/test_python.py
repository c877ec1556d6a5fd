import pytest

from tests.support.suites import PYTEST, outcomes, run

pytestmark = pytest.mark.slow

CALC = "def divide(a, b):\n    return a / b\n"
TWO = "from calc import divide\ndef test_good(): assert divide(4, 2) == 2\ndef test_bad(): assert divide(4, 2) == 3\n"
CASES = """
    import unittest
    from calc import divide

    class Cases(unittest.TestCase):
        def test_subtests(self):
            for number in (1, 2, 3):
                with self.subTest(number=number):
                    self.assertEqual(divide(number, 1), 1)

        @unittest.expectedFailure
        def test_known(self):
            self.fail()

        @unittest.expectedFailure
        def test_mended(self):
            pass

        def test_nested(self):
            unittest.TextTestRunner().run(unittest.TestSuite([unittest.FunctionTestCase(self.fail)]))

    class Fixture(unittest.TestCase):
        def setUp(self):
            divide(1, 0)

        def test_fixture(self):
            pass
"""


@pytest.mark.parametrize(
    "command",
    [
        "PYTHONPATH=src pytest --junitxml=report.xml",
        "PYTHONPATH=src sh run.sh",
        "PYTHONPATH=src python -m pytest -x",
        "PYTHONPATH=src python -m pytest -p xdist.plugin -n 2",
    ],
)
def test_pytest_reports_however_it_is_started(repository, command):
    files = {
        "src/calc.py": CALC,
        "run.sh": "cd tests && PYTHONPATH=../src exec python3 -m pytest",
        "tests/test_a.py": "import missing",
        "tests/test_calc.py": TWO,
    }
    report = run(repository, files, command)
    assert {(result.name, result.file, result.outcome) for result in report.results} == {
        ("tests/test_a.py", "tests/test_a.py", "error"),
        ("tests/test_calc.py::test_good", "tests/test_calc.py", "passed"),
        ("tests/test_calc.py::test_bad", "tests/test_calc.py", "failed"),
    }, report.output
    assert not report.unfinished


def test_an_environment_in_the_checkout_reports_with_no_variable_set(repository):
    files = {"calc.py": CALC, "test_calc.py": CASES}
    report = run(repository, files, "env -i .venv/bin/python -m unittest", setup="python -m venv --without-pip .venv")
    assert len(report.results) == 5, report.output


@pytest.mark.parametrize("command", [PYTEST, "python -m unittest --failfast"])
def test_subtests_fixtures_and_expected_failures(repository, command):
    report = run(repository, {"calc.py": CALC, "test_calc.py": CASES}, command)
    assert outcomes(report) == {
        "test_subtests": "failed",
        "test_known": "skipped",
        "test_mended": "passed",
        "test_nested": "passed",
        "test_fixture": "error",
    }, report.output
    assert max(result.failed_subtests for result in report.results) == 2


def test_pytest_tells_assertions_from_mistakes_in_the_test(repository):
    tests = """
        import pytest, calc

        @pytest.fixture
        def broken(): assert False

        def test_not_raised():
            with pytest.raises(ValueError): calc.divide(1, 1)

        def test_import(): from calc import multiply
        def test_fixture(broken): pass
        def test_no_fixture(absent): pass

        @pytest.mark.xfail(strict=True)
        def test_mended(): pass
    """
    assert outcomes(run(repository, {"calc.py": CALC, "tests/test_calc.py": tests})) == {
        "test_not_raised": "failed",
        "test_import": "error",
        "test_fixture": "error",
        "test_no_fixture": "error",
        "test_mended": "passed",
    }


@pytest.mark.parametrize(
    ("ending", "unfinished"),
    [
        ("os._exit(0)", "ended early (its process ended before the last test)"),
        ("pytest.exit('', 0)", "ended early (pytest was told to stop)"),
        ("time.sleep(60)", "was stopped at its time limit"),
    ],
)
def test_a_run_that_ends_early_is_marked_and_keeps_its_results(repository, ending, unfinished):
    tests = f"import os, time, pytest\ndef test_first(): pass\ndef test_second(): {ending}\n"
    report = run(repository, {"test_it.py": tests}, timeout="5s" if "sleep" in ending else "1m")
    assert (report.unfinished, outcomes(report)) == (unfinished, {"test_first": "passed"})


def test_a_command_that_reports_nothing_is_marked(repository):
    assert run(repository, {}, "true").unfinished == "exited with 0 and left no test report"


def test_a_projects_own_sitecustomize_still_loads(repository):
    files = {
        "site/sitecustomize.py": "import sys; sys.customized = True",
        "test_it.py": "import sys\ndef test_it(): assert sys.customized",
    }
    assert outcomes(run(repository, files, f"PYTHONPATH=site {PYTEST}")) == {"test_it": "passed"}
