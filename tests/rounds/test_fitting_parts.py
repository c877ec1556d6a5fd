import json
from datetime import UTC, date, datetime

import pytest

from locum.rounds import fitting
from locum.rules import mandate_text
from locum.rules.mandate import Project
from locum.system.git import Git
from tests.support.repository import ADA, a_mandate

PYTEST = {"uv.lock": "", "pyproject.toml": '[dependency-groups]\ndev = ["pytest"]\n', "tests/test_a.py": ""}
GO = {"go.mod": "module example.org/a\n\ngo 1.12\n", "a_test.go": ""}


def package(lock="package-lock.json", text="", **scripts):
    return {"package.json": json.dumps({"scripts": scripts}), lock: text}


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


@pytest.fixture
def parts(repository):
    def parts(files):
        commit, git = repository.commit(files), Git(repository.path / ".git")
        return mandate_text.parse(fitting.fit(git, commit, steward=ADA, keys=a_mandate().keys, today=date.min)).parts

    return parts


def test_components_get_their_versions_steps_and_services_from_docker_and_gitlab(parts):
    dockerfile = """\
ARG GO=1.15
FROM golang:${GO}-alpine AS server
FROM node:12-alpine AS pages
ARG FLAVOUR=prod
WORKDIR /src/web
RUN apk add make && \\
    make ${FLAVOUR} -j4
"""
    pipeline = """\
variables: { GOPATH: /go, MODE: test }
.database:
  services: ["postgres:15-alpine", { name: "redis", alias: cache }]
  variables: { POSTGRES_DB: app, DATABASE: "postgres://postgres:postgres@postgres/app", CACHE_HOST: cache }
lint: { image: "golang:1.14", script: [go vet] }
check:
  extends: .database
  image: golang:1.14
  variables: { KEY: $SECRET }
  script: [!reference [.setup, script], make test]
"""
    files = under("server", GO) | under("web", package("yarn.lock")) | {"web/Makefile": ""}
    assert parts(files | {"Dockerfile": dockerfile, ".gitlab-ci.yml": pipeline}) == {
        "components.server": Project(
            path="server",
            tools=("go-nocgo=1.15",),
            setup="go mod download",
            test="go test ./...",
            tests=("*_test.go", "testdata/"),
            services=("postgresql=15", "redis"),
            env={
                "POSTGRES_DB": "app",
                "MODE": "test",
                "DATABASE": "postgres://postgres:postgres@127.0.0.1/app",
                "CACHE_HOST": "127.0.0.1",
            },
        ),
        "components.web": Project(
            path="web", tools=("nodejs=12", "yarn=1"), setup="yarn install --frozen-lockfile", build="make prod"
        ),
    }


def test_a_server_and_its_pages_are_one_part_and_follow_githubs_unit_tests(parts):
    workflow = """\
env: { UV_SYSTEM_PYTHON: 1 }
jobs:
  e2e:
    env: { BROWSER: chromium }
    steps: [{ run: pytest e2e }]
  unit:
    strategy: { matrix: { python-version: [3.9, 3.10, 3.11] } }
    services: { db: { image: postgres, env: { POSTGRES_USER: app } } }
    steps:
      - run: |
          pip install pytest
          mkdir data && cp .env.example .env
          cp /etc/passwd x
      - run: uv run pytest
        env: { DB_HOST: db, TOKEN: "${{ secrets.TOKEN }}" }
      - run: mkdir later
"""
    files = PYTEST | package(build="rollup -c") | {".github/workflows/ci.yml": workflow, ".nvmrc": "v20.11.0\r\n"}
    (project,) = parts(files).values()
    assert project.setup == "uv sync --locked && mkdir -p data && cp .env.example .env && npm ci"
    assert (project.build, project.tools) == ("npm run build", ("python=3.10", "nodejs=20"))
    assert (project.services, project.env) == (("postgresql",), {"POSTGRES_USER": "app", "DB_HOST": "127.0.0.1"})


@pytest.mark.parametrize(
    ("files", "tools"),
    [
        (PYTEST, ()),
        (PYTEST | {".python-version": "\ufeff3.12.4\r\n", "Dockerfile": "FROM python:3.9"}, ("python=3.12",)),
        (PYTEST | {"Dockerfile": "FROM --platform=$P mirror.example/python:3.13.1-slim"}, ("python=3.13",)),
        (PYTEST | {"pyproject.toml": '[project]\nrequires-python = ">=3.13,<4"'}, ("python=3.13",)),
        (PYTEST | {"pyproject.toml": '[project]\nrequires-python = ">=3.11.2"'}, ()),
        (GO | {".tool-versions": "nodejs 18.1\ngolang 1.22.3\n"}, ("go-nocgo=1.22",)),
        (GO | {"go.mod": "go 1.24.0\n", "Dockerfile": "FROM golang:1.21"}, ("go-nocgo=1.24",)),
        ({"package.json": '{"packageManager": "pnpm@9.1.0"}', "pnpm-lock.yaml": ""}, ("nodejs=22", "pnpm=10")),
        (package(test="jest") | {".nvmrc": "lts/*", ".travis.yml": 'node_js:\n  - "18"\n'}, ("nodejs=18",)),
    ],
)
def test_a_toolchain_is_pinned_only_where_the_repository_states_a_version(parts, files, tools):
    assert parts(files)["project"].tools == tools


