"""Patterns for the paths that hold tests, and for those that are best left to people."""

import re
from collections.abc import Iterable

from locum.rounds.fitting.tree import Tree
from locum.rules.scope import matches

_MOST = 200
_TEST_FOLDER = re.compile(r"tests?|__tests__|specs?|e2e|(tests?[_-]\w+)|(\w+[_-]tests)", re.IGNORECASE)
_TEST_FILE = re.compile(r"^(test_.*|tests?|conftest)\.py$|[._](test|spec)\.\w+$")
_NOT_CODE = re.compile(
    r"\.(md|rst|txt|png|jpe?g|gif|svg|ico|webp|s?css|less|po|mo|lock)$|(^|/)docs?/|^\.", re.IGNORECASE
)
_NUMBERED_SQL = re.compile(r"(.+)/V?\d[^/]*\.sql")
_CLAUSES = {
    "logins": r"o?auth[nz2]?|authenticat\w+|authori[sz]\w+|log_?ins?|sign_?in|sign_?up|passwords?|passwd|sso|saml|oidc"
    r"|ldap|jwt|totp|2fa|mfa|webauthn|permissions?|accounts",
    "payments": r"payments?|billing|invoices?|invoicing|stripe|paypal|braintree|refunds?",
    "migrations": r"migrations?|migrate|alembic",
}


def forbidden(tree: Tree) -> dict[str, tuple[str, ...]]:
    code = [path for path in tree.files if not _NOT_CODE.search(path) and not is_test(path)]
    words = {name: _words(name) for name in {name for path in code for name in path.split("/")}}
    clauses = {}
    for clause, pattern in _CLAUSES.items():
        names = {name for name in words if re.search(f"_({pattern})_", words[name])}
        clauses[clause] = _outermost(code, names, 40)
    numbered = {found[1] for found in map(_NUMBERED_SQL.fullmatch, code) if found}
    loose = (folder for folder in sorted(numbered) if not matches(clauses["migrations"], f"{folder}/1.sql"))
    clauses["migrations"] += tuple(f"{_literal(folder)}/*.sql" for folder in loose)[:_MOST]
    return {clause: patterns for clause, patterns in clauses.items() if patterns}


def covering(files: Iterable[str]) -> tuple[str, ...]:
    """Covers `files` with their test folders, and those that lie beside the code by their kind of name."""
    files = [path for path in files if not path.startswith(".")]
    folders = {name for path in files for name in path.split("/")[:-1] if _TEST_FOLDER.fullmatch(name)}
    loose = (path.rpartition("/")[2] for path in files if folders.isdisjoint(path.split("/")[:-1]))
    kinds = {
        "test_*.py" if name.startswith("test_") else re.sub(r"^.*(?=[._](test|spec)\.)", "*", name) for name in loose
    }
    return (*_outermost(files, folders, 4), *sorted(kinds))


def is_test(path: str) -> bool:
    *folders, name = path.split("/")
    return bool(_TEST_FILE.search(name)) or any(map(_TEST_FOLDER.fullmatch, folders))


def _words(name: str) -> str:
    """`LoginForm.tsx` is `_login_form_tsx_`."""
    return re.sub(r"[\W_]+", "_", f"_{re.sub(r'(?<=[a-z])(?=[A-Z])', '_', name)}_").lower()


def _outermost(paths: Iterable[str], names: set[str], few: int) -> tuple[str, ...]:
    """For each path, a pattern for the first folder or file on it that has one of these names.

    Beyond a `few`, the patterns name no place.
    """
    found = set()
    for path in paths:
        parts = path.split("/")
        if depth := next((depth for depth, part in enumerate(parts, 1) if part in names), 0):
            found.add((tuple(parts[:depth]), "/**" if depth < len(parts) else ""))
    if len(found) > few:
        return tuple(sorted({f"**/{_literal(parts[-1])}{rest}" for parts, rest in found})[:_MOST])
    # Without a slash, a pattern would match at any depth.
    whole = (_literal("/".join(parts)) + rest for parts, rest in found)
    return tuple(sorted(pattern if "/" in pattern else f"/{pattern}" for pattern in whole))


def _literal(path: str) -> str:
    escaped = re.sub(r"[\\*?\[\]]|^[!# ]| $", lambda found: "\\" + found[0], path)
    return "".join(character if character.isprintable() else "?" for character in escaped)
