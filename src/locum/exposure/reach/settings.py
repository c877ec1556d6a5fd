"""Leaves out the branches of a project's code that the deployment's stated settings switch off."""

import ast
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.In: lambda item, among: item in among,
    ast.NotIn: lambda item, among: item not in among,
}


class _Open(Exception):
    """The value does not follow from the settings."""


def switch_off(trees: Sequence[ast.Module], settings: Mapping[str, str]) -> None:
    """A name stands for its value only if it is in capitals and is bound once in the whole project."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    stores = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    bound = Counter(getattr(node, "id", None) or getattr(node, "attr", None) for node in stores)
    # A variable that the code sets for itself is not the deployment's to state.
    written = [node.slice for node in stores if isinstance(node, ast.Subscript)]
    written += [node.args[0] for node in nodes if isinstance(node, ast.Call) and node.args and _sets(node)]
    overridden = {node.value for node in written if isinstance(node, ast.Constant)}
    names = {
        target.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name) and target.id.isupper() and bound[target.id] == 1
    }
    known = _Values({name: value for name, value in settings.items() if name not in overridden}, names)
    for branch in (node for node in nodes if isinstance(node, ast.If)):
        try:
            taken = bool(known.of(branch.test))
        except (_Open, TypeError, RecursionError):
            continue
        (branch.orelse if taken else branch.body).clear()


def _sets(call: ast.Call) -> bool:
    return getattr(call.func, "attr", "") in ("setdefault", "putenv", "setattr")


class _Values:
    def __init__(self, settings: Mapping[str, str], names: Mapping[str, ast.expr]) -> None:
        self._settings, self._names = settings, names

    def of(self, node: ast.expr) -> Any:
        """Every value rests on a setting: a plain constant may be a default that something else overrides."""
        match node:
            case ast.Name(name) | ast.Attribute(ast.Name("settings"), name) if name in self._names:
                return self.of(self._names[name])
            case ast.Call(function, [ast.Constant(str(name)), *_]) if name in self._settings:
                if ast.unparse(function).removeprefix("os.") in ("getenv", "environ.get"):
                    return self._settings[name]
            case ast.Subscript(table, ast.Constant(str(name))) if name in self._settings:
                if ast.unparse(table).removeprefix("os.") == "environ":
                    return self._settings[name]
            case ast.Call(ast.Attribute(text, "lower" | "upper" | "strip" as method), []):
                return getattr(str, method)(self.of(text))
            case ast.UnaryOp(ast.Not(), operand):
                return not self.of(operand)
            case ast.Compare(left, [how], [right]) if type(how) in _COMPARISONS:
                try:
                    return _COMPARISONS[type(how)](self.of(left), ast.literal_eval(right))
                except ValueError as error:
                    raise _Open from error
        raise _Open
