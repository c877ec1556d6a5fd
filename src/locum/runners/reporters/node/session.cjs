// One start of a runner, written down for Locum.
const fs = require("fs");
const path = require("path");

const TREE = "/locum/checkout";
const INSIDE = "LOCUM_INSIDE_RUNNER";
const { appendFileSync } = fs;
const { stringify } = JSON;

const relative = (file) => path.relative(TREE, file.startsWith("file:") ? require("url").fileURLToPath(file) : file);
const wantedFiles = () => fs.readFileSync("/locum/out/files", "utf8").split("\n").filter(Boolean);

// Describes an error that left a test. A hook's error is a fixture's, whatever its kind.
function failure(error, { inHook = false, asserted = false } = {}) {
  const { stack, name, message: said, code } = Object(error);
  const trace = String(stack || said || error);
  const message = name && said ? `${name}: ${said}` : trace;
  const unloaded = /Cannot find (module|package)|Failed to (load url|resolve import)/.test(message);
  asserted = asserted || code === "ERR_ASSERTION" || /^\w*AssertionError/.test(message);
  const outcome = inHook || (unloaded && !asserted) ? "error" : asserted ? "failed" : "raised";
  return { outcome, message: message.slice(0, 1000), trace: trace.slice(-8000) };
}

class Session {
  constructor() {
    // A runner that a test starts is that test's business.
    this.nested = INSIDE in process.env;
    process.env[INSIDE] = "1";
    this.id = `${process.pid} ${process.hrtime()}`;
    this.count = 0;
    this.write({});
  }

  add(file, titles, about) {
    file = file ? relative(file) : "";
    const name = [file, titles.join(" > ")].filter(Boolean).join("::");
    this.write({ tests: [{ name, file, number: this.count++, ...about }] });
  }

  end(early = "") {
    this.write({ early });
  }

  write(fields) {
    if (!this.nested) write({ id: this.id, ...fields });
  }
}

function write(line) {
  // The trip through UTF-8 replaces half of a surrogate pair, which is not valid in JSON text.
  const text = stringify(line, (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value));
  appendFileSync("/locum/out/sessions.jsonl", `${text}\n`);
}

module.exports = { INSIDE, TREE, Session, failure, relative, wantedFiles, write };
