from dataclasses import replace

import pytest
from msgspec import structs

from locum import agents
from locum.rules.mandate import Agents, Project
from locum.rules.usage import Meter
from locum.system.checkout import checked_out
from tests.support.duo import Duo
from tests.support.model_server import ModelServer
from tests.support.repository import a_mandate


class Desk:
    """A small project, and agents asked about it."""

    def __init__(self, repository):
        self.repository = repository
        repository.commit({"app.py": "def double(n):\n    return n + 2\n"})
        self.shop = repository.workshop(a_mandate(project=Project(test="cat app.py; exit 1")))
        self.meter = Meter(Agents())

    def ask(self, agent, role="fix", brief="Mend it.", tree=None):
        with checked_out(self.shop.git, self.shop.git.resolve("HEAD"), tree) as checkout:
            return agents.ask(self.shop, agent, role, brief, checkout, self.meter)

    def written(self, edits):
        return {edit.path: self.shop.git.read_many([edit.new_blob])[0].decode() for edit in edits}

    @property
    def endings(self):
        return [run.ending for run in self.meter.runs]


@pytest.fixture
def desk(repository):
    return Desk(repository)


@pytest.fixture
def gitlab(desk, monkeypatch):
    """Puts the desk's project on a GitLab with Duo."""
    with Duo(desk.repository, monkeypatch) as duo:
        desk.shop = replace(desk.shop, mandate=structs.replace(desk.shop.mandate, forge=duo.forge))
        yield duo


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server
