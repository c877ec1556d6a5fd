"""A project, its registry and its advisories, with the upgrade lane and its checks pointed at them."""

from datetime import UTC, datetime

from locum.advisories import Advisories
from locum.ecosystems import locks, tools
from locum.exposure.scan import scan_commit
from locum.gates import dependencies
from locum.lanes import upgrade
from locum.rules.mandate import Project
from tests.support.advisories import flaw, publish
from tests.support.repository import a_mandate

MINOR = {"dependency-patch": "hands-off", "dependency-minor": "hands-off"}
MAJOR = MINOR | {"dependency-major": "hands-off"}


class Scene:
    def __init__(self, repository, registry, ecosystem="PyPI", **project):
        self.repository = repository
        self.registry = registry
        self.release = registry.release
        self.ecosystem = ecosystem
        self.project = Project(**{"hosts": (registry.endpoint,), **project})
        self.settings = {"powers": MINOR}
        self._records = []

    def flaw(self, package, fixed=None, introduced="0", last_affected=None):
        """Returns its id."""
        name = f"FLAW-{len(self._records) + 1}"
        self._records.append(record := flaw(name, package, fixed, introduced, self.ecosystem))
        if last_affected:
            record["affected"][0]["ranges"][0]["events"].append({"last_affected": last_affected})
        publish(*self._records)
        return name

    def shop(self):
        """Each has its own time, so nothing that a registry said earlier is remembered."""
        return self.repository.workshop(a_mandate(project=self.project, **self.settings))

    def author(self, package):
        self.base = self.repository.commit()
        shop = self.shop()
        leads = upgrade.find(scan_commit(shop.git, self.base, Advisories()).findings)
        (lead,) = (lead for lead in leads if lead.flaws[0].package == package)
        return upgrade.author(shop, Advisories(), lead, self.base)

    def vouch(self, draft):
        """As `judge`, and the witness must get the same tree."""
        assert tools.replay(self.shop(), self.base, draft.recipe, draft.tree) == draft.tree
        return self.judge(draft)

    def judge(self, draft):
        """The draft must pass the gates. Returns their judgement."""
        shop = self.shop()
        head = shop.git.commit(draft.tree, self.base, draft.title, datetime.now(UTC))
        judgement = dependencies.judge(shop.git, shop.mandate, Advisories(), self.base, head, draft.fixes)
        checks = (*judgement.checks, dependencies.releases(shop.mandate, shop.git, head, judgement.moves, shop.now))
        assert [check for check in checks if not check.passed] == []
        assert judgement.moves == draft.moves
        assert sorted(judgement.files) == self.changed(draft)
        return judgement

    def changed(self, draft):
        return [change.path for change in self.shop().git.diff(self.base, draft.tree)]

    def read(self, draft, path):
        return self.shop().git.read(draft.tree, path)

    def locked(self, draft):
        lock = locks.read(draft.recipe.lock, lambda path: self.read(draft, path))
        return [f"{package.name} {package.version}" for package in lock.packages]

    def accept(self, draft):
        self.repository.git("read-tree", "--reset", "-u", draft.tree)


def moved(draft):
    return [str(move) for move in draft.moves]
