"""What happened on Gitea: pushes from the activity feed, and the rest from the timeline of each item that changed.

The activity feed has no labels, and leaves out people who keep their activity private.
"""

from collections.abc import Iterator
from datetime import datetime
from itertools import count
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from locum.forges.hosts.gitea.replies import Issue, Label, Pull, User, account
from locum.forges.hosts.reading import Opening, Reading, was_edited
from locum.rules.errors import Outage
from locum.rules.forge import Activity, Feed, Item
from locum.system.forge_api import MAX_PAGES, Api

T = TypeVar("T")

PAGE = 50
_LAG = 20
_STATES: dict[str, Literal["close", "reopen"]] = {"close": "close", "reopen": "reopen"}


class _Commit(Struct, rename="pascal"):
    sha1: str


class _Pushed(Struct, rename="pascal"):
    head_commit: _Commit | None = None


class _Action(Struct):
    id: int
    op_type: str
    act_user: User | None
    ref_name: str
    content: str
    created: datetime

    @property
    def at(self) -> datetime:
        return self.created

    @property
    def key(self) -> tuple[object, ...]:
        return ("action", self.id)

    def activity(self) -> Activity | None:
        if self.op_type != "commit_repo" or not self.content:
            return None
        try:
            head = msgspec.json.decode(self.content, type=_Pushed).head_commit
        except msgspec.DecodeError:  # a database can cut a long row short
            head = None
        branch = self.ref_name.removeprefix("refs/heads/")
        actor = account(self.act_user)
        return Activity(kind="push", actor=actor, at=self.at, text=branch, commit=head.sha1 if head else "")


class _Entry(Struct):
    id: int
    type: str
    user: User | None
    body: str
    created_at: datetime
    updated_at: datetime
    label: Label | None = None
    review_id: int = 0

    @property
    def at(self) -> datetime:
        return self.created_at

    @property
    def key(self) -> tuple[object, ...]:
        return ("entry", self.id)


class _Review(Struct):
    state: str
    commit_id: str
    dismissed: bool


def read_feed(api: Api, root: str, cursor: str, since: datetime) -> Feed:
    reading = Reading(api, cursor, since, _LAG)
    for action in reading.news(_numbered(api, f"{root}/activities/feeds", _Action)):
        reading.hear(action.id, action.activity())
    pages = api.pages(f"{root}/issues", list[Issue], state="all", since=reading.since, limit=PAGE)
    changed = reading.news(pages, newest_first=False)
    for issue in changed:
        reading.opened(Opening(issue.item, issue.author, issue.created_at))
    for issue in reading.settled(changed):
        for page in _numbered(api, f"{root}/issues/{issue.number}/timeline", _Entry, since=reading.since):
            for entry in filter(reading.is_new, page):
                reading.hear(entry.id, _activity(api, root, issue.item, entry))
    return reading.feed()


def _numbered(api: Api, path: str, row: type[T], **query: object) -> Iterator[list[T]]:
    """These lists do not link to their next page, and a short page need not be their last."""
    shape: Any = list[row] | None  # type: ignore[valid-type]
    for number in count(1):
        page: list[T] | None = api.get(path, shape, page=number, limit=PAGE, **query)
        if not page:
            return
        if number > MAX_PAGES:
            raise Outage(f"{api.host} lists more than the limit of {MAX_PAGES} pages for {path}")
        yield page


def _activity(api: Api, root: str, item: Item, entry: _Entry) -> Activity | None:
    actor, at = account(entry.user), entry.at
    if entry.type == "label" and entry.label:
        return Activity(kind="label" if entry.body else "unlabel", actor=actor, at=at, item=item, text=entry.label.name)
    if entry.type in _STATES:
        return Activity(kind=_STATES[entry.type], actor=actor, at=at, item=item)
    if entry.type == "merge_pull":
        landed = api.get(f"{root}/pulls/{item.number}", Pull).merge_commit_sha
        return Activity(kind="merge", actor=actor, at=at, item=item, commit=landed or "")
    if entry.type == "review":
        review = api.find(f"{root}/pulls/{item.number}/reviews/{entry.review_id}", _Review)
        if review and review.state == "APPROVED" and review.commit_id and not review.dismissed:
            return Activity(kind="approve", actor=actor, at=at, item=item, text=entry.body, commit=review.commit_id)
    if entry.type in {"comment", "review"}:
        edited = was_edited(entry.created_at, entry.updated_at)
        return Activity(kind="note", actor=actor, at=at, item=item, text=entry.body, edited=edited)
    return None
