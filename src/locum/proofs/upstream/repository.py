"""Upstream's git repository, for the fix commits that an advisory links and for tests that a release leaves out."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from locum.advisories import Record
from locum.rules.commits import Commit
from locum.rules.errors import BadInput, Outage
from locum.rules.python_source import Files
from locum.system import http
from locum.system.git import Git

# An advisory's links are other people's words, so they are followed only to these.
_FORGES = r"https://(?:www\.)?((?:github\.com|gitlab\.com|codeberg\.org|bitbucket\.org|go\.googlesource\.com)"
_REPOSITORY = re.compile(_FORGES + r"(?:/\w[\w.-]*){2})")
_COMMIT = re.compile(r"(https?://[^\s]+?)(?:/-)?(?:/pull/\d+)?/(?:commits?|\+)/([0-9a-f]{7,40})\b")
_FOLLOWED = re.compile(_FORGES + r"(?:/\w[\w.-]*)+)/?")
_STALLED = {"GIT_HTTP_LOW_SPEED_LIMIT": "20000", "GIT_HTTP_LOW_SPEED_TIME": "15"}
_MOST_COMMITS = 6
_MOST_REPOSITORIES = 4


@dataclass(frozen=True)
class Tags:
    """Two tagged trees, as blobs by path, and the commits between them."""

    url: str
    old: dict[str, str]
    new: dict[str, str]
    commits: list[Commit]
    read: Callable[[dict[str, str]], Files]


def linked_commits(records: Iterable[Record]) -> list[tuple[str, str]]:
    """Pairs of a repository's URL and a commit."""
    found: dict[str, str] = {}
    for record in records:
        links = (_COMMIT.match(link.url) for link in record.references if link.type != "INTRODUCED")
        for url, commit in (*(link.groups() for link in links if link), *record.fix_commits):
            if re.fullmatch(r"[0-9a-f]{7,40}", commit):
                found.setdefault(commit, url)
    return [(url, commit) for commit, url in found.items()][:_MOST_COMMITS]


def linked_repositories(text: str) -> list[str]:
    return [f"https://{place}" for place in _REPOSITORY.findall(text)]


class Upstream:
    """`given` is the one repository to read, as a path or a URL, or "off". What is out of reach is done without.

    Else LOCUM_UPSTREAM decides: "off", a folder of clones laid out as HOST/OWNER/NAME, or unset to follow links.
    """

    def __init__(self, folder: Path, given: str | None) -> None:
        self._mirror = os.environ.get("LOCUM_UPSTREAM", "")
        self.off = (given or self._mirror) == "off"
        self._given = given
        self._own = Git(folder)
        self._answers: dict[str, bool] = {}
        self.missed = False
        if given and not self.off and "://" not in given and Git(Path(given)).attempt("rev-parse").returncode:
            raise BadInput(f"{given} is not a git repository")
        self._own.run("init", "--quiet", "--bare")

    def change(self, url: str, commit: str) -> tuple[Files, Files] | None:
        """The files that a commit changed, before and after."""
        git = self._having(url, commit, "--depth=2")
        if not git or not git.resolve(f"{commit}^"):
            self.missed = True
            return None
        changes = git.diff(f"{commit}^", commit)
        before = {change.path: change.old_blob for change in changes if change.old_mode.startswith("100")}
        after = {change.path: change.new_blob for change in changes if change.new_mode.startswith("100")}
        return _read(git, before), _read(git, after)

    def tags(self, urls: Sequence[str], package: str, versions: tuple[str, str]) -> Iterator[Tags]:
        """From each of the first few repositories that has tagged both versions."""
        for url in (urls[:1] or [""]) if self._given else list(dict.fromkeys(urls))[:_MOST_REPOSITORIES]:
            place = self._place(url)
            listed = self._own.attempt("ls-remote", "--tags", "--", str(place), env=_STALLED).stdout if place else b""
            old, new = (_tag(listed.decode(errors="replace"), package, version) for version in versions)
            if old and new and self._having(url, old, "--depth=1"):
                git = self._having(url, new, f"--shallow-exclude={old}") or self._having(url, new, "--depth=1")
                if git:
                    yield Tags(url, git.files(old), git.files(new), git.log([new, f"^{old}"]), partial(_read, git))

    def _having(self, url: str, revision: str, depth: str) -> Git | None:
        place = self._place(url)
        if not isinstance(place, str):
            return Git(place) if place else None
        wanted = f"+{revision}:{revision}" if revision.startswith("refs/") else revision
        done = self._own.attempt("fetch", "--quiet", "--no-tags", depth, "--", place, wanted, env=_STALLED)
        return None if done.returncode else self._own

    def _place(self, url: str) -> Path | str | None:
        if self.off:
            return None
        if self._given:
            return self._given if "://" in self._given else Path(self._given).absolute()
        if not (followed := _FOLLOWED.fullmatch(url)):
            return None
        if self._mirror:
            clone = Path(self._mirror, followed[1].removesuffix(".git")).absolute()
            return next((path for path in (clone, Path(f"{clone}.git")) if path.is_dir()), None)
        return url if self._reachable(url) else None

    def _reachable(self, url: str) -> bool:
        """Git would wait minutes for a host that a firewall hides."""
        host = urlsplit(url).netloc
        if host not in self._answers:
            try:
                self._answers[host] = bool(http.request("HEAD", f"https://{host}/", attempts=1))
            except Outage:
                self._answers[host] = False
        return self._answers[host]


def _tag(listed: str, package: str, version: str) -> str:
    """An index writes 2024.02.02 as 2024.2.2, and may have 5.4 for 5.4.0."""
    number = re.escape(version).replace(r"\.", "[._]0?")
    prefix = f"(?:{re.escape(package).replace(re.escape('-'), '[-_.]')}|rel|release|version)[-_/]"
    found = re.search(rf"(?im)refs/tags/(?:{prefix})?v?{number}(?:\.0)?$", listed)
    return found[0] if found else ""


def _read(git: Git, blobs: dict[str, str]) -> Files:
    contents = git.read_many(list(blobs.values()))
    return {path: content for path, content in zip(blobs, contents, strict=True) if content is not None}
