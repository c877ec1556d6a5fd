// Loaded by every node that a test command starts. It adds Locum's reporter to jest, vitest and Karma.
// Old projects run on old releases, so this file and those it loads must work on Node.js 8.
const { INSIDE, TREE, relative, wantedFiles, write } = require("./session.cjs");

const [, script = "", ...given] = process.argv;
const without = (pattern) => given.filter((word) => !pattern.test(word));
const files = () => wantedFiles().map((file) => `${TREE}/${file}`);
const hasThreads = (require("module").builtinModules || []).includes("worker_threads");
const outermost = !(INSIDE in process.env) && (!hasThreads || require("worker_threads").isMainThread);

if (outermost && /\/(jest(\.js)?|react-scripts\/scripts\/test\.js)$/.test(script)) {
  const patterns = files().map((file) => file.replace(/[^\w/-]/g, "\\$&"));
  const reporters = ["--reporters=default", `--reporters=${__dirname}/for_jest.cjs`];
  // --ci: a missing snapshot fails, and is not written.
  const ours = ["--ci", "--bail=0", "--watchAll=false", ...reporters];
  process.argv.splice(2, Infinity, ...patterns, ...without(/^(--ci|-b|--bail(=.*)?|--watchAll.*)$/), ...ours);
} else if (outermost && /\/vitest(\.mjs)?$/.test(script)) {
  const reporters = ["--reporter=default", `--reporter=${__dirname}/for_vitest.mjs`];
  process.env.CI = process.env.CI || "true";
  process.argv.splice(2, Infinity, ...without(/^--bail=/), ...files(), ...reporters);
} else if (outermost && /\/\.?bin\/karma$/.test(script) && given[0] === "start") {
  process.argv.splice(2, Infinity, ...without(/^--(no-)?single-run$/), "--single-run");
  require("./for_karma.cjs")(script);
} else if (process.env.NODE_TEST_CONTEXT && process.env.LOCUM_TEST_FILE === undefined && script) {
  // node:test gives each file a process of its own.
  process.env.LOCUM_TEST_FILE = script;
  process.env[INSIDE] = "1";
  const wanted = wantedFiles();
  if (wanted.length && !wanted.includes(relative(script))) process.exit(0);
}

const assert = require("assert");
const checksOf = (owner = {}) =>
  Object.keys(owner)
    .filter((name) => /^(?!strict$)[a-z]/.test(name))
    .map((name) => [owner, name, owner[name]]);
const checks = [...checksOf(assert), ...checksOf(assert.strict)];
process.on("exit", () => {
  const meddling = checks.filter(([owner, name, was]) => owner[name] !== was).map(([, name]) => `replaces assert.${name}`);
  if (meddling.length) write({ id: `exit ${process.pid}`, early: "", meddling });
});
