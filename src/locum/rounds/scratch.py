"""Real rounds on a repository that nobody depends on, for the demo and the drills."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from locum.rules.changes import FileChange
from locum.rules.commits import Identity
from locum.system.git import Git


@contextmanager
def environment(**values: str) -> Iterator[None]:
    """In the process's own environment, because the witness is another process and must see the same."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def commit_as(
    git: Git,
    who: Identity,
    parent: str | None,
    files: Mapping[str, bytes],
    message: str,
    at: datetime,
    *,
    onto: str | None = None,
) -> str:
    """Adds the files to those of `onto` or `parent`, as a person would, and moves the branch that HEAD names."""
    changes = [FileChange(path, "", "100644", "", git.write_blob(content)) for path, content in files.items()]
    commit = git.commit(git.graft(onto or parent or git.text("mktree"), changes), parent, message, at, who)
    git.run("update-ref", "HEAD", commit)
    return commit


def new_repository(path: Path, who: Identity, *options: str) -> Git:
    path.mkdir(parents=True)
    git = Git(path)
    git.run("init", "--quiet", "--template=", "--initial-branch=main", *options)
    git.run("config", "user.name", who.name)
    git.run("config", "user.email", who.address)
    return git
