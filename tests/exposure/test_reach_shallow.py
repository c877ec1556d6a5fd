import json

import pytest

from locum.ecosystems import locks
from locum.exposure.reach.project import Project
from locum.exposure.reach.shipping import sort_out
from locum.rules.dependencies import Finding
from locum.rules.mandate import Deployment


def uv_package(name, more=""):
    return f'[[package]]\nname = "{name}"\nversion = "1.0"\nsource = {{ registry = "https://index.example" }}\n{more}\n'


UV_LOCK = (
    'version = 1\n[[package]]\nname = "app"\nversion = "1"\nsource = { virtual = "." }\n'
    'dependencies = [{ name = "flask" }]\n'
    '[package.dev-dependencies]\ndev = [{ name = "pyyaml" }]\npostgres = [{ name = "psycopg" }]\n'
    + uv_package("flask")
    + uv_package("helper")
    + uv_package("psycopg")
    + uv_package("pyyaml", 'dependencies = [{ name = "helper" }]')
)


def npm_lock(*tools):
    direct = dict.fromkeys(("widgets", *tools), "1")
    packages = {f"node_modules/{name}": {"version": "1.0.0", "dev": True} for name in (*direct, "helper")}
    packages["node_modules/widgets"]["dependencies"] = {"helper": "1"}
    return json.dumps({"lockfileVersion": 3, "packages": {"": {"name": "app", "devDependencies": direct}, **packages}})


def judged(lock, files, malware=False, **deployment):
    def read(path):
        return files[path].encode() if path in files else None

    findings = [
        Finding(
            ecosystem=one.ecosystem,
            package=one.name,
            version=one.version,
            ids=("X-1",),
            fixed=None,
            file=lock,
            ships=one.ships,
            malware=malware,
        )
        for one in locks.read(lock, read).packages
    ]
    return sort_out(Project(files, lambda paths: list(map(read, paths))), findings, Deployment(**deployment))


def cleared(lock, files, **more):
    return " ".join(one.package for one in judged(lock, files, **more) if one.reach == "cleared")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"app.py": "import os, flask", "tests/test_a.py": "import yaml"}, "helper psycopg pyyaml"),
        ({"app.py": "def f():\n    from yaml.loader import X"}, "psycopg"),
        ({"app.py": "\ufeffimport os, yaml as y\r\n"}, "psycopg"),
        ({"app.py": "BACKEND = 'psycopg.pool'"}, "helper pyyaml"),
        ({"app.py": "import unguessable"}, ""),
        ({"docker/Dockerfile": "RUN uv sync --no-dev \\\r\n  --group postgres"}, "helper pyyaml"),
        ({"Dockerfile": "RUN uv sync --locked"}, ""),
        ({"Dockerfile": "# uv sync\nRUN uv sync --no-dev", "Dockerfile.dev": "RUN uv sync"}, "helper psycopg pyyaml"),
        ({"Dockerfile": "RUN uv sync --no-dev && pip install PyYAML"}, "psycopg"),
    ],
)
def test_a_python_development_package_is_cleared_unless_production_uses_it(files, expected):
    assert cleared("uv.lock", files | {"uv.lock": UV_LOCK}) == expected


@pytest.mark.parametrize(
    ("tool", "files", "expected"),
    [
        ("mocha", {"test/a.js": "require('mocha')", "a.spec.ts": "import 'widgets'"}, "helper mocha widgets"),
        ("mocha", {"src/a.js": "import a from 'widgets/button'"}, "mocha"),
        ("mocha", {"a.scss": "@import '~widgets/theme';"}, "mocha"),
        ("mocha", {"package.json": '{"scripts": {"start": "widgets serve", "test": "mocha"}}'}, "mocha"),
        ("mocha", {"Dockerfile": "RUN npm ci\n"}, ""),
        ("mocha", {"Dockerfile": "RUN npm ci --omit=dev\n"}, "helper mocha widgets"),
        ("webpack", {}, ""),
        ("vitest", {}, "helper vitest widgets"),
    ],
)
def test_an_npm_development_package_is_cleared_unless_named_or_bundled(tool, files, expected):
    assert cleared("package-lock.json", files | {"package-lock.json": npm_lock(tool)}) == expected


def test_a_verdict_says_why_and_what_it_assumes():
    _, helper, psycopg, _ = judged("uv.lock", {"uv.lock": UV_LOCK, "app.py": "import yaml"})
    assert (helper.ships, helper.reach_reason) == (True, "it ships, since pyyaml needs it, and app.py names yaml")
    assert psycopg.reach_evidence[0].startswith("assumes that production installs no development group")


def test_the_mandates_groups_ship_and_malware_is_never_cleared():
    assert cleared("uv.lock", {"uv.lock": UV_LOCK}, groups=("postgres",)) == "helper pyyaml"
    assert cleared("uv.lock", {"uv.lock": UV_LOCK}, malware=True) == ""


def test_a_list_without_edges_clears_nothing_once_a_part_of_it_ships():
    files = {"requirements-dev.txt": "helper==1.0\npyyaml==1.0\n"}
    assert cleared("requirements-dev.txt", files) == "helper pyyaml"
    assert cleared("requirements-dev.txt", files | {"app.py": "import yaml"}) == ""
    assert cleared("requirements-dev.txt", files | {"Dockerfile": "RUN pip install -r /src/requirements-dev.txt"}) == ""
