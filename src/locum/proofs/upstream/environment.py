"""A Python release's test environment, as it was on the day of the release."""

import ast
import configparser
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from locum.ecosystems.archives import fits
from locum.ecosystems.tools.registries.pypi import File
from locum.proofs.upstream.values import NoProof
from locum.rules.dependencies import normalised
from locum.rules.python_source import Files, is_test_path, parse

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
_NO_PACKAGES = re.compile(r"keywords|packages|modules|classifiers|paths?|dirs|files|folders|version", re.IGNORECASE)
_IMPORTS = re.compile(r"""(?m)(?:^ *(?:from|import) +|importorskip\(["'])(\w+)""")
# Often named only in a CI script. No other package is installed on the strength of an import alone.
_TOOLS = {
    **{
        name: rf"(?m)^(from|import) {name.replace('-', '_')}\b"
        for name in ("mock", "freezegun", "hypothesis", "parameterized", "pretend", "responses", "requests-mock")
    },
    "pytest-asyncio": r"mark\.asyncio\b",
    "pytest-mock": r"\bmocker\.",
    "pytest-lazy-fixture": r"\bpytest\.lazy_fixture\b",
}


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


def requirements(package: str, files: Files, used: Iterable[str] = ()) -> dict[str, str]:
    """What the release declares for its tests, by name. Only names and versions are taken.

    What it declares for any other purpose is added if a file in `used` imports it, and so are the usual test tools.
    """
    code = _code(files, used)
    imported = _imported(code)
    declared = list(_declared(files))
    for_tests = _by_name(package, (line for purpose, line in declared if _FOR_TESTS.search(purpose)))
    others = _by_name(package, (line for _, line in declared))
    found = {name: name for name, sign in _TOOLS.items() if name != package and re.search(sign, code)}
    found |= {name: need for name, need in others.items() if _bare(name) in imported} | for_tests
    if package != "setuptools" and any(path.endswith(".py") and b"pkg_resources" in files[path] for path in files):
        # Every environment once came with it, so packages did not declare it. Later releases lack that module.
        found["setuptools"] = "setuptools<81"
    return {"pytest": "pytest"} | found


def unused(needs: Iterable[str], files: Files, used: Iterable[str]) -> set[str]:
    """Not worth building from source: no plugin of pytest, and imported by no file in `used` and no test helper."""
    helpers = (path for path in files if is_test_path(path) and b"def test" not in files[path])
    imported = _imported(_code(files, {*used, *helpers}))
    return {name for name in needs if _bare(name) not in imported and "pytest" not in name}


def _code(files: Files, paths: Iterable[str]) -> str:
    return b"\n".join(files[path] for path in paths if path.endswith(".py")).decode(errors="replace")


def _imported(code: str) -> set[str]:
    return set(map(_bare, set(_IMPORTS.findall(code))))


def _bare(name: str) -> str:
    """Alike for most packages and their modules: PyYAML and yaml, python-multipart and multipart."""
    return re.sub(r"^(python|py)[-_]?|[-_.]", "", name.lower())


