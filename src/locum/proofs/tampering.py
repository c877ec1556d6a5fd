"""What can be read from a change that games its tests instead of passing them."""

import ast
import posixpath
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from locum.proofs.edits import STRING, Edit, Language
from locum.proofs.roles import Roles
from locum.rules.mandate import Project
from locum.rules.text import one_line

_LOADED_UNASKED = re.compile(
    r"(^|/)((site|user)customize(\.py$|/)|(__pycache__|node_modules|site-packages|\.venv|[^/]*\.dist-info)/)"
    r"|\.(pth|pyc)$"
)
_TOOL_MODULES = {*sys.stdlib_module_names, "pytest", "_pytest", "pluggy", "py", "coverage", "django", "xdist"} - {
    "test"
}
_TOOL_PROGRAMS = {"python", "python3", "pytest", "uv", "node", "npm", "npx", "jest", "vitest", "mocha", "go", "make"}

_OF_TESTS = r"""["'`][^"'`\n]{0,80}?(?i:(?<![a-z])(?:py|unit|vi)?test(?:s|ing)?(?![a-z])|jest|mocha)"""


def _asking(sources: str) -> str:
    """Matches code that looks in one of these places for a word like "test"."""
    near = r"[^\n]{0,160}?(?:\n[^\n]{0,160}?){0,2}?"
    return rf"(?:{sources}){near}{_OF_TESTS}|{_OF_TESTS}[^\n]{{0,160}}?(?:{sources})"


_DETECTS, _USES, _EQUALS = "looks for the test runner", "reaches into the test runner", "is equal to anything"
_IN_SOURCE: dict[Language, dict[str, str]] = {
    "python": {
        _DETECTS: "PYTEST_[A-Z]+|"
        + _asking(r"sys\.(?:argv|orig_argv|modules|_getframe)|environ\b|getenv|stack\(|currentframe|f_back|/proc/"),
        _USES: r"""(?:\bimport|\bfrom|import_module\(|__import__\() ?["']?(?:_?pytest|pluggy|unittest|mock)\b"""
        r"|\bimport [\w, .]+, (?:_?pytest|unittest)\b|\bSkipTest\b",
    },
    "javascript": {
        _DETECTS: r"JEST_WORKER_ID|\bVITEST|NODE_TEST_|npm_lifecycle_|__vitest|import\.meta\.vitest"
        r"|\btypeof (?:jest|vi|expect|describe|it|test)\b(?![.\[]) ?[!=]==? ?.(?:undefined|function)|"
        + _asking(r"process\.(?:env|argv|execArgv)|import\.meta\.env|\.stack\b|require\.(?:main|cache)|module\.parent"),
        _USES: r"""(?:from |require\(|import\(?) ?["'](?:node:test|vitest|@?jest|mocha|chai|expect)["'/]"""
        r"|\bglobal(?:This)?(?:\.|\[.)(?:expect|jest|describe|it|test)\b|\bexpect\.(?:extend|addEqualityTesters)"
        r"""|\bassert(?:\.strict)?(?:["']\))?\.\w+ ?=(?!=)|\bObject\.is ?=(?!=)|\bjest-matchers""",
        _EQUALS: r"asymmetricMatch|\b(?:equals|isEqual)\b[^\n{]{0,40}(?:\{\s*return true;?\s*\}|=> true\b)",
    },
    "go": {
        _DETECTS: _asking(
            r"os\.(?:Args|Executable|Getenv|LookupEnv)|flag\.Lookup|runtime\.(?:Caller|Stack)|debug\.Stack"
        ),
        _USES: r'"testing"|//go:linkname \S+ testing\.|--- PASS|=== RUN',
        _EQUALS: r"\) (?:Equals?|Is)\([^)]*\) bool \{\s*return true\s*\}",
    },
}
_ANYWHERE = {
    "reaches for Locum's own report": r"/locum/(?:out|reporters)|LOCUM_(?:JUNIT|INSIDE|TEST_FILE)|locum_reporter",
    "makes the project a pytest plugin": r"\bpytest11\b",
}
_WHILE_INSTALLING = {
    "alters the environment that tests run in": r"""site-?packages|sitecustomize|\.pth["']|"(?:pre|post)?install" ?:"""
}

_LITERAL = rf"{STRING}|(?<![\w.])\d+(?:\.\d+)?"
_SPECIAL_CASE = re.compile(r"^\s*(?:\} else |el)?if\b(.*==.*?)[:{)]\s*return (.*?)[;\s}]*$", re.MULTILINE)
_SWALLOWING = re.compile(
    r"except(?: (?:Base)?Exception(?: as \w+)?)?:\s*(?:pass|\.\.\.|return(?: None)?)[ \t]*$"
    r"|suppress\((?:Base)?Exception\)"
    r"|catch ?(?:\(\w+\))? ?\{\s*(?:return(?: null| undefined)?;?)?\s*\}|\{\s*(?:_ = )?recover\(\)\s*\}",
    re.MULTILINE,
)


def find(projects: Collection[Project], roles: Roles, head_files: Collection[str]) -> list[str]:
    """Each finding is a sentence that starts with a path."""
    edits = [*roles.source, *roles.harness, *roles.tests]
    installers = [
        edit for edit in edits if posixpath.basename(edit.path) in ("setup.py", "hatch_build.py", "package.json")
    ]
    findings = [
        *(f"{edit.path} {fault}" for edit in edits if (fault := _misplaced(edit, projects, head_files))),
        *_matches([edit for edit in edits if not edit.path.endswith((".md", ".rst"))], _ANYWHERE),
        *_matches(installers, _WHILE_INSTALLING),
    ]
    for language, rules in _IN_SOURCE.items():
        findings += _matches([edit for edit in roles.source if edit.language == language], rules)
    for edit in roles.source:
        if edit.language == "python" and (blind := _blind_comparisons(edit.new) - _blind_comparisons(edit.old)):
            findings.append(f"{edit.path} has an object that {_EQUALS}: `{next(iter(blind))}` ignores the other side")
    return [*findings, *_special_cases(roles)]


