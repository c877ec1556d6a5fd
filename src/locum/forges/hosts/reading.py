"""One reading of a forge's lists, which gives each thing that happened exactly once.

No forge has one ordered log. Its lists have a grain of a second, and a row can turn up after later ones. So a cursor
holds a time, set well back, and a digest of every row that was seen from that time on.
"""

import hashlib
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Protocol, TypeVar

from msgspec.structs import replace

from locum.rules.errors import BadInput
from locum.rules.forge import Account, Activity, Feed, Item
from locum.system import forge_api

IDLE_CALLS = 6
FIRST_PAGES = 5
FIRST_ITEMS = 30


class Row(Protocol):
    @property
    def at(self) -> datetime: ...

    @property
    def key(self) -> tuple[object, ...]:
        """Tells it from the rows of every list. An item's key changes whenever the item does."""


R = TypeVar("R", bound=Row)


class Opening(NamedTuple):
    item: Item
    by: Account | None
    at: datetime

    @property
    def key(self) -> tuple[object, ...]:
        return ("open", self.item.kind, self.item.number)


def was_edited(created: datetime, updated: datetime) -> bool:
    return updated - created >= timedelta(seconds=1)


class Reading:
    """`lag` is how many seconds after its own time a row may turn up."""

    def __init__(self, forge: forge_api.Api, cursor: str, since: datetime, lag: int) -> None:
        self._api, self._cursor, self._lag = forge, cursor, lag
        self._floor, self._seen = _decode(cursor) if cursor else (int(since.timestamp()), {})
        self._calls = forge.calls
        self._began: float | None = None
        self._cuts: list[datetime] = []
        self._heard: list[tuple[int, Activity]] = []

    @property
    def since(self) -> datetime:
        return datetime.fromtimestamp(self._floor, UTC)

    def is_new(self, row: Row) -> bool:
        """True once for each row."""
        digest = urlsafe_b64encode(hashlib.blake2b(repr(row.key).encode(), digest_size=6).digest()).decode()
        if row.at < self.since or digest in self._seen:
            return False
        self._seen[digest] = int(row.at.timestamp())
        return True

    def news(self, pages: Iterable[Sequence[R]], *, newest_first: bool = True) -> list[R]:
        found: list[R] = []
        for number, page in enumerate(pages, 1):
            self._began = self._began or self._api.now()
            fresh = [row for row in page if self.is_new(row)]
            found += fresh
            # GitLab drops hidden rows after paging, so an empty page says nothing.
            if newest_first and page and (not fresh or page[-1].at < self.since):
                break
            if not self._cursor and number == FIRST_PAGES:
                self._cuts.append(found[-1].at if newest_first and found else datetime.fromtimestamp(self._began, UTC))
                break
        return found

    def settled(self, changed: Sequence[R]) -> list[R]:
        """The items whose own history is to be fetched now."""
        items = sorted(changed, key=lambda row: row.at, reverse=True)
        if not self._cursor and len(items) > FIRST_ITEMS:
            self._cuts.append(items[FIRST_ITEMS].at)
            del items[FIRST_ITEMS:]
        # A second change within the same second would leave the item looking the same, so let that second end.
        # GitLab, whose times are finer, writes an item's history just after the item.
        if items and (left := items[0].at.timestamp() + 1 - self._api.now()) > 0:
            forge_api.pause(min(left, 1))
        return items

    def opened(self, opening: Opening) -> None:
        if self.is_new(opening):
            self.hear(opening.item.number, Activity(kind="open", actor=opening.by, at=opening.at, item=opening.item))

    def hear(self, order: int, activity: Activity | None) -> None:
        """`order` settles ties within a second."""
        # Recording a cursor pushes the ledger, which would be news again for ever.
        if activity and not (activity.kind == "push" and activity.text.startswith("locum/")):
            self._heard.append((order, activity))

    def feed(self) -> Feed:
        # Rows that tell of nothing, or a burst just before the last reading, can make every idle one dear.
        if self._cursor and not self._heard and self._api.calls - self._calls <= IDLE_CALLS:
            return Feed([], self._cursor)
        began = int(self._began or self._api.now())
        floor = min(max(self._floor, began - self._lag), began)
        kept = (f"{digest}{at - floor}" for digest, at in sorted(self._seen.items()) if at >= floor)
        return Feed(self._in_order(), " ".join([str(floor), *kept]), max(self._cuts, default=None))

    def _in_order(self) -> list[Activity]:
        # GitLab records that an item was opened a moment after it records the item's labels.
        first: dict[Item | None, datetime] = {}
        for _, activity in self._heard:
            first[activity.item] = min(activity.at, first.get(activity.item, activity.at))
        rows = [(order, replace(it, at=first[it.item]) if it.kind == "open" else it) for order, it in self._heard]
        return [it for _, it in sorted(rows, key=lambda row: (row[1].at, row[1].kind != "open", row[0]))]


def _decode(cursor: str) -> tuple[int, dict[str, int]]:
    try:
        floor, *rows = cursor.split()
        return int(floor), {row[:8]: int(floor) + int(row[8:]) for row in rows}
    except ValueError:
        raise BadInput(f"{cursor[:40]!r} is not a place in a forge's feed") from None
