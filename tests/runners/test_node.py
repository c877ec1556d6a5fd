"""What older JavaScript projects run on."""

import pytest

from tests.support.suites import Tools, node_packages, run

pytestmark = pytest.mark.slow

SPECS = """
    describe("sums", () => {
      it("passes", () => expect(1).toBe(1));
      it("asserts", () => expect(1).toBe(2));
      xit("skips", () => {});
    });
"""
SETTINGS = 'module.exports = (it) => it.set({ frameworks: ["jasmine"], files: ["specs.js"], browsers: ["jsdom"] });'


def test_karma_runs_once_and_reports_each_spec(repository):
    tools = node_packages("karma", ("karma@6", "karma-jasmine@5", "karma-jsdom-launcher@17", "jsdom@22"))
    report = run(repository, {"specs.js": SPECS, "karma.conf.js": SETTINGS}, "karma start", tools=tools)
    assert not report.unfinished, report.output
    outcomes = {result.name: result.outcome for result in report.results}
    assert outcomes == {"sums > passes": "passed", "sums > asserts": "failed", "sums > skips": "skipped"}


def test_the_reporters_load_on_an_old_node(repository):
    script = """
        const reporter = new (require("/locum/reporters/node/for_jest.cjs"))();
        reporter.onRunStart();
        const test = { ancestorTitles: [], title: process.version, status: "failed", failureMessages: ["expect(1)"] };
        reporter.onTestResult(null, { testFilePath: __filename, testResults: [test] });
        reporter.onRunComplete(null, {});
    """
    report = run(repository, {"a.js": script}, "node a.js", tools=Tools(("nodejs=8",)))
    assert [(result.name[:9], result.outcome) for result in report.results] == [("a.js::v8.", "failed")], report.output
