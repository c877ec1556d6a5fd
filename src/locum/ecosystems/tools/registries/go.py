"""A Go module proxy. Go itself is served as a module too."""

import re
from collections.abc import Mapping
from datetime import datetime
from fnmatch import fnmatchcase
from functools import lru_cache

import msgspec
from msgspec import Struct

from locum.ecosystems.tools.registries.protocol import Registry, Release, own_setting
from locum.rules.errors import Refusal
from locum.rules.versions import GO_ITSELF, is_prerelease, order

_TOOLCHAIN = "golang.org/toolchain"
_BUILD = "v0.0.1-go{}.linux-amd64"


class _Info(Struct, rename="pascal"):
    time: datetime | None = None


class Proxy(Registry):
    def versions(self, package: str) -> list[str]:
        listing = _text(self, _TOOLCHAIN if package in GO_ITSELF else package, "list")
        if listing is None:
            raise self.unknown(package)
        if package in GO_ITSELF:
            return re.findall(_BUILD.format(r"(\d+\.\d+\.\d+)"), listing)
        return re.findall(r"(?m)^v(\S+)", listing)

    def release(self, package: str, version: str) -> Release | None:
        itself = package in GO_ITSELF
        info = _text(
            self, *((_TOOLCHAIN, f"{_BUILD.format(version)}.info") if itself else (package, f"v{version}.info"))
        )
        if info is None:
            return None
        try:
            time = msgspec.json.decode(info, type=_Info).time
        except ValueError as error:
            raise self.garbled(package, error) from error
        retracted = not itself and self._is_retracted(package, version)
        return Release(version, time if time and time.tzinfo and time.year > 1 else None, "retracted" * retracted)

    def language(self, package: str, version: str) -> str:
        definition = "" if package in GO_ITSELF else _text(self, package, f"v{version}.mod") or ""
        return "".join(re.findall(r"(?m)^go\s+(\d+\.\d+)", definition)[-1:])

    def _is_retracted(self, package: str, version: str) -> bool:
        """The newest release's go.mod says so."""

        def rank(one: str) -> object:
            return not is_prerelease("Go", one), not one.endswith("+incompatible"), order("Go", one)

        newest = max(self.versions(package), key=rank, default=None)  # type: ignore[arg-type]
        definition = re.sub("//.*", "", (newest and _text(self, package, f"v{newest}.mod")) or "")
        for block, line in re.findall(r"(?m)^\s*retract\s*(?:\(([^)]*)\)|(.+))", definition):
            for span in (block or line).splitlines():
                ends = [order("Go", end) for end in re.findall(r"v[\w.+-]+", span)]
                if ends and ends[0] <= order("Go", version) <= ends[-1]:
                    return True
        return False


def url_for(package: str, env: Mapping[str, str]) -> str:
    private = env.get("GONOPROXY") or env.get("GOPRIVATE") or ""
    for pattern in filter(None, private.split(",")):
        if fnmatchcase("/".join(package.split("/")[: pattern.count("/") + 1]), pattern):
            raise Refusal("sources", f"{package} is private, so no proxy knows its releases", provisional=True)
    return re.split("[,|]", env.get("GOPROXY") or own_setting("go", "env", "GOPROXY"))[0]


@lru_cache(maxsize=1024)
def _text(proxy: Proxy, module: str, name: str) -> str | None:
    reply = proxy.get(re.sub("[A-Z]", lambda letter: f"!{letter[0].lower()}", f"{module}/@v/{name}"))
    return reply.body.decode(errors="replace") if reply else None
