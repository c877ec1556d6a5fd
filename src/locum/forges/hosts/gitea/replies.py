"""The parts of Gitea's replies that Locum reads."""

from datetime import datetime

from msgspec import Struct

from locum.forges.hosts import protocol
from locum.rules.forge import Account, Item


class User(Struct):
    id: int
    login: str
    is_admin: bool = False


class Users(Struct):
    data: list[User]


def account(user: User | None) -> Account | None:
    # Deleted users, and Gitea's own jobs, have ids below one.
    return Account(user.id, user.login) if user and user.id > 0 else None


class Label(Struct):
    id: int
    name: str


class Written(Struct, kw_only=True):
    body: str = ""
    user: User | None = None
    original_author: str = ""

    @property
    def author(self) -> Account | None:
        # What was imported from another forge stands under the importer's account.
        return None if self.original_author else account(self.user)


class Issue(Written, kw_only=True):
    number: int
    title: str
    state: str
    labels: list[Label] | None
    comments: int
    created_at: datetime
    updated_at: datetime
    html_url: str
    pull_request: dict[str, object] | None = None

    @property
    def item(self) -> Item:
        return Item("request" if self.pull_request else "issue", self.number)

    @property
    def names(self) -> list[str]:
        return sorted(label.name for label in self.labels or ())

    @property
    def at(self) -> datetime:
        return self.updated_at

    @property
    def key(self) -> tuple[object, ...]:
        return ("item", self.number, self.at.timestamp(), self.state, self.comments, self.names)

    def issue(self) -> protocol.Issue:
        return protocol.Issue(
            item=self.item,
            title=self.title,
            body=self.body,
            author=self.author,
            is_open=self.state == "open",
            labels=frozenset(self.names),
            confidential=False,
            created=self.created_at,
            url=self.html_url,
        )


class Side(Struct):
    label: str
    ref: str
    sha: str
    repo_id: int


class Pull(Written, kw_only=True):
    number: int
    title: str
    state: str
    draft: bool = False
    merged: bool
    merge_base: str
    merge_commit_sha: str | None
    head: Side
    base: Side
    created_at: datetime
    html_url: str

    @property
    def branch(self) -> str | None:
        # `ref` stops being the branch once that is deleted. A request pushed to refs/for/ has no label.
        return (self.head.label or None) if self.head.repo_id == self.base.repo_id else None

    def request(self, head: str) -> protocol.Request:
        return protocol.Request(
            item=Item("request", self.number),
            title=self.title,
            body=self.body,
            author=self.author,
            state="merged" if self.merged else "open" if self.state == "open" else "closed",
            draft=self.draft,
            branch=self.branch,
            target=self.base.ref,
            head=head,
            landed=self.merge_commit_sha if self.merged else None,
            created=self.created_at,
            url=self.html_url,
        )


class Rights(Struct):
    admin: bool = False
    push: bool = False


class Repository(Struct, kw_only=True):
    private: bool
    internal: bool = False
    archived: bool
    clone_url: str
    permissions: Rights | None = None
    has_issues: bool
    has_pull_requests: bool
    has_actions: bool = False
    allow_merge_commits: bool = False
    allow_fast_forward_only_merge: bool = False


class Tip(Struct):
    id: str


class Branch(Struct):
    commit: Tip
    protected: bool
    required_approvals: int
    enable_status_check: bool
    status_check_contexts: list[str] | None
    user_can_merge: bool
    effective_branch_protection_name: str = ""


class Protection(Struct):
    enable_force_push: bool = False


class Commit(Struct):
    sha: str


class Tag(Struct):
    commit: Commit


class Ref(Struct):
    ref: str
    object: Commit


class Status(Struct):
    id: int
    context: str
    status: str


class Asset(Struct):
    name: str


class Release(Struct):
    id: int
    html_url: str
    assets: list[Asset] | None


class Workflow(Struct):
    id: str
    state: str


class Workflows(Struct):
    workflows: list[Workflow] | None
