"""A hosted forge, as the mandate names it and the ledger remembers it."""

from datetime import date, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from locum.rules.records import Record
from locum.rules.sections import Duration, Section

Kind = Literal["gitlab", "github", "gitea"]
WebAddress = Annotated[
    str, Meta(pattern=r"^https?://[^\s@?#]+$", description='an address with no password, like "https://gitlab.example"')
]
ProjectPath = Annotated[str, Meta(pattern=r"^[\w.-]+(/[\w.-]+)+$", description='a project\'s path, like "group/name"')]

TOKEN = "LOCUM_FORGE_TOKEN"  # noqa: S105
HOLD_LABEL = "locum-hold"
OUR_LABELS = ("locum", "locum-waiting", "locum-parked", "locum-rolled-back")
NOBODY = 0
# In `Posted.shows`: somebody else wrote the issue; it is closed.
THEIRS, CLOSED = "theirs ", " closed"

_MARKER = "<!-- locum "


def marker(name: str) -> str:
    return f"{_MARKER}{name} -->"


def is_marked(text: str) -> bool:
    """A person who quotes one of Locum's notes has not written one."""
    return text.lstrip().startswith(_MARKER)


class Forge(Section, frozen=True, kw_only=True):
    kind: Kind
    url: WebAddress
    project: ProjectPath
    checks: tuple[str, ...] = ()
    wait: Duration = "5m"
    reports: tuple[str, ...] = ()
    tag: str | None = None


def place(forge: Forge | None) -> str:
    return f"{forge.url.rstrip('/')}/{forge.project}".casefold() if forge else ""


class Account(Struct, frozen=True):
    """A login can be given up and taken by somebody else. The id cannot."""

    id: int
    login: str


class Item(Struct, frozen=True):
    kind: Literal["issue", "request"]
    number: int


class Activity(Struct, frozen=True, kw_only=True):
    """`actor` is None where the forge does not say who it was.

    `text` is a note's body, a label's name or a push's branch. `commit` is what was pushed, merged or approved:
    for a merge, where it left the target. `approve` is a review that names its commit; any other is a note.
    An issue that is opened with labels gives `open`, then a `label` for each.
    """

    kind: Literal["push", "note", "approve", "label", "unlabel", "open", "close", "reopen", "merge"]
    actor: Account | None
    at: datetime
    item: Item | None = None
    text: str = ""
    commit: str = ""
    edited: bool = False


class Feed(Struct, frozen=True):
    """A first reading is bounded. If it stopped short, what happened before `cut` may be missing."""

    activities: list[Activity]
    cursor: str
    cut: datetime | None = None


class Identified(Record, frozen=True, kw_only=True, tag="identified"):
    """Whose a login of the mandate was when Locum first looked."""

    login: str
    id: int


class Reply(Struct, frozen=True):
    item: Item
    text: str


class Labelled(Record, frozen=True, kw_only=True, tag="labelled"):
    """A maintainer put the hold label on, or took it off."""

    item: Item
    on: bool


class Heard(Record, frozen=True, kw_only=True, tag="heard"):
    """The forge's feed was read up to `cursor`. `vouched` are commits that maintainers pushed or merged.

    `replies` tell people why an order of theirs was not carried out.
    """

    cursor: str
    life: datetime | None = None
    who: str = ""
    vouched: tuple[str, ...] = ()
    replies: tuple[Reply, ...] = ()


class Posted(Record, frozen=True, kw_only=True, tag="posted"):
    """The forge now shows what `key` names, in the form that `shows` stands for."""

    key: str
    shows: str = ""
    item: Item | None = None
    url: str = ""


class Stalled(Record, frozen=True, kw_only=True, tag="stalled"):
    """The forge will not merge this change yet."""

    head: str
    reason: str


class TokenSeen(Record, frozen=True, kw_only=True, tag="token-seen"):
    """Locum's own account, and when its token ends. The schedules were switched on at the same time."""

    account: Account
    expires: date | None = None


Event = Identified | Labelled | Heard | Posted | Stalled | TokenSeen


class Board(Struct, kw_only=True):
    ids: dict[str, int] = field(default_factory=dict)
    cursor: str = ""
    posted: dict[str, Posted] = field(default_factory=dict)
    holding: set[Item] = field(default_factory=set)
    replies: list[Reply] = field(default_factory=list)
    stalled: Stalled | None = None
    token: TokenSeen | None = None
    token_seen: datetime | None = None

    def apply(self, event: Event, at: datetime) -> None:
        match event:
            case Identified():
                self.ids[event.login] = event.id
            case Heard():
                self.cursor = event.cursor
                self.replies += event.replies
            case Labelled():
                self.holding = self.holding | {event.item} if event.on else self.holding - {event.item}
            case Posted():
                self.posted[event.key] = event
            case Stalled():
                self.stalled = event
            case TokenSeen():
                self.token, self.token_seen = event, at

    def person(self, account: Account | None) -> str | None:
        """Their "@login" in the mandate, whatever the forge calls them today."""
        return next((login for login, known in self.ids.items() if account and known == account.id != NOBODY), None)

    def cases_at(self, item: Item | None) -> list[str]:
        prefix = f"{item.kind}:" if item else None
        return [
            key.removeprefix(prefix)
            for key, posted in self.posted.items()
            if prefix and posted.item == item and key.startswith(prefix)
        ]
