"""The parts of GitHub's replies that Locum reads."""

from datetime import datetime

from msgspec import Struct

from locum.forges.hosts import protocol
from locum.rules.forge import Account, Item


class Named(Struct):
    name: str = ""


class Written(Struct, kw_only=True):
    body: str | None = None
    user: Account | None


class Merging(Struct):
    merged_at: datetime | None = None


class Issue(Written, kw_only=True):
    number: int
    title: str
    state: str
    labels: list[Named | str]
    created_at: datetime
    updated_at: datetime
    html_url: str
    pull_request: Merging | None = None

    @property
    def item(self) -> Item:
        return Item("request" if self.pull_request else "issue", self.number)

    @property
    def at(self) -> datetime:
        return self.updated_at

    @property
    def key(self) -> tuple[object, ...]:
        return ("item", self.number, self.at.timestamp())

    def issue(self) -> protocol.Issue:
        return protocol.Issue(
            item=self.item,
            title=self.title,
            body=self.body or "",
            author=self.user,
            is_open=self.state == "open",
            labels=frozenset(label if isinstance(label, str) else label.name for label in self.labels),
            confidential=False,
            created=self.created_at,
            url=self.html_url,
        )


class Numbered(Struct):
    id: int


class Side(Struct):
    ref: str
    sha: str
    repo: Numbered | None


class Pull(Written, kw_only=True):
    number: int
    title: str
    state: str
    draft: bool = False
    head: Side
    base: Side
    merged_at: datetime | None
    merge_commit_sha: str | None
    mergeable_state: str = "unknown"
    created_at: datetime
    html_url: str

    def request(self) -> protocol.Request:
        return protocol.Request(
            item=Item("request", self.number),
            title=self.title,
            body=self.body or "",
            author=self.user,
            state="merged" if self.merged_at else "open" if self.state == "open" else "closed",
            draft=self.draft,
            branch=self.head.ref if self.head.repo == self.base.repo else None,
            target=self.base.ref,
            head=self.head.sha,
            # Before the merge it is a trial commit.
            landed=self.merge_commit_sha if self.merged_at else None,
            created=self.created_at,
            url=self.html_url,
        )


class Rights(Struct):
    admin: bool = False
    push: bool = False


class Repository(Struct, kw_only=True):
    owner: Account
    private: bool
    archived: bool
    has_issues: bool
    clone_url: str
    permissions: Rights | None = None
    allow_merge_commit: bool = True


class Commit(Struct):
    sha: str


class Ref(Struct):
    object: Commit


class CheckRun(Struct):
    id: int
    name: str
    head_sha: str
    conclusion: str | None


class CheckRuns(Struct):
    check_runs: list[CheckRun]


class Status(Struct):
    id: int
    state: str
    context: str = ""


class Asset(Struct):
    id: int
    name: str
    state: str


class Release(Struct):
    id: int
    tag_name: str
    target_commitish: str
    draft: bool
    html_url: str
    assets: list[Asset]


class Deployment(Struct):
    id: int
    sha: str


class Workflow(Struct):
    state: str
