"""Rewrites a Python release's test files so that they load on the release before."""

import ast
import re
from pathlib import PurePosixPath

from locum.proofs.upstream.selection import differing, is_source
from locum.rules.python_source import Files, Function, definitions, is_test_path, parse


def adapted(old: Files, new: Files) -> dict[str, bytes]:
    """Test files rewritten so that a name which only the new release has fails one test and not the whole file.

    New numbers are written in, since a test of a limit usually takes that limit from the code.
    """
    fresh: dict[str, ast.AST | None] = {}
    known: set[str] = set()
    for path in filter(is_source, differing(old, new)):
        before = old.get(path, b"")
        if path not in old:
            fresh[PurePosixPath(path.removesuffix("/__init__.py")).stem] = None
        words = set(re.findall(r"\w+", before.decode(errors="replace")))
        known |= words
        for name, nodes in definitions(parse(new[path])).items():
            if "." not in name and name not in words:
                fresh[name] = nodes[-1] if _is_number(nodes[-1]) else None
    numbers = {name: node for name, node in fresh.items() if isinstance(node, ast.expr) and name not in known}
    rewritten = {}
    for path in filter(is_test_path, differing(old, new)):
        if path.endswith(".py") and (module := parse(new[path])):
            adapter = _Adapter(set(fresh), numbers)
            adapter.visit(module)
            if adapter.used:
                rewritten[path] = ast.unparse(ast.fix_missing_locations(module)).encode()
    return rewritten


def _is_number(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_number(node.left) and _is_number(node.right)
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


class _Adapter(ast.NodeTransformer):
    def __init__(self, fresh: set[str], numbers: dict[str, ast.expr]) -> None:
        self.fresh, self.numbers, self.used = fresh, numbers, False

    def visit_ImportFrom(self, node: ast.ImportFrom) -> object:
        if self.fresh.isdisjoint([*(node.module or "").split("."), *(alias.name for alias in node.names)]):
            return node
        self.used = True
        statements = []
        for alias in node.names:
            number = self.numbers.get(alias.name)
            otherwise = f"{alias.asname or alias.name} = {ast.unparse(number)}" if number else "pass"
            attempt = ast.unparse(ast.ImportFrom(node.module, [alias], node.level))
            statements += ast.parse(f"try: {attempt}\nexcept ImportError: {otherwise}").body
        return statements

    def visit_Attribute(self, node: ast.Attribute) -> object:
        if isinstance(node.ctx, ast.Load) and node.attr in self.numbers:
            self.used = True
            return self.numbers[node.attr]
        return self.generic_visit(node)


def lenient(source: bytes) -> bytes:
    """For a file that does not load: what needs a missing name is left undefined, and the rest can run.

    A test that uses what was left out fails on a name, which is no proof. Calls and fixtures stay as they are, since
    a test could fail in any way without their effects.
    """
    if not (module := parse(source)):
        return source
    module.body = _guarded(module.body)
    return ast.unparse(ast.fix_missing_locations(module)).encode()


def _guarded(body: list[ast.stmt]) -> list[ast.stmt]:
    statements: list[ast.stmt] = []
    bound: set[str] = set()
    for node in body:
        parts: list[ast.stmt] = []
        match node:
            case ast.ImportFrom(module, names, level) if module != "__future__" and names[0].name != "*":
                parts = [ast.ImportFrom(module, [alias], level) for alias in names]
            case ast.Import(names):
                parts = [ast.Import([alias]) for alias in names]
            case ast.Assign([ast.Name(name)]) if name not in bound and not name.startswith("pytest"):
                parts = [node]
                bound.add(name)
            case ast.ClassDef():
                node.body = [_optional(part) if _is_test(part) else part for part in node.body]
                parts = [node]
            case _ if _is_test(node):
                parts = [node]
        statements += [_optional(part) for part in parts] or [node]
    return statements


def _is_test(node: ast.stmt) -> bool:
    return isinstance(node, Function) and node.name.startswith("test")


def _optional(node: ast.stmt) -> ast.stmt:
    missing = ast.parse("ImportError, NameError, AttributeError", mode="eval").body
    return ast.Try([node], [ast.ExceptHandler(missing, None, [ast.Pass()])], [], [])
