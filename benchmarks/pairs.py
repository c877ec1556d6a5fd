"""Real bugs from consecutive source releases, each as two commits: the earlier release, then the fix and its tests."""

import ast
import os

from locum.ecosystems import archives
from locum.ecosystems.tools.registries import pypi
from locum.rules import mandate_text
from locum.system import clock
from tests.support.repository import ADA, a_mandate

MANDATE = """```toml
version = 1
steward = "{ada}"
maintainers = ["{ada}"]
until = 2999-01-01
[powers]
bug-fix = "supervised"
[project]
setup = "uv venv --no-config && uv pip install --no-config --editable . {needs}"
test = ".venv/bin/python -m pytest -q {options}"
env = {{ SETUPTOOLS_SCM_PRETEND_VERSION = "{version}" }}
timeout = "10m"
[keys]
ledger = "{keys.ledger}"
witness = "{keys.witness}"
```
"""
# These tests also run in forms that the pair does not list, by inheritance or with more parameters. Without the files
# that mend those too, the change would bring failing tests.
_ALSO = {
    "markdown-3.8.1": ["markdown/extensions/md_in_html.py"],
    "sqlparse-0.6.1": ["sqlparse/filters/aligned_indent.py"],
}


def commit_pair(repository, pair):
    before, after = release(pair, "before"), release(pair, "after")
    text = MANDATE.format(
        ada=ADA,
        needs=" ".join(["pytest", *pair["extra_test_deps"]]),
        # Some name plugins that only measure coverage or speed.
        options="" if pair["package"] == "click" else "-o addopts= -o testpaths=tests",
        version=pair["before"],
        keys=a_mandate().keys,
    )
    base = repository.commit(before | {"MANDATE.md": text, ".gitignore": ".venv/\n__pycache__/\n*.egg-info/\n"})
    file = pair["test_file"]
    listed = {name.partition("[")[0].rpartition("::")[2] for name in pair["test_node_ids"]}
    tests = after[file].decode()
    tests = with_tests(before[file].decode(), tests, listed) if file in before else tests
    data = [path for path in after.keys() - before if path.startswith("tests/") and path.rpartition("/")[2] in tests]
    taken = (*pair["fix_files"], *_ALSO.get(pair["id"], ()), *data)
    head = repository.commit({path: after[path] for path in taken} | {file: tests})
    return mandate_text.parse(text), base, head


def release(pair, side):
    index = pypi.Index(pypi.default_url(os.environ), (), clock.now())
    files = index.files(pair["package"], pair[side])
    [sdist] = [file for file in files if file.hashes.get("sha256") == pair["sdist_sha256"][side]]
    return archives.contents(index, sdist)


def with_tests(old, new, listed):
    """The earlier test file with the listed tests of the later one. Its other new tests belong to other changes."""
    lines, new_lines = old.split("\n"), new.split("\n")
    edits = sorted(_edits(ast.parse(old), ast.parse(new), listed), key=lambda edit: edit[0])
    for start, end, node in reversed(edits):
        lines[start:end] = new_lines[_start(node) : node.end_lineno]
    return "\n".join(lines)


def _edits(old, new, listed):
    """Each node to take, with the lines that it replaces. New imports and helpers come along if the tests use them."""
    known = {_name(node): node for node in old.body}
    taken = [node for node in new.body if any(getattr(each, "name", "") in listed for each in ast.walk(node))]
    used = set()
    for node in reversed(new.body):
        if node in taken or used & _bound(node):
            used |= {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    for node in new.body:
        twin = known.get(_name(node))
        if twin and node in taken and isinstance(node, ast.ClassDef):
            yield from _edits(twin, node, listed)
        elif twin and (node in taken or (isinstance(node, ast.Assign) and _name(node) in used)):
            yield _start(twin), twin.end_lineno, node
        elif not twin and (node in taken or used & _bound(node)):
            peers = [each for each in old.body if _imports(each)] if _imports(node) else old.body
            yield peers[-1].end_lineno, peers[-1].end_lineno, node


def _imports(node):
    return isinstance(node, ast.Import | ast.ImportFrom)


def _name(node):
    return getattr(node, "name", None) or ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node)


def _bound(node):
    aliases = [alias.asname or alias.name.partition(".")[0] for alias in getattr(node, "names", ())]
    return {_name(node), *aliases}


def _start(node):
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
