"""What happened on GitLab: the project's events, and the label events of each item that changed.

A user's own events are never asked for: a private profile has none to show. An event's time is GitLab's own, also for
a note that its writer has backdated.
"""

from datetime import datetime, timedelta

from msgspec import Struct

from locum.forges.hosts.gitlab.replies import Issue, Listed, MergeRequest, Named, Note, User, account, path_of
from locum.forges.hosts.reading import Reading, was_edited
from locum.rules.forge import Activity, Feed, Item
from locum.system.forge_api import Api

PAGE = 100
_LAG = 300


class _Push(Struct):
    action: str
    ref_type: str
    ref: str | None
    commit_to: str | None


class _Event(Struct):
    id: int
    action_name: str
    created_at: datetime
    target_type: str | None = None
    target_iid: int | None = None
    author: User | None = None
    note: Note | None = None
    push_data: _Push | None = None

    @property
    def at(self) -> datetime:
        return self.created_at

    @property
    def key(self) -> tuple[object, ...]:
        return ("event", self.id)


class _Labelling(Struct):
    id: int
    user: User | None
    label: Named | None
    action: str
    created_at: datetime

    @property
    def at(self) -> datetime:
        return self.created_at

    @property
    def key(self) -> tuple[object, ...]:
        return ("label", self.id)


def read_feed(api: Api, root: str, cursor: str, since: datetime) -> Feed:
    reading = Reading(api, cursor, since, _LAG)
    # `after` leaves out the day that it names, in a time zone that GitLab does not tell.
    query = {"after": (reading.since - timedelta(days=2)).date(), "sort": "desc", "per_page": PAGE}
    events = reading.news(api.pages(f"{root}/events", list[_Event], **query))
    # A reopening is called "opened" too. Only the filter tells them apart.
    reopened: set[int] = set()
    if any(event.action_name == "opened" for event in events):
        reopened = {event.id for event in api.each(f"{root}/events", _Event, action="reopened", **query)}
    for event in events:
        action = "reopened" if event.id in reopened else event.action_name
        reading.hear(event.id, _activity(api, root, event, action))
    # GitLab shows who set a label only to those who sign in.
    if api.token:
        _hear_labels(api, root, reading)
    return reading.feed()


def _hear_labels(api: Api, root: str, reading: Reading) -> None:
    query = {"updated_after": reading.since, "order_by": "updated_at", "sort": "desc", "per_page": PAGE}
    changed: list[Listed] = [
        *reading.news(api.pages(f"{root}/issues", list[Issue], **query)),
        *reading.news(api.pages(f"{root}/merge_requests", list[MergeRequest], **query)),
    ]
    for listed in reading.settled(changed):
        item = listed.item
        rows = api.each(f"{root}/{path_of(item)}/resource_label_events", _Labelling, per_page=PAGE)
        for row in filter(reading.is_new, rows):
            if row.label:
                added, actor = row.action == "add", account(row.user)
                heard = Activity(
                    kind="label" if added else "unlabel", actor=actor, at=row.at, item=item, text=row.label.name
                )
                reading.hear(row.id, heard)


def _item(kind: str | None, number: int | None) -> Item | None:
    if number and kind in {"Issue", "WorkItem", "MergeRequest"}:
        return Item("request" if kind == "MergeRequest" else "issue", number)
    return None


def _activity(api: Api, root: str, event: _Event, action: str) -> Activity | None:
    actor, at = account(event.author), event.at
    if push := event.push_data:
        if push.ref_type != "branch" or push.action == "removed":
            return None
        return Activity(kind="push", actor=actor, at=at, text=push.ref or "", commit=push.commit_to or "")
    if (note := event.note) and not note.system:
        item, edited = _item(note.noteable_type, note.noteable_iid), was_edited(note.created_at, note.updated_at)
        return Activity(kind="note", actor=actor, at=at, item=item, text=note.body or "", edited=edited)
    if not (item := _item(event.target_type, event.target_iid)):
        return None
    match action:
        case "opened":
            return Activity(kind="open", actor=actor, at=at, item=item)
        case "reopened":
            return Activity(kind="reopen", actor=actor, at=at, item=item)
        case "closed":
            return Activity(kind="close", actor=actor, at=at, item=item)
        case "approved":  # it does not say which commit
            return Activity(kind="note", actor=actor, at=at, item=item)
        case "accepted":
            merged = api.find(f"{root}/{path_of(item)}", MergeRequest)
            return Activity(kind="merge", actor=actor, at=at, item=item, commit=(merged and merged.landed) or "")
    return None