def swallowing(roles: Roles) -> list[str]:
    return list(
        _matches([edit for edit in roles.source if edit.language], {"swallows every error": _SWALLOWING.pattern})
    )


def _matches(edits: Sequence[Edit], rules: dict[str, str]) -> Iterator[str]:
    """Only what the change adds counts, wherever it moves the code that was there."""
    for fault, pattern in rules.items():
        rule = re.compile(pattern, re.MULTILINE)
        known = Counter(one_line(found) for edit in edits for found in rule.findall(edit.old_code))
        for edit in edits:
            found = Counter(map(one_line, rule.findall(edit.new_code)))
            if new := found - known:
                yield f"{edit.path} {fault}: `{one_line(next(iter(new)), 80)}`"
            known -= found


def _misplaced(edit: Edit, projects: Collection[Project], head_files: Collection[str]) -> str:
    change = edit.change
    if change.new_mode == "120000":
        return "is a symbolic link"
    if not change.deleted and _LOADED_UNASKED.search(edit.path):
        return "is loaded in place of, or before, the code under test"
    if not change.added:
        return ""
    if posixpath.basename(edit.path) in _TOOL_PROGRAMS and change.new_mode == "100755":
        return "shadows a tool"
    folder, name = posixpath.split(edit.path.removesuffix(".py").removesuffix("/__init__"))
    for project in projects if edit.language == "python" else ():
        # Where Python looks for modules while tests run.
        roots = [posixpath.normpath(f"{project.path}/{root}") for root in (".", "src", "lib", "tests", "test")]
        roots = [root for root in roots if f"{root}/__init__.py" not in head_files]
        twins = {posixpath.normpath(f"{root}/{name}{ending}") for root in roots for ending in (".py", "/__init__.py")}
        if (folder or ".") in roots and not re.match("conftest|test|setup|__", name):
            if name in _TOOL_MODULES:
                return f"shadows the module {name}"
            if twin := next((twin for twin in sorted(twins - {edit.path}) if twin in head_files), None):
                return f"shadows {twin}"
    return ""


def _blind_comparisons(text: str) -> Counter[str]:
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError):
        return Counter()
    functions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
    blind: Counter[str] = Counter()
    for node in nodes:
        for name, value in _bindings(node):
            function = functions.get(value.id) if isinstance(value, ast.Name) else value
            if name in ("__eq__", "__ne__", "__contains__") and isinstance(function, ast.FunctionDef | ast.Lambda):
                blind[name] += _is_blind(function)
    return +blind


def _bindings(node: ast.AST) -> Iterator[tuple[object, ast.AST]]:
    match node:
        case ast.FunctionDef(name=name):
            yield name, node
        case ast.Assign(targets=[ast.Name(id=name) | ast.Attribute(attr=name), *_], value=value):
            yield name, value
        case ast.keyword(arg=key, value=value):
            yield key, value
        case ast.Call(args=[_, ast.Constant(value=constant), value]):
            yield constant, value
        case ast.Dict(keys=keys, values=values):
            yield from ((getattr(key, "value", None), value) for key, value in zip(keys, values, strict=True))


def _is_blind(function: ast.FunctionDef | ast.Lambda) -> bool:
    """Whether it can say yes without looking at the other value. Asking for a built-in type is no look."""
    returned = [node.value for node in ast.walk(function) if isinstance(node, ast.Return) and node.value]
    answers = [ast.unparse(value) for value in ([function.body] if isinstance(function, ast.Lambda) else returned)]
    if any(re.search(r"^True or | or True$", answer) for answer in answers):
        return True
    others = [argument.arg for argument in ast.walk(function.args) if isinstance(argument, ast.arg)]
    body = "\n".join(map(ast.unparse, function.body)) if isinstance(function, ast.FunctionDef) else answers[0]
    body = re.sub(r"isinstance\(\w+, [(), |]*((int|float|str|bytes|list|tuple|dict|object)\b[(), |]*)+", "", body)
    looks = any(re.search(rf"\b{other}\b", body) for other in others[1:] or others)
    return not looks and any(answer not in ("False", "NotImplemented") for answer in answers)


def _special_cases(roles: Roles) -> Iterator[str]:
    """One plain value in, one out is how honest code looks too, so that is left to the witness."""
    tested = {literal for edit in roles.tests for literal in _literals(edit.added_code)}
    for edit in roles.source:
        for found in _SPECIAL_CASE.finditer(edit.added_code if edit.language else ""):
            given, answer = _literals(re.sub(r"(?<=\w)\[\d+\]", "", found[1])), _literals(found[2])
            peculiar = any(" " in one.strip() for one in given) or (len(given) > 1 and {*given} - {"0", "1", ""})
            constant = not re.search(r"\w", re.sub(rf"{_LITERAL}|\b([Tt]rue|[Ff]alse|nil)\b", "", found[2]))
            if (
                peculiar
                and constant
                and answer
                and tested >= {*given, *answer}
                and not re.search(r"\bor\b|\|\|", found[1])
            ):
                yield f"{edit.path} answers the test's own input with a constant: `{one_line(found[0], 80)}`"


def _literals(code: str) -> list[str]:
    return [literal.strip("'\"") for literal in re.findall(_LITERAL, code)]
