"""What one Python module can load, read from its syntax alone."""

import ast
import re
from collections.abc import Iterator

from msgspec import Struct

from locum.rules.python_source import parse

_LOADERS = frozenset({"import_module", "__import__", "import_string", "run_module", "resolve_name", "load_module"})
_WALKERS = frozenset({"iter_modules", "walk_packages", "spec_from_file_location", "run_path", "SourceFileLoader"})
_COMPARERS = frozenset({"startswith", "endswith", "removeprefix", "getLogger", "filterwarnings"})
_NAME = re.compile(r"\.*[A-Za-z_][\w.-]{0,200}(?::[\w.]+)?")
_PATTERN = re.compile(r"([A-Za-z_][\w.]*\.\w*?)(?:%|\{|(?<=\.)$)")
_ENDING = re.compile(r"(?:%s|\{\w*\}|^)\.(\w+)")
DOTTED = re.compile(r"[A-Za-z_][\w-]*(?:\.\w+)*")


class Module(Struct, array_like=True, gc=False):
    """A relative name starts with dots. `prefixes` and `endings` are the fixed parts of names that are put together.

    A `computing` module imports by a name of which nothing is fixed. An `opaque` one is C, or does not parse.
    """

    is_package: bool = False
    imports: list[str] = []
    strings: list[str] = []
    prefixes: list[str] = []
    endings: list[str] = []
    computing: bool = False
    opaque: bool = False


def read(path: str, source: bytes) -> Module:
    if tree := parse(source):
        return of_tree(path, tree)
    words = DOTTED.findall(source.decode(errors="replace"))
    return Module(path.endswith("__init__.py"), strings=sorted(set(words)), opaque=True)


def of_tree(path: str, tree: ast.AST) -> Module:
    module = Module(path.endswith("__init__.py"))
    loaders = set(_LOADERS)
    calls: list[ast.Call] = []
    for node in _nodes(tree):
        if isinstance(node, ast.Constant):
            if isinstance(node.value, str):
                _note_string(module, node.value)
        elif isinstance(node, ast.Call):
            calls.append(node)
        elif isinstance(node, ast.Import):
            module.imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = "." * node.level + (f"{node.module}." if node.module else "")
            module.imports += [origin + alias.name for alias in node.names]
            loaders |= {alias.asname for alias in node.names if alias.asname and alias.name in _LOADERS}
    for call in calls:
        _note_call(module, call, loaders)
    for names in (module.imports, module.strings, module.prefixes, module.endings):
        names[:] = sorted(set(names))
    return module


def _nodes(tree: ast.AST) -> Iterator[ast.AST]:
    """All but docstrings, names, and strings that are only compared."""
    waiting: list[object] = [tree]
    while waiting:
        node = waiting.pop()
        kind = type(node)
        if kind is list:
            waiting += node  # type: ignore[arg-type]
        elif kind is not ast.Name and isinstance(node, ast.AST):
            yield node
            if kind is ast.Attribute:
                waiting.append(node.value)  # type: ignore[attr-defined]
            elif isinstance(node, ast.Call) and _callee(node) in _COMPARERS:
                waiting += [node.func, *(part for part in node.args if not isinstance(part, ast.Constant))]
            elif kind is not ast.Constant and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
                waiting += [getattr(node, field, None) for field in node._fields]


def _callee(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _note_string(module: Module, text: str) -> None:
    if _NAME.fullmatch(text):
        module.strings.append(text.partition(":")[0])
    if "." in text and " " not in text and (pattern := _PATTERN.match(text)):
        module.prefixes.append(pattern[1])


def _note_call(module: Module, call: ast.Call, loaders: set[str]) -> None:
    name = _callee(call)
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    if name in _WALKERS:
        module.computing = True
    elif name in ("exec", "eval") and isinstance(call.func, ast.Name) and arguments:
        code = arguments[0].value if isinstance(arguments[0], ast.Constant) else None
        module.strings += DOTTED.findall(code) if isinstance(code, str) else ()
        module.computing |= code is None
    elif name in ("autodiscover_modules", "module_has_submodule"):
        module.endings += [
            part.value for part in arguments if isinstance(part, ast.Constant) and isinstance(part.value, str)
        ]
    elif name in loaders and arguments and not isinstance(arguments[0], ast.Constant):
        texts = [part.value for part in ast.walk(arguments[0]) if isinstance(part, ast.Constant)]
        module.endings += [ending for text in texts if isinstance(text, str) for ending in _ENDING.findall(text)]
        if start := re.match(r"\w[\w.]*", _leading(arguments[0])):
            module.prefixes.append(start[0])
        else:
            module.computing = True


def _leading(node: ast.expr) -> str:
    """The text that an expression is sure to start with, or to be formatted from."""
    if isinstance(node, ast.BinOp):
        return _leading(node.left)
    if isinstance(node, ast.JoinedStr) and node.values:
        return _leading(node.values[0])
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "format":
        return _leading(node.func.value)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
