"""A Python package index: the simple API, as JSON (PEP 691) or as HTML (PEP 503)."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from html.parser import HTMLParser
from urllib.parse import quote, unquote, urljoin, urlsplit

import msgspec
from msgspec import Struct, field
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from locum.ecosystems import locks
from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.registries.protocol import Registry, Release, own_setting
from locum.rules.dependencies import Package

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


class File(Struct, frozen=True, rename="kebab"):
    filename: str
    url: str
    hashes: dict[str, str] = field(default_factory=dict)
    size: int | None = None
    upload_time: datetime | None = None
    requires_python: str | None = None
    yanked: bool | str | None = False


class _Page(Struct):
    files: list[File]


class Index(Registry):
    def versions(self, package: str) -> list[str]:
        return [str(version) for version in self._listed(package)]

    def has(self, package: str) -> bool:
        return _files(self, package) is not None

    def release(self, package: str, version: str) -> Release | None:
        """A release is as young as its newest file, since any of them may be the one that is installed."""
        if not (files := self.files(package, version)):
            return None
        times = [time.replace(tzinfo=time.tzinfo or UTC) for file in files if (time := file.upload_time)]
        yanked = any(file.yanked not in (False, None) for file in files)
        return Release(version, max(times) if len(times) == len(files) else None, "yanked" if yanked else "")

    def files(self, package: str, version: str) -> list[File]:
        """With whole URLs."""
        try:
            listed = self._listed(package).get(Version(version), [])
        except ValueError:
            return []
        page = f"{self.url.rstrip('/')}/{package}/"
        return [msgspec.structs.replace(file, url=urljoin(page, file.url)) for file in listed]

    def _listed(self, package: str) -> dict[Version, list[File]]:
        if (files := _files(self, package)) is None:
            raise self.unknown(package)
        return files


def urls_for(package: Package, folder: Folder, env: Mapping[str, str]) -> list[str]:
    """A requirements file does not say which of its indexes a package is from."""
    stated = package.source.split()
    if locks.format_of(folder.path(folder.lock)) == "requirements":
        stated = [url for url in stated if url.startswith("http")]
        if not re.search(r"(?m)^\s*(-i|--index-url)", folder.text(folder.lock)):
            stated.append(default_url(env))
    return stated or [default_url(env)]


def default_url(env: Mapping[str, str]) -> str:
    stated = next(filter(None, map(env.get, ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"))), None)
    question = ("pip", "compile", "--no-header", "--emit-index-url", "--offline", "--no-cache", "--no-config")
    return stated or own_setting("uv", *question, f"--python={sys.executable}", "-")


@lru_cache(maxsize=256)
def _files(index: Index, package: str) -> dict[Version, list[File]] | None:
    reply = index.get(f"{quote(package, safe='')}/", _ACCEPT)
    if reply is None:
        return None
    try:
        if "json" in reply.headers.get("content-type", ""):
            files = msgspec.json.decode(reply.body, type=_Page).files
        else:
            links = _Links()
            links.feed(reply.body.decode())
            files = msgspec.convert(links.files, list[File])
    except ValueError as error:
        raise index.garbled(package, error) from error
    found: dict[Version, list[File]] = {}
    for file in files:
        with suppress(ValueError):  # An egg or an installer, which no tool locks.
            parse = parse_wheel_filename if file.filename.endswith(".whl") else parse_sdist_filename
            found.setdefault(parse(file.filename)[1], []).append(file)
    if not found:
        raise index.garbled(package, ValueError("it lists no release"))
    return found


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.files: list[dict[str, object]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        about = {name.removeprefix("data-"): value for name, value in attrs}
        if tag == "a" and (url := about.get("href")):
            parts = urlsplit(url)
            algorithm, _, digest = parts.fragment.partition("=")
            filename = unquote(parts.path.rpartition("/")[2])
            hashes = {algorithm: digest} if digest else {}
            self.files.append(about | {"filename": filename, "url": url, "hashes": hashes, "yanked": "yanked" in about})
