"""The abandoned original of a project. It is only ever read, and is never sent a password or token."""

import os
import re
from pathlib import Path
from typing import Literal
from urllib.parse import quote, urlsplit

import msgspec
from msgspec import Struct

from locum.rules.errors import BadInput, Outage
from locum.rules.forge import Forge, Kind
from locum.rules.text import one_line
from locum.system import tenancy
from locum.system.git import Git

# Git's configuration is off already. These are its other ways to a password; curl would read ~/.netrc.
_ANONYMOUS = {
    "HOME": os.devnull,
    "NETRC": os.devnull,
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "",
    "GIT_CONFIG_PARAMETERS": "",
}
_SETTINGS = ("safe.directory=*", "http.lowSpeedLimit=1", "http.lowSpeedTime=60")
_REQUEST = re.compile(r"refs/(pull|merge-requests)/(\d{1,9})/head")
# How each forge names a request in the commit that merges or squashes it.
_MERGED = {
    "pull": re.compile(r"\A(?:Merge pull request #(\d+)|.*\(#(\d+)\)(?: from \S+ into \S+)?$)", re.MULTILINE),
    "merge-requests": re.compile(r"^See merge request \S*!(\d+)$", re.MULTILINE),
}


class Refs(Struct, frozen=True):
    """`requests` holds the head of every merge request that ever was, open or not.

    `lines` are the tips of the other branches, such as those of old releases, that are no request's own.
    """

    default: str | None
    tip: str
    requests: dict[int, str]
    style: str
    lines: list[str]


class Original:
    def __init__(self, url: str, clone: Git, top: Path) -> None:
        self.url = url if ":" in url.partition("/")[0] else str((top / url).resolve())
        self._clone = clone

    def refs(self) -> Refs:
        default, tip, requests, style = None, None, {}, "pull"
        branches = set()
        wanted = ("HEAD", "refs/heads/*", "refs/pull/*/head", "refs/merge-requests/*/head")
        for row in self._read("ls-remote", "--symref", "--", self.url, *wanted).splitlines():
            value, _, name = row.partition("\t")
            if name == "HEAD" and value.startswith("ref: "):
                default = value.removeprefix("ref: refs/heads/")
            elif name == "HEAD":
                tip = value
            elif name.startswith("refs/heads/"):
                branches.add(value)
            elif found := _REQUEST.fullmatch(name):
                style, requests[int(found[2])] = found[1], value
        if not tip:
            raise BadInput(f"the upstream {self.url} has no default branch")
        return Refs(default, tip, requests, style, sorted(branches - {tip, *requests.values()}))

    def fetch(self, *commits: str) -> None:
        # A ref is set only once all the history is here, and tells the next fetch what it need not bring.
        here = self._clone.text("for-each-ref", "--format=%(objectname)", "refs/upstream/").split()
        if missing := set(commits).difference(here):
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            self._read("fetch", *options, "--", self.url, *(f"+{one}:refs/upstream/{one}" for one in missing))

    def unmerged(self, refs: Refs) -> dict[int, str]:
        """The requests of which no branch shows a sign. Git cannot tell which of them were declined."""
        self.fetch(refs.tip, *refs.lines)
        history = self._clone.log([refs.tip, *refs.lines])
        commits = {commit.id for commit in history}
        named = (_MERGED[refs.style].search(commit.message) for commit in history)
        merged = {int(found[found.lastindex or 1]) for found in named if found}
        return {number: head for number, head in refs.requests.items() if head not in commits and number not in merged}

    def forge(self, kind: Kind) -> Forge:
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https"):
            raise BadInput(f"upstream.kind is {kind}, so upstream.url must start with https:// or http://")
        steps = parts.path.strip("/").removesuffix(".git").split("/")
        # Only GitLab nests groups. For the others, whatever comes before the owner is where the forge is served.
        cut = 0 if kind == "gitlab" else max(0, len(steps) - 2)
        url = "/".join([f"{parts.scheme}://{parts.netloc}", *steps[:cut]])
        return Forge(kind=kind, url=url, project="/".join(steps[cut:]))

    def recognise(self) -> Literal[Kind, "git"]:
        """By asking for the project as each forge would know it. A server in trouble is never taken for plain git."""
        from locum.system import http

        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https"):
            return "git"
        if parts.hostname == "github.com":
            return "github"
        nested, flat = self.forge("gitlab"), self.forge("gitea")
        questions: dict[Kind, str] = {
            "gitea": f"{flat.url}/api/v1/repos/{flat.project}",
            "gitlab": f"{nested.url}/api/v4/projects/{quote(nested.project, safe='')}",
            "github": f"{flat.url}/api/v3/repos/{flat.project}",
        }
        for kind, address in questions.items():
            reply = http.request("GET", address)
            if reply.status == 200 and _is_project(reply.body):
                return kind
        return "git"

    def _read(self, *args: str) -> str:
        # In a fleet, a path or the machine's SSH key could lead to somebody else's repository.
        env = _ANONYMOUS | ({"GIT_ALLOW_PROTOCOL": "https:http:git"} if tenancy.is_shared() else {})
        done = self._clone.attempt(*(word for setting in _SETTINGS for word in ("-c", setting)), *args, env=env)
        if done.returncode:
            cause = one_line(done.stderr.decode(errors="replace"), 400)
            raise Outage(f"the upstream {self.url} could not be read", cause)
        return done.stdout.decode(errors="replace")


class _Project(Struct):
    id: int
    default_branch: str


def _is_project(body: bytes) -> bool:
    try:
        msgspec.json.decode(body, type=_Project)
    except (ValueError, RecursionError):
        return False
    return True
