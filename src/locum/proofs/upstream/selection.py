"""Which of a Python release's tests are new or changed."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from pathlib import PurePosixPath

from locum.proofs.upstream.values import Test
from locum.rules.python_source import (
    LOOSE,
    Files,
    Function,
    changed_definitions,
    definitions,
    is_test_path,
    parse,
    shape,
)

_FIXTURES = ("setUp", "setUpClass", "setUpTestData", "setup_method", "setup_class", "setup")
_MOST_USERS = 30
_NOT_SHIPPED = re.compile(r"^(docs?|examples?|benchmarks?|scripts|tools|\.\w+)/|^(setup|noxfile|tasks)\.py$")


def differing(old: Files, new: Files) -> list[str]:
    return [path for path, content in new.items() if old.get(path) != content]


def is_source(path: str) -> bool:
    return path.endswith(".py") and not is_test_path(path) and not _NOT_SHIPPED.search(path)


def changed_symbols(old: Files, new: Files) -> set[str]:
    """As `path:Class.method`."""
    paths = filter(is_source, differing(old, new))
    return {f"{path}:{name}" for path in paths for name in changed_definitions(old.get(path, b""), new[path])}


def changed_tests(old: Files, new: Files) -> list[Test]:
    """A test has changed if its code has, or a fixture, helper, constant or data file that it names."""
    paths = list(filter(is_test_path, differing(old, new)))
    found: dict[str, Test] = {}
    data = []
    for path in paths:
        tests = tests_in(path, new[path])
        before = {test.name: test.digest for test in tests_in(path, old.get(path, b""))}
        found |= {test.name: test for test in tests if before.get(test.name) != test.digest}
        if not tests and not path.endswith(("conftest.py", "__init__.py", ".pyc")):
            data.append(PurePosixPath(path))
    for test in (*_readers(data, new), *_fixture_users(old, new)):
        found.setdefault(test.name, test)
    return list(found.values())


def _fixture_users(old: Files, new: Files) -> list[Test]:
    """Tests that reach a changed part of a conftest.py, unless so many do that the change cannot be one fix."""
    shared = [path for path in new if path.endswith("conftest.py")]
    before = {path: old[path] for path in shared if old.get(path, new[path]) != new[path]}
    changed = {name.partition(".")[0] for path in before for name in changed_definitions(before[path], new[path])}
    if not (changed := changed - {LOOSE}):
        return []
    named = [(name, _names(nodes)) for path in shared for name, nodes in definitions(parse(new[path])).items()]
    while more := {name.partition(".")[0] for name, uses in named if uses & changed} - changed:
        changed |= more
    uses = re.compile(rf"\b(?:{'|'.join(sorted(changed))})\b".encode())
    folders = tuple(path.removesuffix("conftest.py") for path in before)
    files = [path for path in new if path.startswith(folders) and is_test_path(path) and uses.search(new[path])]
    if len(files) > _MOST_USERS:
        return []
    tests = [test for path in files for test in tests_in(path, new[path]) if uses.search(test.context.encode())]
    return tests if len(tests) <= _MOST_USERS else []


def _readers(data: list[PurePosixPath], files: Files) -> Iterator[Test]:
    """Tests that name one of these files, or failing that its folder."""
    suite = {path: content for path, content in files.items() if path.endswith(".py") and is_test_path(path)}
    for_file: dict[str, list[Test]] = {}
    for datum in data[:200]:
        quoted = re.compile(rf"""["'/]{re.escape(datum.name)}["']""".encode())
        if not any(datum.name.encode() in content and quoted.search(content) for content in suite.values()):
            if len(datum.parts) < 3:
                continue
            quoted = re.compile(rf"""["'/]{re.escape(datum.parent.name)}/?(\*[.\w]*)?["']""".encode())
        near = (path for path in suite if datum.is_relative_to(PurePosixPath(path).parent))
        for path in near:
            if quoted.search(suite[path]):
                if path not in for_file:
                    for_file[path] = tests_in(path, suite[path])
                yield from (test for test in for_file[path] if quoted.search(test.context.encode()))


# The same files are compared in both directions, and again for each fix commit.
@lru_cache(maxsize=256)
def tests_in(path: str, source: bytes) -> list[Test]:
    if not path.endswith(".py") or b"def test" not in source or not (module := parse(source)):
        return []
    defined = definitions(module)
    lines = source.splitlines()
    named = {name: _names(nodes) for name, nodes in defined.items()}
    shapes = {name: shape(nodes) for name, nodes in defined.items()}
    tests = []
    for name, nodes in defined.items():
        owner, _, function = name.rpartition(".")
        if isinstance(nodes[-1], Function) and function.startswith("test"):
            uses = sorted(_closure(name, owner, named))
            digest = sha256("".join(shapes[used] for used in uses).encode()).hexdigest()
            context = "\n".join(_text(node, lines) for used in uses for node in defined[used])
            tests.append(Test(path, name, digest, _text(nodes[-1], lines), context))
    return tests


def _names(nodes: list[ast.AST]) -> set[str]:
    kinds = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg"}
    return {getattr(part, kinds[type(part)]) for node in nodes for part in ast.walk(node) if type(part) in kinds}


def _closure(test: str, owner: str, named: dict[str, set[str]]) -> set[str]:
    """What a test uses of its own file."""
    used: set[str] = set()
    waiting = [test, *(f"{owner}.{fixture}" for fixture in _FIXTURES)]
    while waiting:
        if (name := waiting.pop()) in named and name not in used:
            used.add(name)
            waiting += [*named[name], *(f"{owner}.{word}" for word in named[name])]
    return used


def _text(node: ast.AST, lines: list[bytes]) -> str:
    """With the comment right above it."""
    if not hasattr(node, "lineno"):
        return ""
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    while first > 1 and lines[first - 2].startswith(b" " * getattr(node, "col_offset", 0) + b"#"):
        first -= 1
    return b"\n".join(lines[first - 1 : getattr(node, "end_lineno", first)]).decode(errors="replace")
