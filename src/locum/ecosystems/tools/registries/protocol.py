"""What Locum asks of a registry, and the rule for asking one whose address came from a repository."""

import os
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from urllib.parse import urljoin

from msgspec import Struct, field

from locum.rules.errors import Outage, Refusal
from locum.system import http, toolbox
from locum.system.sandbox import settings
from locum.system.sandbox.addresses import endpoint_of
from locum.system.sandbox.proxy import Proxy

_MOST_REDIRECTS = 5


class Release(Struct, frozen=True):
    """`withdrawn` is the registry's word for it, if it is. `needs` maps packages to ranges, for npm only."""

    version: str
    published: datetime | None
    withdrawn: str = ""
    needs: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Registry(ABC):
    """`hosts` are those the mandate opens. Equal registries share their answers; `now` ends that with the round."""

    url: str
    hosts: tuple[str, ...]
    now: datetime

    @abstractmethod
    def versions(self, package: str) -> list[str]: ...

    @abstractmethod
    def release(self, package: str, version: str) -> Release | None: ...

    def language(self, package: str, version: str) -> str:
        """The version of its language that a release is written for, where the tool might not heed that."""
        return ""

    def get(self, path: str, accept: str = "*/*") -> http.Reply | None:
        """None where the registry says that there is no such thing. Any other failure is raised."""
        url = f"{self.url.rstrip('/')}/{path}"
        for _ in range(_MOST_REDIRECTS):
            endpoint = endpoint_of(url) if url.startswith(("http://", "https://")) else None
            if not endpoint:
                raise Refusal("sources", f"{self.shown} is not a registry that can be asked", provisional=True)
            if Proxy(set(filter(None, map(endpoint_of, self.hosts)))).admitted(endpoint) is None:
                hint = f'If it is your registry, list "{endpoint}" under `hosts` in the mandate.'
                raise Refusal("project.hosts", f"{endpoint} is on this machine or link-local", hint, provisional=True)
            reply = http.request("GET", url, headers={"Accept": accept}, follow=False, limit=256 << 20)
            if not 300 <= reply.status < 400 or "location" not in reply.headers:
                break
            url = urljoin(url, reply.headers["location"])
        if reply.status == 401:
            raise Refusal("sources", f"{self.shown} wants credentials, and Locum passes none on", provisional=True)
        if reply.status not in (200, 404, 410):
            raise Outage(f"{self.shown} answered {path} with status {reply.status}")
        return reply if reply.status == 200 else None

    @property
    def shown(self) -> str:
        return settings.without_credentials(self.url)

    def unknown(self, package: str) -> Refusal:
        return Refusal("sources", f"{self.shown} does not have {package}", provisional=True)

    def garbled(self, package: str, error: Exception) -> Outage:
        return Outage(f"{self.shown} sent an answer about {package} that cannot be read: {error}")


@cache
def own_setting(program: str, *question: str) -> str:
    """The last word that a tool prints when asked about its own settings, away from any project."""
    path = toolbox.program(program)
    environment = {**os.environ, "PATH": f"{path.parent}{os.pathsep}{os.environ.get('PATH', '')}"}
    command = [str(path), *question]
    try:
        said = subprocess.check_output(command, input=b"", stderr=subprocess.PIPE, cwd="/", env=environment, timeout=60)
        return said.decode().split()[-1]
    except (subprocess.SubprocessError, IndexError) as error:
        raise Outage(f"{program} did not say which registry it uses: {error}") from error
