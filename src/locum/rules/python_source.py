"""What differs between two versions of Python source, by definition and not by line."""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping

Files = Mapping[str, bytes]
Function = ast.FunctionDef | ast.AsyncFunctionDef

# The statements that define nothing, such as imports and calls.
LOOSE = "<module>"

_TEST_PATH = re.compile(
    r"(^|/)((test|tests([_-]\w+)?|unit_?tests?|e2e)/|(test_[^/]*|[^/]*_tests?|tests|conftest)\.py$)", re.IGNORECASE
)


def is_test_path(path: str) -> bool:
    # Django and others ship helpers for their users' tests, as `test` or `testing` inside the package.
    return path.startswith("testing/") or bool(_TEST_PATH.search(path.replace("/test/", "/", 1)))


def parse(source: bytes) -> ast.Module | None:
    """None for a file that this Python cannot read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def definitions(module: ast.Module | None) -> dict[str, list[ast.AST]]:
    """Functions, constants and class members by dotted name. A class's own entry holds its bases and decorators."""
    found: dict[str, list[ast.AST]] = {}
    for name, node in _named(module.body if module else [], ""):
        found.setdefault(name, []).append(node)
    return found


def _named(body: list[ast.stmt], prefix: str) -> Iterator[tuple[str, ast.AST]]:
    for node in body:
        if isinstance(node, Function):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield prefix + node.name, ast.Tuple([*node.bases, *node.decorator_list], ast.Load())
            yield from _named(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                yield prefix + (target.id if isinstance(target, ast.Name) else LOOSE), node.value
        elif isinstance(node, ast.If):
            yield prefix + LOOSE, node.test
            yield from _named(node.body + node.orelse, prefix)
        elif isinstance(node, ast.Try):
            handling = [statement for handler in node.handlers for statement in handler.body]
            yield from _named(node.body + handling + node.orelse + node.finalbody, prefix)
        elif not _is_docstring(node):
            yield prefix + LOOSE, node


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def shape(node: object) -> str:
    """Equal for code that differs only in layout, comments, docstrings and annotations."""
    words, ahead = [], [node]
    # No recursion: a long sum is a tree as deep as it has terms.
    while ahead:
        if isinstance(node := ahead.pop(), list):
            ahead += (items := [item for item in node if not _is_docstring(item)])
            words.append(f"[{len(items)}]")
        elif isinstance(node, ast.AST):
            ahead += [value for name, value in ast.iter_fields(node) if name not in ("annotation", "returns", "kind")]
            words.append(type(node).__name__)
        else:
            words.append(hex(node) if isinstance(node, int) and abs(node) > 1 else repr(node))
    return " ".join(words)


def changed_definitions(old: bytes, new: bytes) -> set[str]:
    """Those that were added, removed or rewritten."""
    before, after = definitions(parse(old)), definitions(parse(new))
    return {name for name in before.keys() | after.keys() if shape(before.get(name)) != shape(after.get(name))}


def is_named(symbol: str, text: str) -> bool:
    """Whether prose names the last part of a dotted symbol. A plain word counts only where it is written as code."""
    *owners, name = symbol.split(".")
    name = re.escape(owners[-1] if name.startswith("__") and owners else name)
    pattern = rf"\b{name}\b" if re.search(r"_|[a-z][A-Z]", name) else rf"(?<=[`.]){name}\b|\b{name}\("
    return bool(name) and bool(re.search(pattern, re.sub(r"https?://\S+", "", text)))