@pytest.mark.parametrize(
    ("files", "tools", "setup", "test"),
    [
        (package(test="node --test"), (), "npm ci", "npm test"),
        (package(test="npm run lint && npm run unit", unit="jest"), (), "npm ci", "npm test"),
        (package(test="mocha"), (), "npm ci", "npm test -- --reporter xunit --reporter-option output=$LOCUM_JUNIT"),
        (package(test='echo "Error: no test specified" && exit 1'), (), "npm ci", None),
        (
            package("yarn.lock", "__metadata:\n", test="jest"),
            ("nodejs=22", "yarn=4"),
            "yarn install --immutable",
            "yarn test",
        ),
        (
            package("pnpm-lock.yaml", "lockfileVersion: '6.0'\n", test="vitest"),
            *(("nodejs=22", "pnpm=8"), "pnpm install --frozen-lockfile", "pnpm test"),
        ),
        (
            {
                "poetry.lock": "",
                "pyproject.toml": "[tool.poetry.group.qa]\noptional = true\ndependencies = { pytest = '*' }",
                "conftest.py": "",
            },
            *(("poetry",), "poetry install --with qa", "poetry run pytest"),
        ),
        (
            {"requirements.txt": "flask\n", "requirements-dev.txt": "pytest==8\n", "requirements-docs.txt": ""},
            *(
                (),
                "uv venv && uv pip install -r requirements.txt -r requirements-dev.txt",
                ".venv/bin/python -m pytest",
            ),
        ),
    ],
)
def test_each_package_manager_gets_its_own_commands(parts, files, tools, setup, test):
    project = parts(files)["project"]
    assert (project.tools, project.setup, project.test) == (tools, setup, test)


def test_a_package_that_states_no_node_gets_that_of_its_day_and_karma_its_browser(parts, repository):
    manifest = {"scripts": {"test": "karma start"}, "devDependencies": {"karma-firefox-launcher": "1"}}
    files = {"package.json": json.dumps(manifest), "package-lock.json": ""}
    repository.commit(files, days_ago=(datetime.now(UTC).date() - date(2020, 6, 1)).days)
    project = parts({"README": "Changed much later"})["project"]
    assert (project.tools, project.test, project.env) == (("nodejs=12", "firefox"), "npm test", {"MOZ_HEADLESS": "1"})


@pytest.mark.parametrize(
    ("lock", "test"), [('name = "pytest-xdist"', "python -m pytest -n auto"), ("", "python -m pytest")]
)
def test_pytest_uses_every_core_where_ci_does_and_the_lock_has_the_means(parts, lock, test):
    workflow = {".github/workflows/ci.yml": "jobs: { unit: { steps: [{ run: uv run pytest -q -n auto }] } }"}
    assert parts(PYTEST | workflow | {"uv.lock": lock})["project"].test == f"uv run --no-sync {test}"


def test_uv_is_told_to_accept_the_pinned_series(parts):
    assert parts(PYTEST | {".python-version": "3.12.4\n"})["project"].env == {"UV_PYTHON": "3.12"}


def test_a_lock_without_tests_is_a_part_of_its_own(parts):
    docs = parts(PYTEST | {"docs/requirements.txt": "sphinx==8.0.0\n"})["components.docs"]
    assert docs == Project(path="docs", setup="uv venv && uv pip install -r requirements.txt")


def test_members_fixtures_and_examples_are_no_components_and_names_never_clash(parts):
    files = PYTEST | package(test="jest") | {"packages/a/package.json": '{"scripts": {"test": "jest"}}'}
    for folder in ("tests/data", "examples/a", "node_modules/a", ".tools", "one/my api", "two/my api", "日本"):
        files |= under(folder, GO)
    assert {name: part.path for name, part in parts(files | {"src/a.test.js": ""}).items()} == {
        "project": ".",
        "components.javascript": ".",
        "components.my-api": "one/my api",
        "components.two-my-api": "two/my api",
        "components.go": "日本",
    }


@pytest.mark.parametrize(
    "text",
    ["{", "[1]", "jobs: 1", "jobs: {a: [1]}", "jobs: {a: {steps: [x, {run: [1]}], services: {a: b}}}", "[" * 2000],
    ids=range(6),
)
def test_broken_settings_are_passed_over(parts, text):
    broken = dict.fromkeys([".gitlab-ci.yml", ".github/workflows/a.yml", "package.json", "Dockerfile"], text)
    assert parts(GO | broken)["project"].test == "go test ./..."


@pytest.mark.slow
def test_trying_runs_each_part_and_can_be_repeated_after_an_edit(repository):
    test = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): ...\n"
    repository.commit({"requirements.txt": "", "test_app.py": test})
    first = repository.json("init", "--try")
    assert [(trial["outcome"], trial["reason"]) for trial in first["trials"]] == [("works", "1 test passed")]

    path = repository.path / "MANDATE.md"
    edited = path.read_text().replace("[keys]", '[components.web]\nbuild = "echo no pages; exit 3"\n[keys]')
    path.write_text(edited)
    said = repository.locum("init", "--try", expect=1).stdout
    assert "[project] works" in said
    assert "[components.web] fails" in said
    assert "exited with 3\n    no pages" in said
    assert (path.read_text(), repository.git("status", "--short")) == (edited, "?? MANDATE.md")
