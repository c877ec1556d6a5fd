"""GitLab, GitHub or Gitea: branches move by git, and the default branch only by the forge's own merge."""

import time
from collections.abc import Mapping, Sequence

from locum.forges.hosts.protocol import Blocked, Host, Request
from locum.forges.plain import PlainGit
from locum.forges.protocol import CASES, Branches, Moved, Stall
from locum.forges.repository import Repository
from locum.rules.errors import Refusal
from locum.rules.forge import Forge
from locum.rules.quiet import quiet
from locum.rules.sections import duration
from locum.rules.text import some
from locum.system import progress
from locum.system.git import Git

_POLL = 5


def await_checks(host: Host, commit: str, names: Sequence[str], patience: str, clause: str) -> list[str]:
    """Those that have still not passed when patience ends. "Nothing failed" is not a pass."""
    if not names:
        return []
    give_up = time.monotonic() + duration(patience).total_seconds()
    with progress.step("Waiting for the forge's checks"):
        while True:
            results = host.checks(commit)
            if failed := [name for name in names if results.get(name) == "failed"]:
                raise Refusal(clause, f"{some(failed)} failed on {commit[:10]}", provisional=True)
            waiting = [name for name in names if results.get(name) != "passed"]
            if not waiting or time.monotonic() + _POLL > give_up:
                return waiting
            time.sleep(_POLL)


class Hosted(PlainGit):
    def __init__(self, repository: Repository, clone: Git, forge: Forge, host: Host) -> None:
        super().__init__(repository, clone, host.git_settings())
        self._forge = forge
        self._host = host

    def obstacle(self, seen: Branches, commit: str) -> str | None:
        if waiting := await_checks(self._host, commit, self._forge.checks, self._forge.wait, "forge.checks"):
            return f"the required checks have not passed on {commit[:10]}: {some(waiting)}"
        return None

    def land(self, seen: Branches, ledger: str, commit: str) -> None:
        request = self._request(seen.tips, commit)
        if self._has_moved(seen):
            raise Moved("the repository changed just before the merge")
        message = quiet(f"Merge {request.branch}\n\n{request.title}")
        landed = self._host.merge(request.item.number, commit, seen.head, message)
        if isinstance(landed, Blocked):
            if self._has_moved(seen):
                raise Moved("the repository changed during the merge")
            raise Stall(landed.reason)
        if landed != commit:
            # Only a look at the branch shows whether the forge's own commit holds the tree that was tested.
            raise Moved("the forge made a merge commit")
        self.append(seen, ledger)

    def _request(self, tips: Mapping[str, str], commit: str) -> Request:
        for branch in (name for name, tip in tips.items() if tip == commit and name.startswith(CASES)):
            for request in self._host.requests(branch=branch, only_open=True):
                return request
        raise Stall(f"no merge request is open for {commit[:10]}")
