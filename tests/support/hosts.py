"""A project on a forge, and the people who act on it. The same on a real Gitea and on stand-ins for GitLab and GitHub.

    @pytest.fixture(params=KINDS)
    def hosted(request, tmp_path):
        with hosted_project(request.param, tmp_path) as project:
            yield project

The project starts empty, with `main` as its default branch. People are named "ada" (a maintainer), "mallory" (a
stranger) and "bot" (Locum's account, which may push and merge). What people do is neither counted nor disturbed.
"""

import time
from abc import ABC, abstractmethod
from contextlib import contextmanager
from importlib import import_module
from typing import NamedTuple

import pytest

from locum.forges.hosts import open_host
from locum.rules.forge import Forge, Item
from locum.system import forge_api
from tests.support.hosts_front import Front
from tests.support.repository import ADA, STRANGER, Repository

KINDS = [pytest.param("gitea", marks=pytest.mark.slow), "gitlab", "github"]
FAULTS = ("429", "500", "timeout", "lost")
LOGINS = {"ada": "ada", "mallory": "mallory", "bot": "locum-bot"}
_ADDRESSES = {"ada": ADA, "mallory": STRANGER, "bot": "bot@example.org"}


class Shown(NamedTuple):
    """An issue or a merge request as the forge holds it. `state` is open, closed or merged."""

    item: Item
    title: str
    body: str
    state: str
    author: str
    labels: set
    confidential: bool = False


@contextmanager
def hosted_project(kind, folder, *, private=False, instant=True):
    """With `instant`, Locum in this process does not wait for the forge, and `waits` lists what it would have."""
    project = import_module(f"tests.support.{kind}").Project(folder / f"{kind}-forge", private)
    try:
        with pytest.MonkeyPatch.context() as patch:
            if instant:
                patch.setattr(forge_api, "pause", project.waits.append)
            yield project
    finally:
        project.stop()


class Hosted(ABC):
    """`forge` is the mandate's table, `url` the address to clone, `token` the bot's, `accounts` everybody's Account."""

    kind: str
    tokens: dict
    accounts: dict

    def __init__(self, folder, path):
        self.front = Front(self.answer)
        self.forge = Forge(kind=self.kind, url=self.front.url, project=path)
        self.url = f"{self.front.url}/{path}.git"
        self.waits = []
        self.work = Repository.create(folder / "work")

    def stop(self):
        self.front.stop()

    @abstractmethod
    def answer(self, call):
        """The forge's reply to one HTTP call."""

    @property
    def token(self):
        return self.tokens["bot"]

    def table(self, **more):
        """`[forge]` for a MANDATE.md. Values are given as TOML."""
        rows = {"kind": f'"{self.kind}"', "url": f'"{self.forge.url}"', "project": f'"{self.forge.project}"', **more}
        return "[forge]\n" + "".join(f"{key} = {value}\n" for key, value in rows.items())

    def host(self):
        return open_host(self.forge, self.token)

    def url_for(self, by, url=None):
        """The address to clone, with this person's password in it."""
        return (url or self.url).replace("://", f"://someone:{self.tokens[by]}@")

    # Watching and disturbing Locum

    @property
    def calls(self):
        """Each API call so far, with `method`, `path` and `query`. Git's are not among them. Clear it at will."""
        return self.front.calls

    def inject(self, n, fault, *, times=1):
        """At the n-th API call from now, counting from 1, or at the first for which `n(call)` is true.

        "429", "500" and "timeout" have no effect; "lost" has its effect but no reply. A function is run just before
        the call, and if it returns a `Reply`, that is the answer. `front.pending` holds what has not struck yet.
        """
        self.front.inject(n, fault, times)

    def next_second(self):
        """Locum lets the second of an item's last change end before it reads on. Where it does not wait, people do."""
        if (left := int(self.front.last_call) + 1.01 - time.time()) > 0:
            time.sleep(left)

    # Git

    def tip(self, ref="main"):
        """Of a branch, or of a full ref. None if there is none."""
        name = ref if ref.startswith("refs/") else f"refs/heads/{ref}"
        return self.work.git("ls-remote", self.url_for("ada"), name).partition("\t")[0] or None

    def push(self, files, branch="main", *, by="ada", message="Change", fork=False):
        """One commit on top of the branch, or of `main` if it is new. With `fork`, to that person's fork."""
        url = self.url_for(by, self.fork(by) if fork else None)
        for source, name in ((url, branch), (self.url_for("ada"), "main")):
            if self.work.git("ls-remote", source, f"refs/heads/{name}"):
                self.work.git("fetch", "--quiet", source, f"refs/heads/{name}")
                self.work.git("checkout", "--quiet", "--detach", "FETCH_HEAD")
                break
        commit = self.work.commit(files, message, by=_ADDRESSES[by])
        self.work.git("push", "--quiet", url, f"HEAD:refs/heads/{branch}")
        return commit

    def head_ref(self, item):
        return f"refs/{'merge-requests' if self.kind == 'gitlab' else 'pull'}/{item.number}/head"

    @abstractmethod
    def fork(self, by):
        """The address of this person's fork, which is made if need be."""

    # People

    @abstractmethod
    def open_issue(self, title, body="", *, by="mallory", labels=(), confidential=False):
        """Gives its Item. Only GitLab has confidential ones. As through a template, anybody may give labels."""

    @abstractmethod
    def open_request(self, branch, title="A change", body="", *, by="ada", fork=False):
        """Into `main`. Gives its Item."""

    @abstractmethod
    def comment(self, item, body, *, by="ada"):
        """Gives the note's id."""

    @abstractmethod
    def edit_comment(self, note, body, *, by="ada"):
        """At least a second after it was written. Its author stays the same."""

    @abstractmethod
    def label(self, item, name, *, by="ada"): ...

    @abstractmethod
    def unlabel(self, item, name, *, by="ada"): ...

    @abstractmethod
    def approve(self, item, *, by="ada"):
        """The forge's own button, on the present head. GitLab's names no commit, so it is heard as an empty note."""

    @abstractmethod
    def close(self, item, *, by="ada"): ...

    @abstractmethod
    def reopen(self, item, *, by="ada"): ...

    @abstractmethod
    def merge(self, item, *, by="ada"):
        """With a merge commit, which it gives."""

    @abstractmethod
    def set_check(self, commit, name, state):
        """`state` is passed, pending, failed or skipped."""

    @abstractmethod
    def rename(self, who, login):
        """`who` is still called so here. Another person may then take the old login."""

    @abstractmethod
    def protect(self, *, checks=()):
        """`main` takes merges, once these checks have passed, and pushes from ada alone."""

    @abstractmethod
    def allow_merges(self, *styles):
        """Of "merge", "fast-forward" and "squash". GitLab takes the first. GitHub has no setting for the second."""

    @abstractmethod
    def add_schedule(self):
        """One that runs Locum, and one that does not. On Gitea this is a push to `main` by ada."""

    # What is there

    @abstractmethod
    def items(self, kind=None):
        """Each as Shown, oldest first. `kind` is "issue" or "request"."""

    @abstractmethod
    def notes(self, item):
        """(login, body), oldest first."""

    @abstractmethod
    def releases(self):
        """Tag to {asset's name: bytes}."""

    @abstractmethod
    def deployments(self, commit):
        """(environment, succeeded), oldest first."""
