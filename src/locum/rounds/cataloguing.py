"""Checks the Duo flows in a work tree, and publishes them to GitLab's AI Catalog."""

import os
from pathlib import Path

from msgspec import Struct

from locum.agents import flows
from locum.agents.catalog import Catalog, Change
from locum.rounds.fitting import repository_at
from locum.rounds.journal import Journal
from locum.rounds.pipelines.duo import CHAT_AGENT, FLOWS, FOLDER
from locum.rounds.site import Site
from locum.rules.errors import BadInput
from locum.rules.forge import TOKEN


class Listed(Struct):
    """`catalog` is None unless it was published."""

    name: str
    path: str
    faults: list[str]
    catalog: Change | None = None


class Listing(Struct, frozen=True):
    ok: bool
    items: list[Listed]


def review(directory: Path, *, sync: bool) -> Listing:
    """If any file has a fault, none is published."""
    top, names = repository_at(directory).path, {**FLOWS, CHAT_AGENT: "Locum"}
    texts = {path: (top / path).read_text("utf-8-sig", "replace") for path in names if (top / path).exists()}
    if not texts:
        raise BadInput(f"{FOLDER} has no flow of Locum's", "`locum init --forge gitlab` writes them.")
    items = [Listed(names[path], path, flows.faults(text, chat=path == CHAT_AGENT)) for path, text in texts.items()]
    sound = not any(item.faults for item in items)
    if sync and sound:
        catalog, ids = _catalog(directory), {}
        for item in items:
            text = texts[item.path]
            content = flows.read_chat_agent(text) if item.path == CHAT_AGENT else text
            ids[item.name], item.catalog = catalog.publish(item.name, content)
        # Last, since it may take more rights than publishing, and can be done by hand.
        for name, id_ in ids.items():
            catalog.enable(id_, name)
    return Listing(sound, items)


def _catalog(directory: Path) -> Catalog:
    """By the mandate in force, so that no edit in the work tree can send the token elsewhere."""
    journal = Journal(Site.open(directory), writes=False, may_abridge=True).refresh()
    journal.require_sound_mandate()
    if forge := journal.state.mandate.forge:
        journal.site.repository.require_origin(forge)
    if not (token := os.environ.get(TOKEN, "").strip()):
        raise BadInput(f"{TOKEN} is not set", "Put a Maintainer's token with the scope api in that variable.")
    return Catalog(forge, token, TOKEN)
