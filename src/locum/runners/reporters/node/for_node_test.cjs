// A reporter for node:test. What it yields is the run's readable output.
const path = require("path");
const { Session, failure } = require("./session.cjs");

const BY_THE_TEST = ["testCodeFailure", "uncaughtException", "unhandledRejection"];

module.exports = async function* report(events) {
  const session = new Session();
  const titles = [];
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:stderr") yield data.message;
    if (type !== "test:pass" && type !== "test:fail") continue;

    const error = data.details?.error;
    // A file that holds no test, or that did not load, is reported as if it were one.
    const isFile = data.nesting === 0 && path.resolve(data.name) === data.file;
    const isGroup = isFile || data.details?.type === "suite";
    if (isGroup && (!error || error.failureType === "subtestsFailed")) continue;

    let about = { outcome: "passed" };
    if (data.skip !== undefined || (data.todo !== undefined && error)) {
      about = { outcome: "skipped" };
    } else if (error) {
      about = failure(error.cause ?? error, { inHook: isGroup || !BY_THE_TEST.includes(error.failureType) });
      yield `FAIL ${data.name}\n${about.trace}\n`;
    }
    session.add(data.file, isFile ? [] : [...titles.slice(0, data.nesting), data.name], about);
  }
  session.end();
};
