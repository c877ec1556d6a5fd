import shared from "./session.cjs";

const { Session, failure } = shared;

export default class {
  onInit() {
    this.session = new Session();
  }

  // Up to vitest 3.
  onFinished(files = []) {
    if (this.ended) return;
    this.ended = true;
    for (const file of files) this.visit(file.filepath, file, []);
    this.session.end();
  }

  // From vitest 3.
  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }

  visit(file, task, titles) {
    const { state, errors: [error] = [], hooks = {} } = task.result ?? {};
    if (task.tasks) {
      if (error) this.session.add(file, titles, failure(error, { inHook: true }));
      for (const child of task.tasks) this.visit(file, child, [...titles, child.name]);
    } else if (state === "fail") {
      const inHook = Object.values(hooks).some((hook) => hook !== "pass");
      const asserted = /^(Snapshot .* mismatched|promise (resolved|rejected))/.test(error?.message);
      this.session.add(file, titles, failure(error, { inHook, asserted }));
    } else {
      this.session.add(file, titles, { outcome: state === "pass" ? "passed" : "skipped" });
    }
  }
}
