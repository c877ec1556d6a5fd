"""What a package.json asks for, and what the three lock formats of npm's packages have in common."""

import re
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Struct, field

from locum.ecosystems.locks.graph import GIT, LOCAL, URL, Entry, LockFile, Unreadable

_GIT = re.compile(r"git[+:@]|github:|gitlab:|bitbucket:|ssh:|https?://codeload\.|.*\.git(#|$)")
_ARCHIVE = re.compile(r"/(archive|releases/download|tarball)/")


class Manifest(Struct, rename="camel"):
    name: str = ""
    dependencies: dict[str, str] = field(default_factory=dict)
    optional_dependencies: dict[str, str] = field(default_factory=dict)
    peer_dependencies: dict[str, str] = field(default_factory=dict)
    dev_dependencies: dict[str, str] = field(default_factory=dict)
    resolutions: dict[str, Any] = field(default_factory=dict)
    workspaces: Any = None

    @property
    def shipping(self) -> dict[str, str]:
        return self.dependencies | self.optional_dependencies


def manifest_beside(file: LockFile, folder: str = ".") -> Manifest | None:
    text = file.beside(f"{folder}/package.json")
    try:
        return None if text is None else msgspec.json.decode(text, type=Manifest)
    except msgspec.DecodeError as error:
        raise Unreadable(f"{file.locate(f'{folder}/package.json')} is not valid: {error}") from error


def split_name(descriptor: str) -> tuple[str, str]:
    """`@scope/name@rest` as its name and the rest."""
    name, _, rest = descriptor[1:].partition("@")
    return descriptor[:1] + name, rest


def entry_from(name: str, version: str, address: str, digest: str) -> Entry:
    """Any registry keeps a package under its name and version. With no address it is the configured registry's."""
    downloads = [(address, digest)] if address or digest else []
    if not address:
        return Entry(name, version, "", downloads)
    if _GIT.match(address):
        return Entry(name, version, address, downloads, unchecked=GIT)
    if not address.startswith(("http://", "https://")):
        return Entry(name, version, address, downloads, unchecked=LOCAL)
    registry, named, rest = unquote(address).partition(f"/{name}/")
    if named and version and version.partition("+")[0] in rest and not _ARCHIVE.match(f"/{rest}"):
        return Entry(name, version, registry, downloads)
    return Entry(name, version, address, downloads, unchecked=URL)
