"""What the documents are about, and the names that they share."""

import hashlib
import re
import uuid
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from packageurl import PackageURL

from locum.exposure.trees import Folder
from locum.rules import mandate_text
from locum.rules.dependencies import PURL_TYPES
from locum.rules.mandate import MANDATE_PATH, Mandate
from locum.system import clock

_TYPES = {ecosystem: kind for kind, ecosystem in PURL_TYPES.items()}


class Product(Struct, frozen=True):
    """`version` is a commit, or empty for a folder. `author` is the person or organisation that answers for it."""

    name: str
    version: str
    author: str
    at: datetime

    @classmethod
    def in_folder(cls, path: Path) -> "Product":
        top = Folder.around(path).top
        content = Folder(top).read(MANDATE_PATH)
        mandate = mandate_text.parse(mandate_text.decode(content)) if content is not None else None
        return cls.of(mandate, [str(top)], "", clock.now())

    @classmethod
    def of(cls, mandate: Mandate | None, places: Sequence[str], version: str, at: datetime) -> "Product":
        """`places` are addresses or folders that may give the name, best first."""
        maker, forge = (mandate.manufacturer, mandate.forge) if mandate else (None, None)
        ends = (re.split(r"[/:]", place.rstrip("/"))[-1] for place in (forge.project if forge else "", *places))
        name = (maker and maker.product) or next(filter(None, ends), "project").removesuffix(".git")
        author = maker.name if maker else mandate.steward if mandate else f"The maintainers of {name}"
        return cls(_text(name), version, _text(author), at)

    @property
    def purl(self) -> str:
        return PackageURL("generic", name=self.name.replace("/", "-"), version=self.version or None).to_string()

    @property
    def timestamp(self) -> str:
        return f"{self.at:%Y-%m-%dT%H:%M:%SZ}"


def _text(name: str) -> str:
    """A folder's name need not be UTF-8, and JSON must."""
    return name.encode(errors="replace").decode()


def purl(ecosystem: str, name: str, version: str) -> str:
    family, _, release = ecosystem.partition(":")
    namespace, _, name = name.rpartition("/")
    if family == "Go" and (namespace or name != "stdlib"):
        version = f"v{version}"
    qualifiers = {"distro": f"{family.lower()}-{release.removeprefix('v')}"} if release else None
    return PackageURL(_TYPES[family], family.lower() if release else namespace, name, version, qualifiers).to_string()


def identifier(content: Any) -> str:
    """The same content always has the same name, and any other has another."""
    return uuid.uuid5(uuid.NAMESPACE_URL, hashlib.sha256(msgspec.json.encode(content)).hexdigest()).urn


def as_json(document: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"
