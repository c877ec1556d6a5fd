"""The parts of GitLab's replies that Locum reads."""

from datetime import date, datetime
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from locum.forges.hosts import protocol
from locum.rules.forge import Account, Item

_STATES: dict[str, Literal["merged", "closed"]] = {"merged": "merged", "closed": "closed"}


class User(Struct):
    id: int
    username: str
    is_admin: bool = False

    @property
    def account(self) -> Account:
        return Account(self.id, self.username)


def account(user: User | None) -> Account | None:
    return user.account if user else None


def path_of(item: Item) -> str:
    return f"{'issues' if item.kind == 'issue' else 'merge_requests'}/{item.number}"


class Listed(Struct, kw_only=True):
    id: int
    iid: int
    title: str
    description: str | None
    author: User | None
    state: str
    labels: list[str]
    created_at: datetime
    updated_at: datetime
    web_url: str

    @property
    def item(self) -> Item:
        return Item("request" if isinstance(self, MergeRequest) else "issue", self.iid)

    @property
    def at(self) -> datetime:
        return self.updated_at

    @property
    def key(self) -> tuple[object, ...]:
        # GitLab does not touch an item twice in a minute, so its time alone can hide a change.
        return (path_of(self.item), self.at.timestamp(), sorted(self.labels))


class Issue(Listed, kw_only=True):
    confidential: bool

    def issue(self) -> protocol.Issue:
        return protocol.Issue(
            item=self.item,
            title=self.title,
            body=self.description or "",
            author=account(self.author),
            is_open=self.state == "opened",
            labels=frozenset(self.labels),
            confidential=self.confidential,
            created=self.created_at,
            url=self.web_url,
        )


class MergeRequest(Listed, kw_only=True):
    draft: bool = False
    source_branch: str
    target_branch: str
    source_project_id: int | None
    target_project_id: int
    sha: str | None
    merge_commit_sha: str | None
    squash_commit_sha: str | None
    detailed_merge_status: str = "unchecked"

    @property
    def landed(self) -> str | None:
        return (self.merge_commit_sha or self.squash_commit_sha or self.sha) if self.state == "merged" else None

    def request(self) -> protocol.Request:
        return protocol.Request(
            item=self.item,
            title=self.title,
            body=self.description or "",
            author=account(self.author),
            state=_STATES.get(self.state, "open"),
            draft=self.draft,
            branch=self.source_branch if self.source_project_id == self.target_project_id else None,
            target=self.target_branch,
            head=self.sha or "",
            landed=self.landed,
            created=self.created_at,
            url=self.web_url,
        )


class Note(Struct):
    body: str | None
    author: User | None
    system: bool
    created_at: datetime
    updated_at: datetime
    noteable_type: str = ""
    noteable_iid: int | None = None


class Access(Struct):
    access_level: int | None
    user_id: int | None = None
    group_id: int | None = None


class Project(Struct, kw_only=True):
    id: int
    http_url_to_repo: str
    default_branch: str | None = None
    visibility: str = "public"
    archived: bool = False
    issues_enabled: bool = True
    merge_requests_enabled: bool = True
    merge_method: str = "merge"
    squash_option: str = "default_off"
    # Empty or null for the usual file, and left out for a token that may not read the code.
    ci_config_path: str | UnsetType | None = UNSET
    permissions: dict[str, Access | None] = {}


class Named(Struct):
    name: str


class Commit(Struct):
    id: str


class Ref(Struct):
    commit: Commit
    protected: bool = False


class Protection(Struct):
    allow_force_push: bool
    merge_access_levels: list[Access]


class Token(Struct):
    scopes: list[str]
    expires_at: date | None


class Status(Struct):
    id: int
    sha: str
    name: str
    status: str


class Assets(Struct):
    links: list[Named]


class Release(Struct):
    assets: Assets


class Deployment(Struct):
    sha: str
    status: str


class Schedule(Struct):
    id: int
    description: str
    active: bool
