"""An npm registry."""

import re
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Struct, field

from locum.ecosystems.tools.files import Folder, at
from locum.ecosystems.tools.registries.protocol import Registry, Release, own_setting
from locum.rules.versions import is_prerelease, order


class _Version(Struct, rename="camel"):
    # Old releases hold lists and nulls in these.
    dependencies: Any = None
    optional_dependencies: Any = None
    peer_dependencies: Any = None
    deprecated: Any = None

    @property
    def needs(self) -> dict[str, str]:
        kinds = (self.peer_dependencies, self.dependencies, self.optional_dependencies)
        return {name: str(asked) for kind in kinds if isinstance(kind, dict) for name, asked in kind.items()}


class _Document(Struct):
    versions: dict[str, _Version] = field(default_factory=dict)
    time: dict[str, datetime | dict[str, Any]] = field(default_factory=dict)


class NpmRegistry(Registry):
    def versions(self, package: str) -> list[str]:
        return list(_releases(self, package))

    def release(self, package: str, version: str) -> Release | None:
        return _releases(self, package).get(version)


def url_for(package: str, folder: Folder, env: Mapping[str, str]) -> str:
    """In the order that the tools follow: a scope's own registry, the environment, the project's files, the user's."""
    stated = dict(re.findall(r"(?m)^\s*\"?([^\s=\"#;]*registry)\"?[ =]+\"?([^\s\"]+)", folder.text(".npmrc")))
    stated |= {name[11:].lower(): url for name, url in env.items() if name.lower().startswith("npm_config_")}
    scope = package.partition("/")[0] if package.startswith("@") else ""
    own = []
    if folder.lock == "yarn.lock":
        stated |= dict(re.findall(r"(?m)^\"?(\S*registry)\"? +\"?([^\s\"]+)", folder.text(".yarnrc")))
        berry = folder.yaml(".yarnrc.yml")
        own = [at(berry, "npmScopes", scope[1:], "npmRegistryServer"), env.get("YARN_NPM_REGISTRY_SERVER")]
        own += [at(berry, "npmRegistryServer"), env.get("YARN_REGISTRY")]
    url = next(filter(None, (stated.get(f"{scope}:registry"), *own, stated.get("registry"))), None)
    if not url and scope and re.fullmatch(r"@\w[\w.-]*", scope):
        url = own_setting("npm", "config", "get", f"{scope}:registry").removeprefix("undefined")
    return str(url or own_setting("npm", "config", "get", "registry"))


@lru_cache(maxsize=256)
def _releases(registry: NpmRegistry, package: str) -> dict[str, Release]:
    reply = registry.get(quote(package, safe="@"), "application/json")
    if reply is None:
        raise registry.unknown(package)
    try:
        document = msgspec.json.decode(reply.body, type=_Document)
    except ValueError as error:
        raise registry.garbled(package, error) from error

    # Whole series are deprecated when they are retired. Only a release that its own series has replaced is withdrawn.
    newest_sound = {
        _series(version): version
        for version in sorted(document.versions, key=lambda version: order("npm", version))
        if not document.versions[version].deprecated and not is_prerelease("npm", version)
    }
    releases = {}
    for version, about in document.versions.items():
        replaced = order("npm", newest_sound.get(_series(version), version)) > order("npm", version)
        time = document.time.get(version)
        published = time if isinstance(time, datetime) and time.tzinfo else None
        releases[version] = Release(version, published, "deprecated" * bool(about.deprecated and replaced), about.needs)
    return releases


def _series(version: str) -> tuple[str, ...]:
    parts = version.split(".")
    return tuple(parts[: 2 if parts[0] == "0" else 1])
