"""Small projects whose tests run in the real sandbox."""

import os
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import dedent

from filelock import FileLock

from locum import runners
from locum.gates.suite import Suites
from locum.rules.mandate import Project
from locum.system import folders, toolbox
from locum.system.sandbox import Sandbox
from tests.support.repository import a_mandate

PYTEST = "python -m pytest -q -p no:cacheprovider"
# Without this, every run would load the plugins of Locum's own environment.
QUICK = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


class Equipped(Sandbox):
    """The real sandbox, which also sees runners that were installed once: pytest, and whatever `tools` holds."""

    def __init__(self, project, tools=None):
        super().__init__(project, cache=tools and tools.cache)
        self.tools = tools or Tools()

    def within(self, project):
        return Equipped(project, self.tools)

    def run(self, checkout, command, *, mounts=None, **options):
        words = ["sh", "-c", command] if isinstance(command, str) else command
        path = f"{sys.prefix}/bin:/locum/node_modules/.bin"
        mounts = {**(mounts or {}), **self.tools.mounts, sys.prefix: Path(sys.prefix)}
        return super().run(checkout, ["sh", "-c", 'PATH="$0:$PATH" exec "$@"', path, *words], mounts=mounts, **options)


@dataclass
class Tools:
    specs: tuple = ()
    mounts: dict = field(default_factory=dict)
    cache: Path | None = None


def _program(name, spec):
    return Tools(() if toolbox.program(name) == toolbox.on_path(name) else (spec,))


def node():
    return _program("node", "nodejs=22")


def node_packages(name="node-runners", wanted=("jest@30", "vitest@4", "mocha@11")):
    folder = folders.cache("tests", name)
    with FileLock(folder / "lock"):
        if not (folder / "node_modules/.package-lock.json").exists():
            (folder / "package.json").write_text("{}")
            env = os.environ | {"PATH": f"{toolbox.program('node').parent}:{os.environ['PATH']}"}
            install = [toolbox.program("npm"), "install", "--no-audit", *wanted]
            subprocess.run(install, cwd=folder, env=env, capture_output=True, check=True)
    return replace(node(), mounts={"/locum/node_modules": folder / "node_modules"})


def go():
    return replace(_program("go", "go-nocgo=1.26.3"), cache=folders.cache("tests", "go"))


def commit(repository, files):
    return repository.commit({path: text and dedent(text).lstrip("\n") for path, text in files.items()})


def workshop(repository, test=PYTEST, tools=None, **settings):
    project = Project(test=test, tools=tools.specs if tools else (), **{"env": QUICK} | settings)
    return replace(repository.workshop(a_mandate(project=project)), sandbox=Equipped(project, tools))


def suites(repository, test=PYTEST, **settings):
    return Suites(workshop(repository, test, **settings))


def run(repository, files, test=PYTEST, only=(), names=(), **settings):
    shop = workshop(repository, test, **settings)
    head = commit(repository, files)
    runners.warm_up(shop, head)
    with shop.prepared(head) as checkout:
        return runners.run(shop, checkout, only, names=names)


def outcomes(report):
    return {result.name.rpartition("::")[2].rpartition(" > ")[2]: result.outcome for result in report.results}
