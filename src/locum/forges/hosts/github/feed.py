"""What happened on GitHub, from its lists of pushes, issue events, comments and items, and from reviews.

Its own event feed is not used: that lags by hours and forgets after 30 days.
"""

import re
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from locum.forges.hosts.github.replies import Issue, Named
from locum.forges.hosts.reading import Opening, Reading, was_edited
from locum.rules.forge import Account, Activity, Feed, Item
from locum.system.forge_api import Api

PAGE = 100
_LAG = 300
_PLACE = re.compile(r"/(issues|pull)/(\d+)#[^/]*$")
_KINDS: dict[str, Literal["label", "unlabel", "close", "reopen", "merge"]] = {
    "labeled": "label",
    "unlabeled": "unlabel",
    "closed": "close",
    "reopened": "reopen",
    "merged": "merge",
}


class _Row(Struct, kw_only=True):
    id: int

    @property
    def key(self) -> tuple[object, ...]:
        return (type(self).__name__, self.id)


class _Push(_Row, kw_only=True, rename={"at": "timestamp"}):
    at: datetime
    ref: str
    after: str
    activity_type: str
    actor: Account | None

    def activity(self) -> Activity | None:
        branch = self.ref.removeprefix("refs/heads/")
        if self.activity_type == "branch_deletion" or branch.startswith("refs/"):
            return None
        return Activity(kind="push", actor=self.actor, at=self.at, text=branch, commit=self.after)


class _Event(_Row, kw_only=True, rename={"at": "created_at"}):
    at: datetime
    event: str
    actor: Account | None
    commit_id: str | None
    issue: Issue | None = None
    label: Named | None = None

    def activity(self) -> Activity | None:
        if not (self.issue and (kind := _KINDS.get(self.event))):
            return None
        merged = self.issue.pull_request and self.issue.pull_request.merged_at
        # A merge is followed by a close, which declines nothing.
        if kind == "close" and merged and self.at >= merged:
            return None
        text, commit = self.label.name if self.label else "", (self.commit_id or "") if kind == "merge" else ""
        return Activity(kind=kind, actor=self.actor, at=self.at, item=self.issue.item, text=text, commit=commit)


class _Comment(_Row, kw_only=True, rename={"at": "created_at"}):
    at: datetime
    updated_at: datetime
    user: Account | None
    body: str = ""
    html_url: str

    def activity(self) -> Activity:
        place = _PLACE.search(self.html_url)
        item = Item("request" if place[1] == "pull" else "issue", int(place[2])) if place else None
        edited = was_edited(self.at, self.updated_at)
        return Activity(kind="note", actor=self.user, at=self.at, item=item, text=self.body, edited=edited)


class _Review(_Row, kw_only=True, rename={"at": "submitted_at"}):
    at: datetime = datetime.min.replace(tzinfo=UTC)  # while it is a draft
    user: Account | None
    body: str
    state: str
    commit_id: str | None

    def activity(self, item: Item) -> Activity:
        if self.state == "APPROVED" and self.commit_id:
            return Activity(kind="approve", actor=self.user, at=self.at, item=item, commit=self.commit_id)
        # Anyone who can push can rewrite a review's text, and GitHub does not show whether they have.
        return Activity(kind="note", actor=self.user, at=self.at, item=item, text=self.body, edited=bool(self.body))


def read_feed(api: Api, root: str, cursor: str, since: datetime) -> Feed:
    reading = Reading(api, cursor, since, _LAG)
    newest = {"direction": "desc", "since": reading.since, "per_page": PAGE}
    rows: list[_Push | _Event | _Comment] = [
        *reading.news(api.pages(f"{root}/activity", list[_Push], per_page=PAGE)),
        *reading.news(api.pages(f"{root}/issues/events", list[_Event], per_page=PAGE)),
        *reading.news(api.pages(f"{root}/issues/comments", list[_Comment], sort="created", **newest)),
    ]
    for row in rows:
        reading.hear(row.id, row.activity())
    changed = reading.news(api.pages(f"{root}/issues", list[Issue], state="all", sort="updated", **newest))
    for issue in changed:
        reading.opened(Opening(issue.item, issue.user, issue.created_at))
    for pull in reading.settled([issue for issue in changed if issue.pull_request]):
        for review in filter(reading.is_new, api.each(f"{root}/pulls/{pull.number}/reviews", _Review, per_page=PAGE)):
            reading.hear(review.id, review.activity(pull.item))
    return reading.feed()