def _by_name(package: str, lines: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for line in lines:
        with suppress(InvalidRequirement):
            need = Requirement(re.sub(r"^[\w{},.!-]+: |\s+(#|--hash|\\).*", "", line.strip()))
            name = normalised("PyPI", need.name)
            if name != package and not need.url and not _NEEDLESS.fullmatch(name):
                # Of several lines for one package, each for its own Python, none is right for all.
                found[name] = name if name in found and need.marker else found.get(name, str(need))
    return found


def _declared(files: Files) -> Iterator[tuple[str, str]]:
    """Requirements, each after the name of the file or group that says what it is for."""

    def text(path: str) -> str:
        return files.get(path, b"").decode("utf-8-sig", errors="replace")

    for path in filter(_LISTS.fullmatch, files):
        parts = path.rpartition(".")[0].replace("requirements/", "").split("/")
        purpose = next(filter(_FOR_TESTS.search, parts), "") if len(parts) < 3 else ""
        yield from ((purpose, line) for line in text(path).splitlines())
    with suppress(ValueError, RecursionError):
        yield from _in_groups(tomllib.loads(text("pyproject.toml")))
    with suppress(ValueError, RecursionError):
        yield from (("dev", name) for name in tomllib.loads(text("Pipfile")).get("dev-packages", ()))
    for line, extra in re.findall(r"(?m)^Requires-Dist: (.*); *extra *== *[\"'](.*)[\"']\s*$", text("PKG-INFO")):
        yield extra, line
    for name in ("setup.cfg", "tox.ini"):
        with suppress(configparser.Error):
            settings = configparser.ConfigParser(interpolation=None, strict=False)
            settings.read_string(text(name))
            for section, key in ((name, key) for name in settings.sections() for key in settings[name]):
                for line in settings[section][key].splitlines():
                    if "extras_require" in section or key == "tests_require":
                        yield key, line
                    elif key == "deps":
                        yield "test" if section == "testenv" and re.match(r"py\S*: |(?!\S+: )", line) else "", line
    for name in ("setup.py", "noxfile.py"):
        yield from _in_script(parse(files.get(name, b"")))


def _in_groups(table: dict[str, Any]) -> Iterator[tuple[str, str]]:
    tool = table.get("tool", {})
    poetry = tool.get("poetry", {})
    hatch = {name: part.get("dependencies", ()) for name, part in tool.get("hatch", {}).get("envs", {}).items()}
    for groups in (
        table.get("project", {}).get("optional-dependencies", {}),
        table.get("dependency-groups", {}),
        tool.get("pdm", {}).get("dev-dependencies", {}),
        tool.get("flit", {}).get("metadata", {}).get("requires-extra", {}),
        {"dev": tool.get("uv", {}).get("dev-dependencies", ()), "test": poetry.get("dev-dependencies", ())},
        {name: group.get("dependencies", ()) for name, group in poetry.get("group", {}).items()},
        hatch | {"test-default": hatch.get("default", ())},
    ):
        yield from ((name, line) for name, lines in groups.items() for line in lines if _word(line))


def _word(line: object) -> bool:
    return isinstance(line, str) and line != "python"


def _in_script(module: ast.Module | None) -> Iterator[tuple[str, str]]:
    """Lists of strings, under their name, keyword or key."""
    for node in ast.walk(module) if module else ():
        pairs: list[tuple[str, ast.expr]] = []
        if isinstance(node, ast.keyword):
            pairs = [(node.arg or "", node.value)]
        elif isinstance(node, ast.Assign):
            pairs = [(ast.unparse(node.targets[0]), node.value)]
        elif isinstance(node, ast.Dict):
            pairs = [(ast.unparse(key), value) for key, value in zip(node.keys, node.values, strict=True) if key]
        for name, value in pairs:
            if isinstance(value, ast.List | ast.Tuple | ast.BinOp) and not _NO_PACKAGES.search(name):
                purpose = name if re.search("test|dev", name, re.IGNORECASE) else ""
                strings = (part.value for part in ast.walk(value) if isinstance(part, ast.Constant))
                yield from ((purpose, string) for string in strings if isinstance(string, str))


def pytest_options(files: Files) -> list[str]:
    """Of upstream's own options, those without which its tests do not load."""
    names = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")
    text = "\n".join(files.get(name, b"").decode(errors="replace") for name in names)
    usual = re.sub(r"""[\s"',]+""", " ", " ".join(re.findall(r"(?m)^addopts\b.*(?:\n[ \t].*)*", text)))
    options = [
        f"{name}={value}" for name, value in re.findall(r"(--(?:import-mode|asyncio-mode|ds))[= ]([\w.]+)", usual)
    ]
    plugins = re.findall(r"(?<![\w-])-p ?([\w.]+)(?![\w.:-])", usual)
    # Installed plugins load by themselves. These come with pytest or with the suite.
    options += [f"-p{name}" for name in plugins if name == "pytester" or name.replace(".", "/") + ".py" in files]
    return list(dict.fromkeys(options))


def variables(files: Files) -> dict[str, str]:
    text = b"\n".join(files.get(name, b"") for name in ("tox.ini", "runtests.py", "manage.py", "Makefile"))
    settings = re.search(rb"""DJANGO_SETTINGS_MODULE(?:["'\] ]*=|["'],)["' ]*([\w.]+)""", text)
    return {"PYTHONHASHSEED": "0"} | ({"DJANGO_SETTINGS_MODULE": settings[1].decode()} if settings else {})
