"""What Locum asks of GitLab, GitHub and Gitea beyond git.

A call that fails raises: a failed look-up is never an empty result. Reads wait out rate limits and are retried.
A call that creates something is sent once, so its caller looks before it tries again. Text is taken only as `Quiet`.
What is not there, or no longer, raises `forge_api.Missing`, which is a BadInput.
"""

from collections.abc import Collection, Iterator, Mapping
from datetime import date, datetime
from typing import Literal, Protocol

from msgspec import Struct

from locum.rules.forge import Account, Feed, Item
from locum.rules.quiet import Quiet


class Issue(Struct, frozen=True, kw_only=True):
    item: Item
    title: str
    body: str
    author: Account | None
    is_open: bool
    labels: frozenset[str]
    confidential: bool
    created: datetime
    url: str


class Request(Struct, frozen=True, kw_only=True):
    """A merge request. `branch` is None if it comes from a fork; `landed` is where its merge left the target."""

    item: Item
    title: str
    body: str
    author: Account | None
    state: Literal["open", "merged", "closed"]
    draft: bool
    branch: str | None
    target: str
    head: str
    landed: str | None
    created: datetime
    url: str


class Note(Struct, frozen=True):
    author: Account | None
    body: str


class NewIssue(Struct, frozen=True, kw_only=True):
    """Labels that the project lacks are made. A forge with no incidents or due dates files a plain issue."""

    title: Quiet
    body: Quiet
    labels: tuple[str, ...] = ()
    due: date | None = None
    incident: bool = False
    confidential: bool = False


class Blocked(Struct, frozen=True):
    """The forge did not merge. `reason` names the blocker and the next step; `passing` if waiting may clear it."""

    reason: str
    passing: bool


CheckState = Literal["passed", "pending", "failed"]


class Standing(Struct, frozen=True, kw_only=True):
    """For `locum doctor`. None is what the forge does not tell this token."""

    account: Account
    lacks: tuple[str, ...]
    is_admin: bool
    expires: date | None
    public: bool
    protected: bool | None
    force_pushes: bool | None
    ledger_protected: bool | None
    required_checks: tuple[str, ...] | None
    merge_problem: str | None
    cannot_enforce: tuple[str, ...]
    pipeline_file: str | None = None


class Schedule(Struct, frozen=True):
    name: str
    active: bool


class Host(Protocol):
    has_confidential: bool
    max_body: int

    def me(self) -> Account: ...

    def account(self, login: str) -> Account | None:
        """None if nobody has that login."""

    def now(self) -> datetime:
        """The forge's own time, by its replies so far, or this machine's before the first. Makes no call."""

    def git_settings(self) -> list[tuple[str, str]]:
        """Git's settings that send the token to this forge alone."""

    def feed(self, cursor: str, since: datetime) -> Feed:
        """All that happened after `cursor`, oldest first, or from `since` when there is no cursor yet.

        Nothing comes twice or is missed, and while nothing happens the cursor stays the same.
        Pushes to branches under `locum/` are left out. A merge gives a push too.
        """

    def issue(self, number: int) -> Issue: ...

    def issues(
        self, *, author: Account | None = None, since: datetime | None = None, only_open: bool = False
    ) -> Iterator[Issue]:
        """Oldest first, fetched as they are taken, and never merge requests. `since` is about their last change."""

    def open_issue(self, issue: NewIssue) -> Issue:
        """Raises Refusal, and files nothing, if it is confidential and the forge cannot keep it so."""

    def request(self, number: int) -> Request: ...

    def requests(self, *, branch: str | None = None, only_open: bool = False) -> Iterator[Request]:
        """Oldest first. `branch` is one of the project's own, never a fork's of the same name."""

    def open_request(self, branch: str, target: str, title: Quiet, body: Quiet) -> Request: ...

    def edit(
        self,
        item: Item,
        *,
        title: Quiet | None = None,
        body: Quiet | None = None,
        add: Collection[str] = (),
        remove: Collection[str] = (),
        due: date | None = None,
        is_open: bool | None = None,
    ) -> None:
        """Safe to repeat. Other people's labels stay."""

    def ensure_labels(self, names: Collection[str]) -> None:
        """Makes those that the project lacks, so that people can pick them."""

    def notes(self, item: Item) -> Iterator[Note]: ...

    def add_note(self, item: Item, body: Quiet) -> None: ...

    def checks(self, commit: str) -> Mapping[str, CheckState]:
        """The newest result of each name, on exactly this commit. Skipped, cancelled and neutral ones have failed."""

    def merge(self, request: int, head: str, base: str, message: Quiet) -> str | Blocked:
        """Merges only `head`, and only while the target is at `base`; never squashes, rebases or queues.

        Polls within a bound while the forge works out whether it can, and reads the state back, also after a lost
        reply. Gives the commit at which the merge left the target: `head` itself wherever the forge allows that.
        """

    def publish_release(self, tag: str, commit: str, title: Quiet, notes: Quiet, assets: Mapping[str, bytes]) -> str:
        """Its address. Safe to repeat. Raises Refusal if the tag names another commit."""

    def record_deployment(self, commit: str, environment: str, *, succeeded: bool) -> None:
        """Safe to repeat."""

    def standing(self, branch: str) -> Standing: ...

    def schedules(self) -> list[Schedule]:
        """Those that run Locum: the workflow `locum.yml`, or pipeline schedules whose description starts with Locum."""

    def switch_schedules(self, *, active: bool) -> None:
        """Reads them back, and raises Outage unless each is so. Switching on also resets a forge's idle timer."""

    def projects(self, group: str) -> Iterator[str]:
        """The git addresses of a group's projects that are not archived, its subgroups' included."""
