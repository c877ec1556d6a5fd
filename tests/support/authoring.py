"""A small project with a bug in it, and an author agent to set on it."""

from dataclasses import replace

import msgspec

from locum.lanes.bug_progress import Progress
from locum.rules.changes import Lead
from locum.rules.mandate import Agent, Agents
from locum.rules.usage import Meter
from tests.support import suites

UNITTEST = "python -m unittest discover -s tests"


def a_test(call, expected, module="app"):
    return (
        f"import unittest\n\nfrom {module} import {call.partition('(')[0]}\n\n\nclass Sums(unittest.TestCase):\n"
        f"    def test_gives_{expected}(self):\n        self.assertEqual({call}, {expected})\n"
    )


WRONG = "def double(n):\n    return n + 2\n"
RIGHT = "def double(n):\n    return n * 2\n"
OLD_TEST = a_test("double(2)", 4)
NEW_TEST = a_test("double(3)", 6)
REPORT = Lead(kind="bug", subject="1", name="double", title="double(3) is 5", body="It should be 6.")


class Case:
    """With no `script`, the mandate names no author. `saved` goes through JSON, as it does in the ledger."""

    def __init__(self, repository, script=None, source=WRONG, **settings):
        self.repository = repository
        files = {"app.py": source, "tests/test_old.py": OLD_TEST, "auth/login.py": "", "tools/author.sh": script or ""}
        repository.commit(files)
        shop = suites.workshop(repository, UNITTEST)
        agents = Agents(author=script and Agent(command="sh tools/author.sh", **settings))
        mandate = msgspec.structs.replace(shop.mandate, agents=agents, never={"logins": ("auth/**",)})
        self.shop = replace(shop, mandate=mandate)
        self.meter = Meter(agents)
        self.saved = None

    @property
    def base(self):
        return self.shop.git.resolve("HEAD")

    @property
    def roles(self):
        return [run.role for run in self.meter.runs]

    def save(self, progress):
        self.saved = msgspec.convert(msgspec.json.decode(msgspec.json.encode(progress)), Progress)

    def changed(self, draft):
        git = self.shop.git
        return {one.path: git.read(draft.tree, one.path).decode() for one in git.diff(self.base, draft.tree)}
