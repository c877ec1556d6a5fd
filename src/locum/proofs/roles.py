"""Sorts a change into tests, the harness that runs them, and source."""

import json
import posixpath
import re
import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from locum.proofs.edits import Edit
from locum.rules.layout import named_as_test, serves_tests
from locum.rules.mandate import Project

_CONFIGURATION = re.compile(
    r"\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.npmrc|\.mocharc\.\w+|\.babelrc(\.\w+)?|node\.config\.json"
    r"|(jest|vitest|vite|babel)\.(config|workspace|setup)\.[\w.]+|setupTests\.\w+"
)
_SUPPORT = re.compile(
    r"(^|/)((support|helpers?|__mocks__)/|(_?setup|helpers?|utils?|common|global)[^/]*$)", re.IGNORECASE
)
# What takes effect without being asked for by a test.
_UNASKED = re.compile(r"def pytest_(?!addoption\b|generate_tests\b)|pytest_plugins|collect_ignore|autouse|load_tests")


@dataclass
class Roles:
    """A proof takes `tests` from the change and `harness` from the base."""

    tests: list[Edit] = field(default_factory=list)
    harness: list[Edit] = field(default_factory=list)
    source: list[Edit] = field(default_factory=list)


def sort(projects: Collection[Project], edits: Iterable[Edit]) -> Roles:
    roles = Roles()
    for edit in edits:
        if any(serves_tests(project, edit.path) for project in projects) and not _is_configuration(edit.path):
            (roles.harness if _is_support(edit) and not _only_offers_more(edit) else roles.tests).append(edit)
        elif _is_configuration(edit.path) or _changes_runner(edit) or any(_runs(one, edit.path) for one in projects):
            roles.harness.append(edit)
        else:
            roles.source.append(edit)
    return roles


def is_harness(path: str) -> bool:
    """By its name alone."""
    return _is_configuration(path) or posixpath.basename(path) == "conftest.py"


def _is_configuration(path: str) -> bool:
    return bool(_CONFIGURATION.fullmatch(posixpath.basename(path)))


def _is_support(edit: Edit) -> bool:
    if edit.language == "go":
        return "func TestMain(" in edit.new_code and not re.search(r"func Test(?!Main\()", edit.new_code)
    if named_as_test(edit.path) or re.search(r"\bdef test|\b(it|test)(\.\w+)*\(", edit.new_code or edit.old_code):
        return is_harness(edit.path)
    return edit.language == "python" or (edit.language is not None and bool(_SUPPORT.search(edit.path)))


def _only_offers_more(edit: Edit) -> bool:
    """A new fixture or helper is part of the test that uses it: the same bytes run on both sides."""
    new = iter(re.findall(r"\w+|\S", edit.new_code))
    kept = all(word in new for word in re.findall(r"\w+|\S", edit.old_code))
    return kept and not _UNASKED.search(edit.added_code)


def _runs(project: Project, path: str) -> bool:
    words = re.split(r"""[\s=;&|'"]+""", project.test or "")
    words += ["Makefile", "makefile", "GNUmakefile"] if "make" in words else []
    return path in {posixpath.normpath(posixpath.join(project.path, word)) for word in words}


def _changes_runner(edit: Edit) -> bool:
    name = posixpath.basename(edit.path)
    try:
        return _runner_settings(name, edit.old) != _runner_settings(name, edit.new)
    except (ValueError, AttributeError, RecursionError):
        return True


def _runner_settings(name: str, text: str) -> object:
    """Of the files that hold other things too."""
    if name == "pyproject.toml":
        tools = tomllib.loads(text).get("tool", {})
        return [tools.get(tool) for tool in ("pytest", "tox", "poe")], tools.get("hatch", {}).get("envs")
    if name == "package.json":
        return [json.loads(text or "{}").get(key) for key in ("scripts", "jest", "mocha", "ava", "babel")]
    if name == "setup.cfg":
        return re.findall(r"^\[tool:pytest\].*?(?=^\[|\Z)", text, re.MULTILINE | re.DOTALL)
    return None
