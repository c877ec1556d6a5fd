"""The embedded forge: plain git. Branches live on `origin` if there is one, else in the user's own repository."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

from locum.forges.protocol import LEDGER, Branches, Moved
from locum.forges.repository import Repository
from locum.rules.errors import BadInput, Outage
from locum.rules.text import some
from locum.system import progress
from locum.system.git import Git, configured

_HEADS = "refs/heads/"
_QUIET_RECEIVER = "--receive-pack=git -c core.hooksPath=/dev/null -c receive.autogc=false receive-pack"


class PlainGit:
    def __init__(self, repository: Repository, clone: Git, credentials: Sequence[tuple[str, str]] = ()) -> None:
        self._repository = repository
        self._clone = clone
        self._wire = Git(clone.path, personal=True)
        self._known: set[str] = set()
        url = repository.origin or str(repository.git_folder)
        # A repository on this machine may have the default branch checked out.
        folder = Path(url.removeprefix("file://"))
        self._local = Git(folder, personal=True) if folder.is_absolute() and folder.is_dir() else None
        # By environment, so that a token in the address shows on no command line.
        # A checkout's own header would be sent beside the token's, and a forge takes only one.
        own = [each for each in repository.transport if not (credentials and each[0].endswith(".extraheader"))]
        settings = [*own, *credentials, ("remote.forge.url", url), ("fetch.unpackLimit", "1")]
        settings += [("remote.forge.pushurl", repository.push_url or url), ("safe.directory", str(folder))]
        self._env = configured(os.environ, settings)

    def look(self) -> Branches:
        tips, announced = self._list()
        ledger = tips.pop(LEDGER, None)
        if not tips:
            raise BadInput(f"{self._repository.place} has no commits yet", "Commit the project first.")
        self.fetch({*tips.values(), *([ledger] if ledger else [])})
        default = self._repository.default_branch(tips, announced if self._repository.origin else None, self._clone)
        return Branches(default, tips, ledger)

    def _list(self) -> tuple[dict[str, str], str | None]:
        tips, announced = {}, None
        for row in self._wire.text("ls-remote", "--symref", "forge", "HEAD", f"{_HEADS}*", env=self._env).splitlines():
            value, name = row.split("\t")
            if value.startswith("ref: "):
                announced = value.removeprefix(f"ref: {_HEADS}") if name == "HEAD" else announced
            elif name.startswith(_HEADS):
                tips[name.removeprefix(_HEADS)] = value
        return tips, announced

    def fetch(self, commits: set[str]) -> None:
        """By id and into no ref, so that `hold` never waits for a round that is using the same clone."""
        if commits <= self._known:
            return
        answers = self._clone.text("cat-file", "--batch-check", stdin="\n".join(commits).encode()).splitlines()
        if missing := [answer.split()[0] for answer in answers if answer.endswith(" missing")]:
            if self._local and self._local.text("rev-parse", "--is-shallow-repository") == "true":
                raise BadInput(
                    f"{self._repository.place} is a shallow clone, so the maintainers' pulse cannot be read",
                    "Run `git fetch --unshallow` there.",
                )
            with progress.step("Fetching the repository") if len(missing) == len(commits) else nullcontext():
                options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--stdin")
                self._wire.run("fetch", *options, "forge", stdin="\n".join(missing).encode(), env=self._env)
            # These only tell the next fetch what is here, so losing a race for them does no harm.
            updates = "".join(f"update refs/seen/{commit} {commit}\n" for commit in missing)
            self._clone.attempt("update-ref", "--stdin", stdin=updates.encode())
        self._known |= commits

    def fetch_tags(self) -> None:
        self._wire.attempt(
            "fetch", "--quiet", "--no-write-fetch-head", "forge", "+refs/tags/*:refs/tags/*", env=self._env
        )

    def append(self, seen: Branches, ledger: str, refs: Mapping[str, str] = {}) -> None:
        others = {ref: (seen.tips.get(ref.removeprefix(_HEADS)), new) for ref, new in refs.items()}
        self._push(seen, {_HEADS + LEDGER: (seen.ledger, ledger)} | others)

    def obstacle(self, seen: Branches, commit: str) -> str | None:
        if not (worktree := self._checked_out(seen.default)):
            return None
        paths = [change.path for change in self._clone.diff(seen.head, commit)]
        status = ("status", "--porcelain", "-z", "--no-renames", "--ignored", "--untracked-files=all", "--", *paths)
        if dirty := [row[3:] for row in worktree.text(*status, env={"GIT_LITERAL_PATHSPECS": "1"}).split("\0") if row]:
            return f"{seen.default} is checked out with uncommitted changes to {some(dirty)}"
        if worktree.resolve("MERGE_HEAD") or worktree.text("ls-files", "--unmerged"):
            return f"{seen.default} is checked out with a merge in progress"
        return None

    def land(self, seen: Branches, ledger: str, commit: str) -> None:
        if not (worktree := self._checked_out(seen.default)):
            self._push(seen, {_HEADS + LEDGER: (seen.ledger, ledger), _HEADS + seen.default: (seen.head, commit)})
            return
        # Moving only the ref would leave the reverse change staged, for the user's next commit to pick up.
        if self._has_moved(seen):
            raise Moved("the repository changed just before the merge")
        worktree.run("merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash", "--quiet", commit)
        self.append(seen, ledger)

    def discard(self, branches: Mapping[str, str]) -> None:
        self._send({_HEADS + name: (commit, "") for name, commit in branches.items()})

    def _checked_out(self, branch: str) -> Git | None:
        listing = self._local.text("worktree", "list", "--porcelain") if self._local else ""
        for block in listing.split("\n\n"):
            rows = block.splitlines()
            if f"branch {_HEADS}{branch}" in rows:
                return Git(Path(rows[0].removeprefix("worktree ")), personal=True)
        return None

    def _push(self, seen: Branches, moves: Mapping[str, tuple[str | None, str]]) -> None:
        if complaint := self._send(moves, "--atomic"):
            if self._has_moved(seen) or "cannot lock ref" in complaint or "(stale info)" in complaint:
                raise Moved(f"somebody else wrote to {self._repository.place} at the same time")
            raise Outage(f"{self._repository.place} refused the push", complaint)

    def _send(self, moves: Mapping[str, tuple[str | None, str]], *options: str) -> str:
        done = self._wire.attempt(
            *("push", "--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no", *options),
            *(() if self._repository.origin else (_QUIET_RECEIVER,)),
            *(f"--force-with-lease={ref}:{old or ''}" for ref, (old, _) in moves.items()),
            "forge",
            *(f"{new}:{ref}" for ref, (_, new) in moves.items()),
            env=self._env,
        )
        return (done.stderr.decode(errors="replace").strip() or "git push failed") if done.returncode else ""

    def _has_moved(self, seen: Branches) -> bool:
        tips, _ = self._list()
        return (tips.get(LEDGER), tips.get(seen.default)) != (seen.ledger, seen.head)
