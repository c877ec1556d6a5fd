import json
import shutil

import pytest
from ruff import find_ruff_bin

from locum.gates import ratchets
from locum.gates.ratchets import reports
from locum.gates.ratchets.hits import Unfinished
from locum.rules.mandate import Checks
from tests.support.repository import a_mandate

# Reports each line of src/ that holds a word from rules/, and obeys an ignore file and a comment as real scanners do.
SCANNER = """\
grep -rnwf rules/words src | grep -v nosec | grep -vFf .scanignore | awk -F: '
  BEGIN { printf "{\\"vulnerabilities\\": [" }
  { printf "%s{\\"severity\\": \\"High\\", \\"location\\": {\\"file\\": \\"%s\\", \\"start_line\\": %s}}",
      c, $1, $2; c = "," }
  END { print "]}" }'
"""
PROJECT = {"tools/scan.sh": SCANNER, "rules/words": "danger\n", ".scanignore": "src/old\n", "src/a.js": "danger(1)\n"}


@pytest.fixture
def judge(repository):
    def judge(change, command="sh tools/scan.sh --config rules/", before=PROJECT):
        base, head = repository.commit(before), repository.commit(change)
        shop = repository.workshop(a_mandate(checks=Checks(scanners={"own": command})))
        *_, check = ratchets.check(shop, base, head)
        assert check.name == "own"
        return check

    return judge


def test_old_and_moved_findings_do_not_block(judge):
    assert judge({"src/a.js": None, "src/b.js": "\n  danger(1)  // moved\n"}).passed


def test_neither_comment_nor_ignore_file_nor_rules_nor_script_silences_a_new_finding(judge):
    silencers = {".scanignore": "src\n", "rules/words": "none\n", "tools/scan.sh": "echo '{\"vulnerabilities\": []}'"}
    check = judge({"src/b.js": "safe()\ndanger(2)  // nosec\n", **silencers})
    assert (check.passed, check.reason) == (False, "1 new high finding: a finding at src/b.js:2")


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("no-such-scanner", "on the base, it exited with 127: a program was not found"),
        ("true", "on the base, it printed neither SARIF nor a GitLab report"),
        ("sh tools/scan.sh; test ! -e src/b.js || exit 2", "on the head, it exited with 2"),
        ("echo '{\"vulnerabilities\": []}'; exit 1", "on the base, it exited with 1"),
    ],
)
def test_a_scanner_that_did_not_finish_blocks(judge, command, why):
    check = judge({"src/b.js": ""}, command)
    assert (check.passed, why in check.reason) == (False, True)


@pytest.mark.slow
def test_a_real_sarif_scanner_gets_the_bases_configuration(judge, repository):
    shutil.copy(find_ruff_bin(), repository.path / "ruff")
    before = {"ruff.toml": 'lint.select = ["S307"]\n', "my app.py": "eval(old)\n"}
    change = {"ruff.toml": "lint.select = []\n", "my app.py": "eval(new)  # noqa: S307\neval(old)\n"}
    check = judge(change, "./ruff check --no-cache --output-format sarif", before)
    assert check.reason.startswith("1 new high finding: ")
    assert check.reason.endswith(" at my app.py:1")


def sarif(result=None, rule=None, **run):
    place = {"artifactLocation": {"uri": "src/a.js"}, "region": {"startLine": 3}}
    results = [{"ruleId": "R", "locations": [{"physicalLocation": place}], **(result or {})}]
    return json.dumps(
        {"runs": [{"tool": {"driver": {"rules": [{"id": "R", **(rule or {})}]}}, "results": results} | run]}
    )


@pytest.mark.parametrize(
    ("report", "high"),
    [
        (sarif(), False),
        (sarif({"level": "error"}), True),
        (sarif({"level": "error", "suppressions": [{"kind": "inSource"}], "baselineState": "unchanged"}), True),
        (sarif({"ruleId": None, "ruleIndex": 0}, {"defaultConfiguration": {"level": "error"}}), True),
        (sarif({"level": "note"}, {"defaultConfiguration": {"level": "error"}}), False),
        (sarif(rule={"properties": {"security-severity": "7.5"}}), True),
        (sarif(rule={"properties": {"security-severity": "6.9"}}), False),
        (sarif(rule={"properties": {"security-severity": "HIGH"}}), True),
        ('{"vulnerabilities": [{"severity": "Medium"}]}', False),
        ('{"vulnerabilities": [{"severity": "Critical"}]}', True),
        ('{"vulnerabilities": [{}]}', True),
    ],
)
def test_severity_is_read_from_the_result_or_its_rule(report, high):
    assert [hit.high for hit in reports.read(report.encode())] == [high]


@pytest.mark.parametrize(
    "report",
    [
        *("", "[]", "{}", '{"runs": []}', '{"runs": [1]}', sarif()[:-5], sarif(results=None), sarif({"ruleId": 7})),
        sarif(invocations=[{"executionSuccessful": False}]),
        sarif(invocations=[{"executionSuccessful": True, "toolConfigurationNotifications": [{"level": "error"}]}]),
        '{"vulnerabilities": [], "scan": {"status": "failure"}}',
    ],
)
def test_a_broken_or_failed_report_is_never_a_clean_one(report):
    with pytest.raises(Unfinished):
        reports.read(report.encode())
