const { Session, failure } = require("./session.cjs");

function describe({ status, failureMessages: [text = ""], failureDetails: [details] = [] }) {
  if (status !== "failed") return { outcome: status === "passed" ? "passed" : "skipped" };
  const plain = text.replace(/\x1b\[[\d;]*m/g, "");
  const { matcherResult, code } = Object(details);
  const asserted = Boolean(matcherResult) || /^(\w*Error: )?(expect|assert)[.(]/.test(plain);
  return failure({ stack: plain, code }, { asserted, inHook: plain.includes("_callCircusHook") });
}

module.exports = class {
  onRunStart() {
    this.session = new Session();
  }

  onTestResult(_, { testFilePath: file, testExecError, testResults }) {
    if (testExecError) this.session.add(file, [], failure(testExecError, { inHook: true }));
    for (const test of testResults) this.session.add(file, [...test.ancestorTitles, test.title], describe(test));
  }

  onRunComplete(_, { wasInterrupted }) {
    this.session.end(wasInterrupted ? "jest was told to stop" : "");
  }
};
