"""A Python release's test environment, as it was on the day of the release."""

import ast
import configparser
import re
import sys
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from locum.ecosystems.archives import fits
from locum.ecosystems.tools.registries.pypi import File
from locum.proofs.upstream.values import NoProof
from locum.rules.dependencies import normalised
from locum.rules.python_source import Files, parse

_OLDEST = 8
_FOR_TESTS = re.compile(r"test|dev|^ci$|^all$|^full$|^requirements$", re.IGNORECASE)
_LISTS = re.compile(r"(?!.*(doc|example|lint|bench|mysql|oracle|postgres|min|constraint)).*requirements.*\.(txt|in)")
# Linters, builders and plugins that change how tests run: slow to install, and no test needs them.
_NEEDLESS = re.compile(
    r".*(lint|flake|sphinx|mkdoc|mypy|types-|-stubs|typeshed|coverage|codecov|coveralls|codespell|-theme|jupyter).*"
    r"|black|isort|ruff|tox.*|nox|twine|build|pre-commit.*|towncrier|bandit|pyright|ty|pytype|furo|ipython|ipdb|pip-.*"
    r"|py(code|doc)style|yapf|autopep8|check-manifest|bump.*|cherry-picker|selenium|playwright|cython|pyroma|uv|hatch"
    r"|pytest-(cov|xdist|random.*|sugar|black|ruff|isort|checkdocs|enabler|perf|memray|pyodide|codspeed|html|watch)"
)


def python_for(releases: Sequence[Sequence[File]], day: datetime) -> str:
    """One that both releases support and that is no newer than they are; Locum's own where that fits."""
    # 3.8 came out in October 2019, and one has followed every year. Libraries need some months to catch up.
    newest = max(_OLDEST, day.year - 2012 - (day.month < 4))
    own = sys.version_info.minor
    minors = [*([own] if own <= newest else []), *range(newest, _OLDEST - 1, -1), newest + 1]
    allowed = [minor for minor in minors if all(_allows(files[0].requires_python, minor) for files in releases)]
    if not allowed:
        raise NoProof(f"no Python from 3.{_OLDEST} on is supported by both releases")
    with_wheels = (minor for minor in allowed if all(any(fits(file, minor) for file in files) for files in releases))
    return f"3.{next(with_wheels, allowed[0])}"


def _allows(requires: str | None, minor: int) -> bool:
    try:
        return SpecifierSet(requires or "").contains(f"3.{minor}.99")
    except InvalidSpecifier:
        return True


def requirements(package: str, files: Files) -> dict[str, str]:
    """What the release declares for its tests and optional features, by name. Only names and versions are taken."""
    found: dict[str, str] = {}
    for line in _declared(files):
        with suppress(InvalidRequirement):
            need = Requirement(re.sub(r"^py\S*: |\s+(#|--hash|\\).*", "", line.strip()))
            name = normalised("PyPI", need.name)
            if name != package and not need.url and not _NEEDLESS.fullmatch(name):
                # Of several lines for one package, each for its own Python, none is right for all.
                found[name] = name if name in found and need.marker else found.get(name, str(need))
    if package != "setuptools" and any(path.endswith(".py") and b"pkg_resources" in files[path] for path in files):
        # Every environment once came with it, so packages did not declare it. Later releases lack that module.
        found["setuptools"] = "setuptools<81"
    return {"pytest": "pytest"} | found


def _declared(files: Files) -> Iterator[str]:
    def text(path: str) -> str:
        return files.get(path, b"").decode("utf-8-sig", errors="replace")

    for path in files:
        parts = path.rpartition(".")[0].replace("requirements/", "").split("/")
        if _LISTS.fullmatch(path) and len(parts) < 3 and any(map(_FOR_TESTS.search, parts)):
            yield from text(path).splitlines()
    with suppress(ValueError, RecursionError):
        yield from _under_test_keys(tomllib.loads(text("pyproject.toml")))
    for line in re.findall(r"^Requires-Dist: (.*); *extra *== *[\"'](.*)[\"']\s*$", text("PKG-INFO"), re.MULTILINE):
        if _FOR_TESTS.search(line[1]):
            yield line[0]
    for name in ("setup.cfg", "tox.ini"):
        with suppress(configparser.Error):
            settings = configparser.ConfigParser(interpolation=None, strict=False)
            settings.read_string(text(name))
            for section, key in ((name, key) for name in settings.sections() for key in settings[name]):
                if (section.startswith("options") and _FOR_TESTS.search(key)) or (section, key) == ("testenv", "deps"):
                    yield from settings[section][key].splitlines()
    yield from _in_setup(parse(files.get("setup.py", b"")))


def _under_test_keys(table: dict[str, Any]) -> Iterator[str]:
    tool = table.get("tool", {})
    poetry = tool.get("poetry", {})
    hatch = {name: part.get("dependencies", ()) for name, part in tool.get("hatch", {}).get("envs", {}).items()}
    for groups in (
        table.get("project", {}).get("optional-dependencies", {}),
        table.get("dependency-groups", {}),
        tool.get("pdm", {}).get("dev-dependencies", {}),
        {"dev": tool.get("uv", {}).get("dev-dependencies", ()), "test": poetry.get("dev-dependencies", ())},
        {name: group.get("dependencies", ()) for name, group in poetry.get("group", {}).items()},
        hatch | {"test-default": hatch.get("default", ())},
    ):
        yield from (line for name, lines in groups.items() if _FOR_TESTS.search(name) for line in lines if _word(line))


def _word(line: object) -> bool:
    return isinstance(line, str) and line != "python"


def _in_setup(module: ast.Module | None) -> Iterator[str]:
    """Lists of strings under a name, keyword or key that speaks of tests."""
    for node in ast.walk(module) if module else ():
        pairs: list[tuple[str, ast.expr]] = []
        if isinstance(node, ast.keyword):
            pairs = [(node.arg or "", node.value)]
        elif isinstance(node, ast.Assign):
            pairs = [(ast.unparse(node.targets[0]), node.value)]
        elif isinstance(node, ast.Dict):
            pairs = [(ast.unparse(key), value) for key, value in zip(node.keys, node.values, strict=True) if key]
        for name, value in pairs:
            if re.search("test|dev", name, re.IGNORECASE) and isinstance(value, ast.List | ast.Tuple | ast.BinOp):
                strings = (part.value for part in ast.walk(value) if isinstance(part, ast.Constant))
                yield from (string for string in strings if isinstance(string, str))


def pytest_options(files: Files) -> list[str]:
    """Of upstream's own options, those without which its tests do not load."""
    names = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")
    text = "\n".join(files.get(name, b"").decode(errors="replace") for name in names)
    usual = " ".join(re.findall(r"(?m)^addopts\b.*(?:\n[ \t].*)*", text))
    return list(dict.fromkeys(re.findall(r"--(?:import-mode|asyncio-mode|ds)=[\w.]+", usual)))


def variables(files: Files) -> dict[str, str]:
    text = b"\n".join(files.get(name, b"") for name in ("tox.ini", "runtests.py", "manage.py", "Makefile"))
    settings = re.search(rb"""DJANGO_SETTINGS_MODULE["'\] ]*[=,]["' ]*([\w.]+)""", text)
    return {"PYTHONHASHSEED": "0"} | ({"DJANGO_SETTINGS_MODULE": settings[1].decode()} if settings else {})
