"""What is the same on every forge: the token for git, and the checks before and after a write."""

from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Mapping
from datetime import UTC, datetime

from locum.forges.hosts.protocol import Blocked, Request, Schedule
from locum.rules.errors import Outage, Refusal
from locum.rules.forge import Account, Forge
from locum.rules.quiet import Quiet
from locum.system import forge_api

WORKFLOW = "locum.yml"
LABEL_COLOUR = "6e7781"
POLLS = (0.5, 0.5, 1, 2, 3, 5, 5, 8, 10, 10)
MERGE_TRIES = 3


class Undecided(Blocked, frozen=True):
    """The forge is still working something out, so it is worth asking again in a moment."""


MOVED = Undecided("The target has moved. The change must be tested again.", passing=True)
_NOT_NOTICED = Undecided("The forge has not noticed the merge yet.", passing=True)


class Common(ABC):
    git_user = "oauth2"

    def __init__(self, forge: Forge, calls: forge_api.Api) -> None:
        self.forge = forge
        self.api = calls
        self._me: Account | None = None

    @abstractmethod
    def _whoami(self) -> Account: ...

    @abstractmethod
    def request(self, number: int) -> Request: ...

    @abstractmethod
    def schedules(self) -> list[Schedule]: ...

    @abstractmethod
    def _tip(self, branch: str) -> str: ...

    @abstractmethod
    def _send_merge(self, request: Request, base: str, message: Quiet) -> Blocked | None:
        """None if the forge said yes, which is not yet believed."""

    @abstractmethod
    def _tagged(self, tag: str) -> str | None: ...

    @abstractmethod
    def _release(self, tag: str, commit: str, title: Quiet, notes: Quiet, assets: Mapping[str, bytes]) -> str: ...

    @abstractmethod
    def _switch(self, *, active: bool) -> None: ...

    def me(self) -> Account:
        self._me = self._me or self._whoami()
        return self._me

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.api.now(), UTC)

    def git_settings(self) -> list[tuple[str, str]]:
        if not self.api.token:
            return []
        site = f"http.{self.forge.url.rstrip('/')}/"
        secret = b64encode(f"{self.git_user}:{self.api.token}".encode()).decode()
        return [
            # The empty one drops the header that a CI checkout leaves; forges refuse a call with two.
            (f"{site}.extraheader", ""),
            (f"{site}.extraheader", f"Authorization: Basic {secret}"),
            # Git would take the header along. GitLab redirects an address without ".git" to the one with it.
            (f"{site}.followredirects", "false"),
            *([(f"{site}{self.forge.project}.followredirects", "initial")] if self.forge.kind == "gitlab" else []),
        ]

    def merge(self, request: int, head: str, base: str, message: Quiet) -> str | Blocked:
        tries = 0
        lost: Outage | None = None
        for wait in (*POLLS, None):
            found = self.request(request)
            answer = self._outcome(found, head, base, patient=wait is not None)
            if isinstance(answer, Blocked) and answer.passing and tries:
                # The target moves a moment before the request says that it was merged.
                answer = Undecided(answer.reason, passing=True)
            if answer is None:
                if tries == MERGE_TRIES or (tries and wait is None):
                    break
                try:
                    answer, lost = self._send_merge(found, base, message), None
                except Outage as error:
                    lost = error
                tries += answer is None
                if answer is None and (done := self.request(request)).state == "merged":
                    answer = self._outcome(done, head, base, patient=False)
            if isinstance(answer, Undecided) and wait is None:
                return Blocked(answer.reason, answer.passing)
            if answer is not None and not isinstance(answer, Undecided):
                return answer
            forge_api.pause(wait or 0)
        if lost:
            raise lost
        return Blocked(f"{self.api.host} accepted the merge but did not make it. Look at {found.url}", passing=True)

    def _outcome(self, request: Request, head: str, base: str, *, patient: bool) -> str | Blocked | None:
        """None if all is as it was when the change was tested."""
        if request.state == "closed":
            return Blocked("The merge request was closed. Reopen it if the change is wanted.", passing=False)
        if request.state == "merged" and head in {request.head, request.landed}:
            return request.landed or head
        tip = self._tip(request.target)
        if tip == head and request.state == "open":
            # A branch that is deleted before the forge has noticed leaves the request closed, not merged.
            return _NOT_NOTICED if patient and request.head == head else head
        if request.head != head:
            if request.state == "open" and request.branch and self._tip(request.branch) == head:
                return Undecided("The forge has not noticed the last push yet. Wait for it.", passing=True)
            reason = f"The merge request is at {request.head[:12]}, not at {head[:12]}, which was tested."
            return Blocked(f"{reason} Review what was pushed.", passing=False)
        if tip != base:
            return Blocked(f"{request.target} has moved to {tip[:12]}. The change must be tested again.", passing=True)
        if request.draft:
            return Blocked("The merge request is a draft. Mark it as ready.", passing=True)
        return None

    def publish_release(self, tag: str, commit: str, title: Quiet, notes: Quiet, assets: Mapping[str, bytes]) -> str:
        # Every forge lets a tag that exists win over the commit that it is given.
        if (tagged := self._tagged(tag)) not in {None, commit}:
            raise taken(tag, tagged or "", commit)
        return self._release(tag, commit, title, notes, assets)

    def switch_schedules(self, *, active: bool) -> None:
        self._switch(active=active)
        if wrong := [schedule.name for schedule in self.schedules() if schedule.active != active]:
            state = "off" if active else "on"
            raise Outage(f"{', '.join(wrong)} is still switched {state} on {self.api.host}", "Switch it by hand.")


def taken(tag: str, tagged: str, commit: str) -> Refusal:
    return Refusal("release", f"the tag {tag} names {tagged[:12]}, not {commit[:12]}", "Release under another tag.")


def not_confidential(forge: str) -> Refusal:
    return Refusal("confidential", f"{forge} has no confidential issues, so this one was not filed")
