"""npm's ranges and aliases."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

_ALIAS = re.compile(r"npm:(@?[^@]+)@(.*)")


def unaliased(key: str, asked: str) -> tuple[str, str]:
    """The package and range behind one entry of `dependencies`."""
    alias = _ALIAS.fullmatch(asked)
    return (alias[1], alias[2]) if alias else (key, asked.removeprefix("npm:"))


def needs_on(package: str, needs: Mapping[str, str]) -> list[str]:
    return [asked for name, asked in (unaliased(*need) for need in needs.items()) if name == package]


def is_exact(asked: str) -> bool:
    return bool(re.fullmatch(r"[=v]*\d+\.\d+\.\d+(-[\w.-]+)?", asked))


def is_range(asked: str) -> bool:
    return _range(asked) is not None


def admits(asked: str, version: str) -> bool:
    """A path, an address or a tag admits nothing."""
    parsed = _range(asked)
    return bool(parsed and re.match(r"\d+\.\d+\.\d+", version) and parsed.test(version))


@lru_cache(maxsize=4096)
def _range(asked: str) -> Any:
    import nodesemver

    try:
        return nodesemver.make_range(asked, loose=True) if re.fullmatch(r"[\w\s.*^~<>=|+-]{0,256}", asked) else None
    except (ValueError, TypeError):
        return None
