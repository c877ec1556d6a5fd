"""Small projects whose tests run in the real sandbox."""

import sys
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

from locum import runners
from locum.gates.suite import Suites
from locum.rules.mandate import Project
from locum.system.sandbox import Sandbox
from tests.support.repository import a_mandate

PYTEST = "python -m pytest -q -p no:cacheprovider"
# Without this, every run would load the plugins of Locum's own environment.
QUICK = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


class Equipped(Sandbox):
    """The real sandbox, which also sees the environment that these tests run in, so that pytest needs no install."""

    def within(self, project):
        return Equipped(project)

    def run(self, checkout, command, *, mounts={}, **options):  # noqa: B006
        words = ["sh", "-c", command] if isinstance(command, str) else command
        wrapped = ["sh", "-c", 'PATH="$0/bin:$PATH" exec "$@"', sys.prefix, *words]
        return super().run(checkout, wrapped, mounts={**mounts, sys.prefix: Path(sys.prefix)}, **options)


def commit(repository, files):
    return repository.commit({path: text and dedent(text).lstrip("\n") for path, text in files.items()})


def workshop(repository, test=PYTEST, **settings):
    project = Project(test=test, **{"env": QUICK} | settings)
    return replace(repository.workshop(a_mandate(project=project)), sandbox=Equipped(project))


def suites(repository, test=PYTEST, **settings):
    return Suites(workshop(repository, test, **settings))


def run(repository, files, test=PYTEST, only=(), names=(), **settings):
    shop = workshop(repository, test, **settings)
    with shop.prepared(commit(repository, files)) as checkout:
        return runners.run(shop, checkout, only, names=names)


def outcomes(report):
    return {result.name.rpartition("::")[2]: result.outcome for result in report.results}
