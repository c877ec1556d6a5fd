"""Reach for a folder as it stands, which need not be committed, or be a repository at all."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from locum.advisories import Advisories
from locum.exposure import reach
from locum.exposure.trees import NOT_OURS
from locum.rounds.stand_in import mandate_at
from locum.rules.dependencies import Finding
from locum.rules.mandate import Deployment
from locum.system import clock, folders, progress
from locum.system.git import Git
from locum.system.sandbox import Sandbox
from locum.system.workshop import Workshop


def judge(top: Path, advisories: Advisories, findings: Sequence[Finding], deployment: Deployment) -> list[Finding]:
    with folders.scratch("reach") as folder:
        git = Git(folder)
        git.run("init", "--quiet", "--bare", "--template=")
        with progress.step("Copying the project"):
            tree = _copy(git, top, {finding.file for finding in findings})
        commit = git.commit(tree, None, "The folder as it stands", clock.now())
        mandate = replace(mandate_at(git, commit, ()), deployment=deployment)
        shop = Workshop(git, mandate, Sandbox(mandate.project, hide=(top,)), clock.now())
        return reach.deep(shop, advisories, commit, findings)


def _copy(git: Git, top: Path, locks: set[str]) -> str:
    """What git ignores may be secret, and stays out of the sandbox unless it is one of the locks."""
    place, env = Git(top), {"GIT_DIR": str(git.path), "GIT_WORK_TREE": str(top)}
    installed = (f"--exclude={name}/" for name in NOT_OURS - {"vendor"})
    listed = place.run("ls-files", "-z", "--others", "--exclude-standard", *installed, env=env).split(b"\0")
    if (top / ".git").exists():
        listed += place.run("ls-files", "-z").split(b"\0")
    # A repository inside this one is listed as a folder.
    files = {name for name in (*listed, *map(os.fsencode, locks)) if (top / os.fsdecode(name)).is_file()}
    place.run("update-index", "-z", "--add", "--stdin", stdin=b"\0".join(sorted(files)), env=env)
    return git.text("write-tree")
