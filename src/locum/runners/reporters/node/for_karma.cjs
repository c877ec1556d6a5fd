// Listens to Karma's server, which tells of each spec. It does not say which file a spec is in.
const fs = require("fs");
const path = require("path");
const { Session, failure } = require("./session.cjs");

function describe({ success, skipped, log }) {
  if (skipped || success) return { outcome: skipped ? "skipped" : "passed" };
  const text = (log || []).join("\n");
  return failure(text, { asserted: /^(Error: )?Expected /.test(text) });
}

module.exports = function listen(script) {
  const { prototype } = require(path.resolve(fs.realpathSync(script), "../../lib/server"));
  const { start } = prototype;
  prototype.start = function (...given) {
    const session = new Session();
    this.on("spec_complete", (_, spec) => session.add("", [...spec.suite, spec.description], describe(spec)));
    this.on("run_complete", (_, { error, disconnected }) =>
      session.end(disconnected ? "the browser went away" : error ? "the browser reported an error" : ""),
    );
    return start.apply(this, given);
  };
};
