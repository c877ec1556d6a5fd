"""Setup and test commands for a Python project."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from locum.rounds.fitting import paths
from locum.rounds.fitting.toolchains import Toolchain, Version, numbers
from locum.rounds.fitting.tree import Tree, table
from locum.rules.mandate import Project

LOCKS = r"uv\.lock|poetry\.lock|Pipfile\.lock|requirements\.txt"
MANIFESTS = r"pyproject\.toml|setup\.py|manage\.py|requirements[\w.-]*\.txt"
RUNNER = r"\bpytest\b|manage\.py test|-m unittest"
TOOLCHAIN = Toolchain("python", "python", (".python-version", "runtime.txt"), 2, at_hand=(3, 11))

_TESTS = r"(.*/)?(test_[^/]*|[^/]*_test|tests?)\.py"
_PYTEST = re.compile(r"""(^|["'])pytest\b""", re.IGNORECASE | re.MULTILINE)
_FOR_TESTS = re.compile(r"(^|[\W_])(tests?|testing|dev|develop|development)($|[\W_])", re.IGNORECASE)


def fit(tree: Tree) -> Project:
    manifest = table(tree.data("pyproject.toml"))
    tools: tuple[str, ...] = ()
    if "uv.lock" in tree:
        setup, has_pytest = _uv(tree, manifest)
        run, add = "uv run --no-sync ", "uv pip install"
    elif "poetry.lock" in tree or ("poetry" in table(manifest, "tool") and "project" not in manifest):
        setup, has_pytest = _poetry(manifest)
        run, add, tools = "poetry run ", "poetry run pip install", ("poetry",)
    elif "Pipfile.lock" in tree:
        setup, has_pytest = "pipenv sync --dev", bool(_PYTEST.search(tree.text("Pipfile")))
        run, add, tools = "pipenv run ", "pipenv run pip install", ("pipenv",)
    else:
        setup, has_pytest = _requirements(tree, manifest)
        run, add = ".venv/bin/", "uv pip install"

    # `tools` gives a series' newest release, and uv would go looking for the very one that this file names.
    exact = re.match(r"(\d+\.\d+)\.\d", tree.text(".python-version"))
    part = Project(path=tree.path, setup=setup, tools=tools, env={"UV_PYTHON": exact[1]} if exact else {})
    tests = tree.matching(_TESTS)
    if not tests and not has_pytest:
        return part
    test = _runner(tree, tests, has_pytest, "build-system" in manifest)
    if "pytest" in test and not has_pytest:
        setup += f" && {add} pytest"
    patterns = paths.covering(tests) or part.tests
    return replace(part, setup=setup, test=run + test, tests=patterns)


def floor(tree: Tree) -> Version:
    allowed = str(table(tree.data("pyproject.toml"), "project").get("requires-python"))
    return max(numbers(" ".join(re.findall(r"[>~=]=\s*([\d.]+)", allowed))), default=())


def _runner(tree: Tree, tests: list[str], has_pytest: bool, installed: bool) -> str:
    settings = tree.text("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", "conftest.py")
    manage = tree.matching(r"([^/]+/)?manage\.py")
    if manage and not (has_pytest and re.search("pytest.django|DJANGO_SETTINGS_MODULE", settings)):
        return f"python {shlex.quote(manage[0])} test"
    if not has_pytest and not re.search(
        r"^(async )?def test|^(import|from) pytest", tree.text(*tests[:20]), re.MULTILINE
    ):
        top, _, rest = tests[0].partition("/")
        start = f" -s {shlex.quote(top)}" if rest and f"{top}/__init__.py" not in tree else ""
        return f"python -m unittest discover{start}"
    # Plain `pytest` does not put the project's folder on the import path.
    return "pytest" if installed or "pythonpath" in settings or "conftest.py" in tree else "python -m pytest"


def _uv(tree: Tree, manifest: dict[str, Any]) -> tuple[str, bool]:
    settings, groups = table(manifest, "tool", "uv"), table(manifest, "dependency-groups")
    default = settings.get("default-groups", ["dev"])
    default = list(groups) if default == "all" else default if isinstance(default, list) else []
    always = [table(manifest, "project").get("dependencies"), settings.get("dev-dependencies")]
    always += [groups.get(str(name)) for name in default]
    if "workspace" in settings:
        members = (table(tree.data(path), "dependency-groups") for path in tree.matching(r".+/pyproject\.toml"))
        always += [member.get("dev") for member in members]
    options = {("--group", name): held for name, held in groups.items() if name not in default} | _extras(manifest)
    words, has_pytest = _choose(always, options)
    everything = ["--all-packages"] if "workspace" in settings else []
    return shlex.join(["uv", "sync", "--locked", *everything, *words]), has_pytest


def _poetry(manifest: dict[str, Any]) -> tuple[str, bool]:
    settings = table(manifest, "tool", "poetry")
    groups = table(settings, "group")
    optional = {("--with", name): group for name, group in groups.items() if table(group).get("optional")}
    always = [settings.get("dependencies"), settings.get("dev-dependencies"), manifest.get("dependency-groups")]
    always += [group for name, group in groups.items() if ("--with", name) not in optional]
    extras = {("--extras", name): held for (_, name), held in _extras(manifest).items()}
    words, has_pytest = _choose([*always, table(manifest, "project").get("dependencies")], optional | extras)
    return shlex.join(["poetry", "install", *words]), has_pytest


def _requirements(tree: Tree, manifest: dict[str, Any]) -> tuple[str, bool]:
    listed = tree.matching(r"[\w.-]*requirements[\w.-]*\.txt|requirements/[\w.-]+\.txt")
    main = [path for path in listed if re.fullmatch(r"requirements(/(base|common|main|prod\w*))?\.txt", path)]
    others = [path for path in listed if _FOR_TESTS.search(path)]
    chosen = [*main[:1], *([path for path in others if _PYTEST.search(tree.text(path))] or others)[:1]] or listed[:1]
    words = [word for path in chosen for word in ("-r", path)]
    has_pytest = bool(_PYTEST.search(tree.text(*chosen)))
    if not chosen and "project" in manifest:
        groups = {("--group", name): held for name, held in table(manifest, "dependency-groups").items()}
        more, has_pytest = _choose([table(manifest, "project").get("dependencies")], groups | _extras(manifest))
        words += ["-r", "pyproject.toml", *more]
    steps = ["uv venv", *([shlex.join(["uv", "pip", "install", *words])] if words else [])]
    if "setup.py" in tree or "build-system" in manifest:
        # A step of its own: a list with hashes allows nothing without one beside it.
        steps.append("uv pip install -e .")
    return " && ".join(steps), has_pytest


def _extras(manifest: dict[str, Any]) -> dict[tuple[str, str], Any]:
    return {("--extra", name): held for name, held in table(manifest, "project", "optional-dependencies").items()}


def _choose(always: Any, options: Mapping[tuple[str, str], Any]) -> tuple[list[str], bool]:
    """The option that installs what the tests need, if one is needed, and whether pytest is there then."""
    if _PYTEST.search(repr(always)):
        return [], True
    holders = [option for option, held in options.items() if _PYTEST.search(repr(held))]
    named = [option for option in holders or options if _FOR_TESTS.search(option[1])]
    best = sorted(named or holders, key=lambda option: ("test" not in option[1], len(option[1])))
    return list(best[0]) if best else [], bool(holders)
