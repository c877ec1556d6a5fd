"""A small project for each package manager, locked by the real program against a registry on loopback."""

import hashlib
import json
import os
import re
import subprocess
from contextlib import contextmanager

from locum.ecosystems.tools import pnpm, poetry, requirements, yarn
from locum.system import toolbox
from tests.support.index import Index, days_ago, uv, uv_project
from tests.support.registries import GoProxy, NpmRegistry
from tests.support.upgrades import Scene


class Kind(Scene):
    registry_type, ecosystem_name = Index, "PyPI"
    tools = ()

    def __init__(self, repository, registry):
        super().__init__(repository, registry, self.ecosystem_name, env=self.env(registry), tools=self.tools)

    def env(self, registry):
        return {}

    def name(self, short):
        return short

    def spell(self, needs):
        return [f"{name}=={at[1:]}" if at[0] == "=" else f"{name}>={at},<2" for name, at in needs.items()]

    def publish(self, short, *versions, needs=None, **more):
        """`needs` maps names to "1.0.0" for that or any later 1.x, or to "=1.0.0"."""
        for version in versions:
            self.release(self.name(short), version, requires=self.spell(needs or {}), **more)

    def call(self, *command):
        home = self.repository.path.parent / "home"
        home.mkdir(exist_ok=True)
        folder = toolbox.install(self.tools) / "bin" if self.tools else toolbox.program(command[0]).parent
        env = {"PATH": f"{folder}:{os.environ['PATH']}", "HOME": str(home), **self.project.env}
        done = subprocess.run(command, cwd=self.repository.path, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr


class Uv(Kind):
    lock_file, manifest = "uv.lock", "pyproject.toml"

    def lock(self, needs):
        uv_project(self.repository, self.registry, self.spell(needs))


class UvCompile(Kind):
    lock_file, manifest = "requirements/main.txt", "requirements/main.in"

    def lock(self, needs):
        self.repository.write({self.manifest: "\n".join((f"--index-url {self.registry.url}", *self.spell(needs), ""))})
        self.compile("--generate-hashes", "--output-file", self.lock_file, self.manifest)

    def digest(self, name, version):
        return hashlib.sha256(self.registry.pages[f"/files/{name}-{version}-py3-none-any.whl"][1]).hexdigest()

    def compile(self, *arguments):
        uv(self.repository.path, "pip", "compile", "--emit-index-url", *arguments)


class PipCompile(UvCompile):
    tools = (*requirements.PIP_TOOLS, "python=3.12")

    def compile(self, *arguments):
        self.call("pip-compile", *arguments)


class Poetry(Kind):
    lock_file, manifest = "poetry.lock", "pyproject.toml"
    tools = poetry.Poetry.packages

    def env(self, registry):
        return {"POETRY_VIRTUALENVS_CREATE": "false", "POETRY_KEYRING_ENABLED": "false"}

    def lock(self, needs):
        lines = "".join(f'{name} = "{at[1:] if at[0] == "=" else "^" + at}"\n' for name, at in needs.items())
        source = f'[[tool.poetry.source]]\nname = "own"\nurl = "{self.registry.url}"\n'
        table = f'[tool.poetry.dependencies]\npython = "^3.11"\n{lines}'
        self.repository.write({self.manifest: f"[tool.poetry]\npackage-mode = false\n\n{table}\n{source}"})
        self.call("poetry", "lock")


class Npm(Kind):
    registry_type, ecosystem_name = NpmRegistry, "npm"
    lock_file, manifest = "package-lock.json", "package.json"
    command = ("npm", "install", "--package-lock-only", "--no-audit", "--no-update-notifier")

    def spell(self, needs):
        return {name: at if ":" in at else at[1:] if at[0] == "=" else f"^{at}" for name, at in needs.items()}

    def settings_files(self):
        return {".npmrc": f"registry={self.registry.url}\n"}

    def lock(self, needs, *options, **more):
        manifest = {"name": "service", "version": "1.0.0", "private": True, "dependencies": self.spell(needs), **more}
        ignored = "node_modules\n.yarn\n.pnp.*\n"
        self.repository.write({self.manifest: json.dumps(manifest, indent=4) + "\n", ".gitignore": ignored})
        self.repository.write(self.settings_files())
        self.call(*self.command, *options)


class Pnpm(Npm):
    lock_file = "pnpm-lock.yaml"
    tools = pnpm.Pnpm.packages
    command = ("pnpm", "install", "--lockfile-only", "--config.update-notifier=false")


class Yarn(Npm):
    lock_file = "yarn.lock"
    tools = yarn.Classic.packages
    command = ("yarn", "install", "--ignore-scripts")

    def settings_files(self):
        return {".yarnrc": f'registry "{self.registry.url}"\ndisable-self-update-check true\n'}


class Berry(Yarn):
    tools = yarn.Berry.packages
    command = ("yarn", "install", "--mode=update-lockfile")

    def settings_files(self):
        settings = f'npmRegistryServer: "{self.registry.url}"\nunsafeHttpWhitelist: ["127.0.0.1"]\n'
        return {".yarnrc.yml": f"{settings}enableTelemetry: false\n"}


class Go(Kind):
    registry_type, ecosystem_name = GoProxy, "Go"
    lock_file, manifest = "go.mod", "go.sum"

    def env(self, registry):
        return {"GOPROXY": registry.url, "GOSUMDB": "off", "GOTOOLCHAIN": "local", "GOFLAGS": "-modcacherw"}

    def name(self, short):
        return f"code.example/Team/{short}"

    def spell(self, needs):
        return {self.name(name): f"v{at.lstrip('=')}" for name, at in needs.items()}

    def publish(self, short, *versions, **more):
        super().publish(short, *(f"v{version}" for version in versions), **more)

    def stamp(self, days_old):
        """A commit's time, as a pseudo-version spells it."""
        return re.sub(r"\D", "", days_ago(days_old))

    def lock(self, needs, more=""):
        needs = self.spell(needs)
        lines = "".join(f"require {module} {version}\n" for module, version in needs.items())
        imports = "".join(f'import _ "{module}"\n' for module in needs)
        definition = f"module code.example/service\n\ngo 1.21\n{more}\n{lines}"
        self.repository.write({"go.mod": definition, "main.go": f"package main\n{imports}func main() {{}}\n"})
        self.call("go", "mod", "tidy")


@contextmanager
def project_of(kind, repository):
    with kind.registry_type() as registry:
        yield kind(repository, registry)
