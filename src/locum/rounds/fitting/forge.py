"""The forge that a clone came from, and its maintainers' logins there."""

import re
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from locum.rounds.fitting.people import Maintainer
from locum.rules.forge import Forge, Kind
from locum.system.git import Git

_ORIGIN = re.compile(
    r"(?:(?P<scheme>[a-z+]+)://)?(?:[^/]*@)?(?P<host>[\w.-]+)(?(scheme)(?P<port>:\d+)?/|:/?)(?P<path>.+)"
)
# The addresses that each forge gives to people who keep their own private.
_PRIVATE_ADDRESS = {
    "github": r"(?:\d+\+)?([\w-]+)@users\.noreply\.",
    "gitlab": r"\d+-([\w.-]+)@users\.noreply\.",
    "gitea": r"(?:\d+\+)?([\w.-]+)@noreply\.",
}
# Names under which the public forges take SSH on port 443.
_SSH_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


def of_origin(git: Git, kind: Kind) -> Forge | None:
    """None if there is no origin, or it is no project on a server."""
    origin = git.attempt("remote", "get-url", "origin").stdout.decode(errors="replace").strip()
    if not (found := _ORIGIN.fullmatch(origin)):
        return None
    host = found["host"].lower()
    on_the_web = found["scheme"] in ("http", "https")
    server = (
        f"{found['scheme']}://{host}{found['port'] or ''}" if on_the_web else f"https://{_SSH_HOSTS.get(host, host)}"
    )
    parts = found["path"].rstrip("/").removesuffix(".git").split("/")
    # Only GitLab has groups within groups. Elsewhere, what comes before the owner is where the server is mounted.
    mount, project = ([], parts) if kind == "gitlab" else (parts[:-2], parts[-2:])
    try:
        return msgspec.convert({"kind": kind, "url": "/".join([server, *mount]), "project": "/".join(project)}, Forge)
    except msgspec.ValidationError:
        return None


def with_logins(person: Maintainer, forge: Forge) -> Maintainer:
    """Only this server's own addresses count: the same login on another may be a stranger's."""
    pattern = re.compile(_PRIVATE_ADDRESS[forge.kind] + re.escape(urlsplit(forge.url).hostname or ""))
    logins = {f"@{found[1]}" for found in map(pattern.fullmatch, person.addresses) if found}
    # Of two, one has been given up, and may be somebody else's by now.
    return replace(person, addresses=(*person.addresses, *logins)) if len(logins) == 1 else person
