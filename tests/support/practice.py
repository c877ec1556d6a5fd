"""A small uv project under a mandate, with its own package index and advisories."""

import json
from datetime import UTC, datetime, timedelta

from locum.system.signing import make_keys
from tests.support.advisories import flaw, publish
from tests.support.index import uv_project
from tests.support.repository import ADA, Repository

WORKS = "def greet(name):\n    return f'Hello, {name}'\n"
BROKEN = "def greet(name):\n    return 'Go away'\n"

_TEST = """\
import unittest

import {name}


class Greeting(unittest.TestCase):
    def test_greets(self):
        self.assertEqual({name}.greet("Ada"), "Hello, Ada")
"""

_MANDATE = """\
# Mandate

```toml
version = 1
steward = "ada@example.org"
maintainers = {maintainers}
until = {until}
silence = "{silence}"
autonomy = "{autonomy}"

[powers]
{powers}

[never]
{never}

[project]
setup = "uv sync --locked"
test = "{test}"
hosts = {hosts}

{more}

[keys]
ledger = "{keys.ledger}"
witness = "{keys.witness}"
```
"""


class Practice(Repository):
    """Each package is locked at 1.0.0, which has a flaw that the next release fixes."""

    def found(self, *, days_ago=90, **terms):
        """Only a mandate, and no dependencies."""
        self.index, self.keys, self.terms = None, make_keys(), terms
        self.start = self.commit({"MANDATE.md": self.mandate()}, "Start", days_ago=days_ago)
        return self

    def furnish(self, index, packages=("alpha",), *, days_ago=90, files=None, fixed="1.0.1", broken=(), **terms):
        self.index, self.keys, self.terms = index, make_keys(), terms
        for name in packages:
            index.release(name, "1.0.0", code=WORKS)
        uv_project(self, index, packages)
        self.flaws = []
        for name in packages:
            self.disclose(name, fixed, BROKEN if name in broken else WORKS)
        tests = {f"tests/test_{name}.py": _TEST.format(name=name) for name in packages}
        self.start = self.commit({**tests, "MANDATE.md": self.mandate(), **(files or {})}, "Start", days_ago=days_ago)
        return self

    def disclose(self, name, fixed, code=WORKS):
        self.index.release(name, fixed, code=code)
        self.flaws.append(flaw(f"TEST-{name}-{fixed}", name, fixed))
        publish(*self.flaws)

    def mandate(self, **changes):
        terms = {
            "maintainers": [ADA],
            "until": (datetime.now(UTC) + timedelta(days=365)).date(),
            "silence": "30d",
            "autonomy": "granted",
            "powers": 'dependency-patch = "hands-off"\ndependency-minor = "supervised"',
            "never": 'logins = ["auth/**"]',
            "test": "uv run --no-sync python -m unittest discover -s tests",
            "more": "",
            "keys": self.keys,
        }
        terms |= self.terms | changes
        lists = {"maintainers": terms["maintainers"], "hosts": [self.index.endpoint] if self.index else []}
        return _MANDATE.format(**terms | {name: json.dumps(value) for name, value in lists.items()})

    def run(self, **options):
        """A round's cases, by id."""
        return {case["id"]: case for case in self.json("run", **options)["cases"]}

    def states(self, **options):
        return {name: case["state"] for name, case in self.run(**options).items()}

    def tip(self, branch="main"):
        return self.git("rev-parse", branch)

    def landed(self, branch="main"):
        return self.git("log", "--reverse", "--format=%s", "--committer=locum@", branch).splitlines()

    def events(self, kind=None):
        files = self.git("ls-tree", "--name-only", "locum/ledger").splitlines()
        lines = [line for name in files for line in self.git("show", f"locum/ledger:{name}").splitlines()]
        events = [json.loads(line)["entry"]["event"] for line in lines]
        return [event for event in events if kind in (None, event["type"])]

    def with_origin(self):
        """Gives the project a bare origin, and returns that."""
        origin = Practice(self.path.with_name("origin.git"))
        self.git("clone", "--quiet", "--bare", ".", origin.path)
        self.git("remote", "add", "origin", origin.path)
        return origin

    def clone(self, name, *options):
        copy = Practice(self.path.with_name(name))
        self.git("clone", "--quiet", *options, self.path.as_uri(), copy.path)
        copy.sign_in(ADA)
        return copy
