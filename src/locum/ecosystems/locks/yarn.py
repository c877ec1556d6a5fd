"""yarn.lock, of Yarn 1 and of its successors. Both are blocks of indented pairs under a line of descriptors."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from urllib.parse import unquote

from locum.ecosystems.locks.graph import LOCAL, CutShort, Entry, Graph, LockFile, Unreadable
from locum.ecosystems.locks.package_json import Manifest, entry_from, manifest_beside, split_name

_PAIR = re.compile(r'( +)(?:"([^"]*)"|([^\s":]+)):?(?: +(?:"(.*)"|([^"].*)))?')


@dataclass(slots=True)
class _Block:
    descriptors: list[str]
    fields: dict[str, str] = field(default_factory=dict)
    needs: dict[str, str] = field(default_factory=dict)


def read(file: LockFile) -> Graph:
    blocks = _blocks(file.text)
    berry = bool(blocks) and blocks[0].descriptors == ["__metadata"]
    blocks = blocks[berry:]
    manifest = manifest_beside(file)
    if not blocks and (berry or not manifest or not file.text.strip()):
        raise CutShort("it has no entry")
    graph = Graph("npm", {at: _berry(block) if berry else _classic(block) for at, block in enumerate(blocks)})
    exact = {descriptor: at for at, block in enumerate(blocks) for descriptor in block.descriptors}
    named: dict[str, list[Hashable]] = {}
    for descriptor, at in exact.items():
        named.setdefault(split_name(descriptor)[0], []).append(at)
    end = max((block.descriptors[0] for block in blocks), default="")
    # `resolutions` swap one descriptor for another, and Yarn 1 gives workspaces no entry.
    swapped = " ".join(manifest.resolutions) if manifest else None
    workspaces = not berry and bool(manifest and manifest.workspaces)

    def keys(needs: dict[str, str], own: bool = False) -> list[Hashable]:
        found: list[Hashable] = []
        for name, wanted in needs.items():
            at = exact.get(f"{name}@{wanted}", exact.get(f"{name}@npm:{wanted}"))
            past_the_end = (f"{name}@npm:{wanted.removeprefix('npm:')}" if berry else f"{name}@{wanted}") > end
            may_differ = berry and (swapped is None or name in swapped)
            if at is not None:
                found.append(at)
            elif name in named and (may_differ or not past_the_end or ":" in wanted.removeprefix("npm:")):
                found += named[name]
            elif not workspaces or (past_the_end and not own):
                graph.absent(name, past_the_end)
        return found

    for at, block in enumerate(blocks):
        entry = graph.entries[at]
        entry.needs = keys(block.needs)
        if entry.member:
            # The lock does not say which of a workspace's needs are for development.
            described = manifest_beside(file, entry.source) or Manifest()
            development = described.dev_dependencies.keys() - described.shipping.keys()
            for name, wanted in block.needs.items():
                (graph.groups["dev"] if name in development else graph.shipping).extend(keys({name: wanted}))
    if manifest and not berry:
        graph.shipping += keys(manifest.shipping, own=True)
        development_keys = keys(manifest.dev_dependencies, own=True)
        graph.entries["root"] = Entry(manifest.name, needs=graph.shipping + development_keys, member=True)
        # What the workspaces ship is not known, and may be any of these.
        (graph.shipping if workspaces else graph.groups["dev"]).extend(development_keys)
    if berry:
        _require_whole(graph, blocks)
    return graph


def _require_whole(graph: Graph, blocks: list[_Block]) -> None:
    """Yarn ends each entry with its `linkType`, and always gives the project one."""
    if "linkType" in blocks[0].fields:
        _field(blocks[-1], "linkType")
    if "checksum" in blocks[0].fields and not any(one.member and one.source == "." for one in graph.entries.values()):
        raise CutShort("the project itself has no entry")


def _blocks(text: str) -> list[_Block]:
    blocks: list[_Block] = []
    section = ""
    for number, row in enumerate(text.split("\n"), 1):
        line = row.rstrip()
        if not line or line[0] == "#":
            continue
        if line[0] != " " and line[-1] == ":":
            blocks.append(_Block([part.strip('"') for part in line[:-1].split(", ")]))
        elif line.startswith("? "):  # YAML's form for a key of more than 1024 characters
            blocks.append(_Block([part.strip('"') for part in line[2:].split(", ")]))
        elif blocks and (pair := _PAIR.fullmatch(f" {line[1:]}" if line.startswith(": ") else line)):
            key, value = pair[2] or pair[3], pair[4] or pair[5] or ""
            if len(pair[1]) == 2:
                blocks[-1].fields[section := key] = value
            elif section in ("dependencies", "optionalDependencies"):
                blocks[-1].needs[key] = value
        elif line != ":":
            raise Unreadable(f"line {number} is not as Yarn writes it")
    return blocks


def _field(block: _Block, name: str) -> str:
    if not block.fields.get(name):
        raise CutShort(f"{block.descriptors[0]} has no {name}")
    return block.fields[name]


def _classic(block: _Block) -> Entry:
    name, wanted = split_name(block.descriptors[0])
    if wanted.startswith("npm:"):
        name = split_name(wanted[4:])[0]
    local = wanted if wanted.startswith(("file:", "link:", ".", "/")) else ""
    address = local or block.fields.get("resolved", "")
    return entry_from(name, _field(block, "version"), address, block.fields.get("integrity", ""))


def _berry(block: _Block) -> Entry:
    name, address = split_name(_field(block, "resolution"))
    while address.startswith("patch:"):
        # A patched package is taken to have the flaws of the one that it was made from.
        name, address = split_name(unquote(address[6:].partition("#")[0]))
    version, digest = _field(block, "version"), block.fields.get("checksum", "")
    if address.startswith("workspace:"):
        folder = address.removeprefix("workspace:")
        return Entry(name, "", folder, unchecked="" if folder == "." else LOCAL, member=True)
    if address.startswith("npm:"):
        return Entry(name, version, downloads=[(unquote(address.partition("__archiveUrl=")[2]), digest)])
    return entry_from(name, version, address, digest)
