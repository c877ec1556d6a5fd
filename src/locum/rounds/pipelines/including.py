"""Adds an entry to a GitLab CI file's `include`, and leaves the rest of its text as it was."""

import json
from typing import Any

import yaml
from yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode


def add(content: bytes, entry: str) -> bytes | None:
    """`entry` is one line of YAML. None unless the result reads as the same file with that entry added."""
    try:
        text = content.decode()
        root = _root(text)
        if not isinstance(root, MappingNode | None):
            return None
        include = next((value for key, value in root.value if key.value == "include"), None) if root else None
        newline = "\r\n" if "\r\n" in text else "\n"
        edited = _edit(text, include, entry, newline)

        wanted = _plain(root) if root else {}
        before = wanted.get("include") or []
        wanted["include"] = [_plain(_root(entry)), *(before if isinstance(before, list) else [before])]
        return edited.encode() if _plain(_root(edited)) == wanted else None
    except (UnicodeDecodeError, yaml.YAMLError, RecursionError):
        return None


def _edit(text: str, include: Node | None, entry: str, newline: str) -> str:
    """The entry comes first, so that the project's own includes win."""
    if include is None:
        return newline.join([text.removesuffix(newline), "", "include:", f"  - {entry}", ""])
    start, end = include.start_mark.index, include.end_mark.index
    margin = newline + " " * include.start_mark.column
    old = text[start:end]
    if isinstance(include, ScalarNode):
        new = f"[{entry}, {json.dumps(include.value)}]" if include.value else f" [{entry}]"
    elif isinstance(include, SequenceNode):
        new = f"[{entry}, {old[1:]}" if include.flow_style else f"- {entry}{margin}{old}"
    elif old.startswith("{"):
        new = f"[{entry}, {old}]"
    else:
        body = old.rstrip()
        new = f"- {entry}{margin}- {body.replace(newline, f'{newline}  ')}{old[len(body) :]}"
    return text[:start] + new + text[end:]


def _root(text: str) -> Node | None:
    """A `spec` header may come before it."""
    return [None, *yaml.compose_all(text, yaml.SafeLoader)][-1]


def _plain(node: Node | None) -> Any:
    """Nodes and not values, since GitLab has tags of its own."""
    if isinstance(node, MappingNode):
        return {str(_plain(key)): _plain(value) for key, value in node.value}
    if isinstance(node, SequenceNode):
        return [_plain(item) for item in node.value]
    return node and node.value
