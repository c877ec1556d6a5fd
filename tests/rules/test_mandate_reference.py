import json
import re
from pathlib import Path
from typing import get_args

import pytest
from msgspec import NODEFAULT, structs

from locum.rules import mandate, mandate_text

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "mandate.md").read_text()
# A table that belongs to one feature stands on that feature's page.
PAGES = "".join(page.read_text() for page in sorted(DOCS.glob("*.md")))
SECTIONS = dict(re.findall(r"^#{2,3} ([^\n]+)\n(.*?)(?=^#{1,3} |\Z)", PAGES, re.MULTILINE | re.DOTALL))


def tables(kind=mandate.Mandate, name=""):
    yield name, kind
    for field in structs.fields(kind):
        for inner in (field.type, *get_args(field.type)):
            if isinstance(inner, type) and issubclass(inner, mandate.Section):
                yield from tables(inner, f"{name}.{field.name}".lstrip("."))


def rows(table):
    (text,) = (
        text for title, text in SECTIONS.items() if re.search(rf"\[{table}(\.NAME)?\]" if table else "^Top", title)
    )
    return {key: default.strip(" `") for key, default in re.findall(r"^\| `([\w-]+)` \|([^|]*)\|", text, re.MULTILINE)}


def default_of(field):
    if field.required:
        return "required"
    return "" if field.default in (NODEFAULT, None, ()) else json.dumps(field.default)


@pytest.mark.parametrize(("table", "kind"), list(tables()))
def test_the_reference_has_every_key_with_its_default_and_no_other(table, kind):
    keys = {field.name: default_of(field) for field in structs.fields(kind)}
    if not table:
        keys = {key: keys[key] for key in keys if not any(f"`[{key}" in title for title in SECTIONS)}
    assert rows(table) == keys


def test_the_reference_has_every_class_of_change():
    assert tuple(rows("powers")) == get_args(mandate.Power)


def test_the_references_examples_are_valid_together():
    blocks = re.findall(r"^```toml\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
    assert list(mandate_text.parse(f"```toml\n{''.join(blocks)}```").parts) == ["project", "components.api"]
