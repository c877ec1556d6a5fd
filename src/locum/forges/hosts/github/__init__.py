"""GitHub, and GitHub Enterprise."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date, datetime
from urllib.parse import quote, urlsplit

from msgspec import Struct

from locum.forges.hosts.common import LABEL_COLOUR, MOVED, WORKFLOW, Common, Undecided, not_confidential, taken
from locum.forges.hosts.github import replies
from locum.forges.hosts.github.feed import PAGE, read_feed
from locum.forges.hosts.github.rights import blocker, read_standing
from locum.forges.hosts.protocol import Blocked, CheckState, Issue, NewIssue, Note, Request, Schedule, Standing
from locum.rules.forge import Account, Feed, Forge, Item
from locum.rules.quiet import Quiet
from locum.system.forge_api import Api, segment

_CHECKS: dict[str | None, CheckState] = {"success": "passed", "pending": "pending", None: "pending"}
_WORST_FIRST: tuple[CheckState, ...] = ("failed", "pending", "passed")
_OLDEST_FIRST = {"sort": "created", "direction": "asc", "per_page": PAGE}
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


class _Viewer(Struct):
    viewer: Account


def addresses(url: str) -> tuple[str, str]:
    """Of the API, and of uploads. An Enterprise Server has them under its own name."""
    host = (urlsplit(url).hostname or "").removeprefix("www.")
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}", f"https://uploads.{host}"
    return f"{url.rstrip('/')}/api/v3", f"{url.rstrip('/')}/api/uploads"


class GitHub(Common):
    has_confidential = False
    max_body = 58_000
    git_user = "x-access-token"

    def __init__(self, forge: Forge, token: str | None) -> None:
        rest, self._uploads = (Api(url, token, headers=_HEADERS) for url in addresses(forge.url))
        super().__init__(forge, rest)
        self._root = f"/repos/{forge.project}"

    def _whoami(self) -> Account:
        # An app's token may not ask the REST API who it is.
        user = self.api.find("/user", Account, absent=(403,))
        return user or self.api.graphql("{ viewer { id: databaseId login } }", _Viewer).viewer

    def account(self, login: str) -> Account | None:
        return self.api.find(f"/users/{segment(login)}", Account)

    def feed(self, cursor: str, since: datetime) -> Feed:
        return read_feed(self.api, self._root, cursor, since)

    def issue(self, number: int) -> Issue:
        return self.api.get(f"{self._root}/issues/{number}", replies.Issue).issue()

    def issues(
        self, *, author: Account | None = None, since: datetime | None = None, only_open: bool = False
    ) -> Iterator[Issue]:
        if author and author != self._me:
            author = self.api.find(f"/user/{author.id}", Account) or author
        query = {"state": "open" if only_open else "all", "creator": author and author.login, "since": since}
        for row in self.api.each(f"{self._root}/issues", replies.Issue, **query, **_OLDEST_FIRST):
            if not row.pull_request and (not author or (row.user and row.user.id == author.id)):
                yield row.issue()

    def open_issue(self, issue: NewIssue) -> Issue:
        if issue.confidential:
            raise not_confidential("GitHub")
        fields = {"title": issue.title, "body": issue.body, "labels": issue.labels}
        return self.api.create(f"{self._root}/issues", replies.Issue, **fields).issue()

    def request(self, number: int) -> Request:
        return self.api.get(f"{self._root}/pulls/{number}", replies.Pull).request()

    def requests(self, *, branch: str | None = None, only_open: bool = False) -> Iterator[Request]:
        # The owner may have changed since the mandate was written.
        head = f"{self.api.get(self._root, replies.Repository).owner.login}:{branch}" if branch else None
        query = {"state": "open" if only_open else "all", "head": head, **_OLDEST_FIRST}
        found = (row.request() for row in self.api.each(f"{self._root}/pulls", replies.Pull, **query))
        return (request for request in found if branch in {None, request.branch})

    def open_request(self, branch: str, target: str, title: Quiet, body: Quiet) -> Request:
        fields = {"head": branch, "base": target, "title": title, "body": body}
        return self.api.create(f"{self._root}/pulls", replies.Pull, **fields).request()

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
        path = f"{self._root}/issues/{item.number}"
        now = self.issue(item.number)
        if missing := [name for name in add if name not in now.labels]:
            self.api.change("POST", f"{path}/labels", labels=missing)
        for name in sorted(now.labels & set(remove)):
            self.api.change("DELETE", f"{path}/labels/{segment(name)}", expect=(404,))
        state = None if is_open in {None, now.is_open} else "open" if is_open else "closed"
        if (title, body, state) != (None, None, None):
            self.api.change("PATCH", path, title=title, body=body, state=state)

    def ensure_labels(self, names: Collection[str]) -> None:
        for name in names:
            if not self.api.find(f"{self._root}/labels/{segment(name)}", replies.Named):
                self.api.create(f"{self._root}/labels", replies.Named, name=name, color=LABEL_COLOUR)

    def notes(self, item: Item) -> Iterator[Note]:
        rows = self.api.each(f"{self._root}/issues/{item.number}/comments", replies.Written, per_page=PAGE)
        return (Note(row.user, row.body or "") for row in rows)

    def add_note(self, item: Item, body: Quiet) -> None:
        self.api.create(f"{self._root}/issues/{item.number}/comments", replies.Written, body=body)

    def checks(self, commit: str) -> Mapping[str, CheckState]:
        path = f"{self._root}/commits/{commit}"
        pages = self.api.pages(f"{path}/check-runs", replies.CheckRuns, per_page=PAGE)
        runs = sorted((run for page in pages for run in page.check_runs), key=lambda run: run.id)
        found = {run.name: _CHECKS.get(run.conclusion, "failed") for run in runs if run.head_sha == commit}
        rows = sorted(self.api.each(f"{path}/statuses", replies.Status, per_page=PAGE), key=lambda row: row.id)
        # Anyone who can push can post a status, so one never outweighs a check run of the same name.
        for name, state in {row.context: _CHECKS.get(row.state, "failed") for row in rows}.items():
            found[name] = min(state, found.get(name, state), key=_WORST_FIRST.index)
        return found

    def _tip(self, branch: str) -> str:
        return self.api.get(f"{self._root}/git/ref/heads/{quote(branch)}", replies.Ref).object.sha

    def _send_merge(self, request: Request, base: str, message: Quiet) -> Blocked | None:
        path = f"{self._root}/pulls/{request.item.number}"
        # Asked first, so that a token which may bypass the branch's rules still obeys them.
        if blocked := blocker(self.api.get(path, replies.Pull).mergeable_state):
            return blocked
        ref, forward = f"{self._root}/git/refs/heads/{quote(request.target)}", {"sha": request.head, "force": False}
        if self.api.call("PATCH", ref, json=forward, expect=(403, 409, 422)).status < 300:
            return None
        if self._tip(request.target) != base:
            return MOVED
        title, _, rest = message.partition("\n")
        order = {"sha": request.head, "merge_method": "merge", "commit_title": title, "commit_message": rest.strip()}
        reply = self.api.call("PUT", f"{path}/merge", json=order, expect=(405, 409, 422))
        if reply.status < 300:
            return None
        said = self.api.complaint(reply).rstrip(".")
        if reply.status == 409 or "modified" in said or "in progress" in said or "not mergeable" in said:
            return Undecided(f"GitHub cannot merge yet: {said}. Look at {request.url}", passing=True)
        advice = f"Locum never squashes, rebases or queues: look at the rules for {request.target}."
        return Blocked(f"GitHub will not merge: {said}. {advice}", passing=True)

    def _tagged(self, tag: str) -> str | None:
        found = self.api.find(f"{self._root}/commits/{segment(f'refs/tags/{tag}')}", replies.Commit, absent=(404, 422))
        return found.sha if found else None

    def _release(self, tag: str, commit: str, title: Quiet, notes: Quiet, assets: Mapping[str, bytes]) -> str:
        """A draft first: where releases are immutable, a published one takes no more files."""
        path = f"{self._root}/releases"
        release = self.api.find(f"{path}/tags/{segment(tag)}", replies.Release) or next(
            (row for row in self.api.get(path, list[replies.Release], per_page=PAGE) if row.tag_name == tag), None
        )
        if release and release.draft and release.target_commitish != commit:
            raise taken(tag, release.target_commitish, commit)
        release = release or self.api.create(
            path, replies.Release, tag_name=tag, target_commitish=commit, name=title, body=notes, draft=True
        )
        for asset in release.assets:
            if asset.name in assets and asset.state != "uploaded":
                self.api.change("DELETE", f"{path}/assets/{asset.id}", expect=(404,))
        for name in sorted(assets.keys() - {asset.name for asset in release.assets if asset.state == "uploaded"}):
            self._uploads.call("POST", f"{path}/{release.id}/assets", query={"name": name}, content=assets[name])
        if release.draft:
            published = self.api.call("PATCH", f"{path}/{release.id}", json={"draft": False}, repeatable=True)
            release = self.api.read(published, replies.Release)
        return release.html_url

    def record_deployment(self, commit: str, environment: str, *, succeeded: bool) -> None:
        path, state = f"{self._root}/deployments", "success" if succeeded else "failure"
        last = self.api.get(path, list[replies.Deployment], environment=environment, per_page=1)
        if not last or last[0].sha != commit:
            # Left to itself, GitHub would merge the default branch into the commit.
            fields = {"ref": commit, "environment": environment, "auto_merge": False, "required_contexts": ()}
            last = [self.api.create(path, replies.Deployment, **fields)]
        statuses = f"{path}/{last[0].id}/statuses"
        if [row.state for row in self.api.get(statuses, list[replies.Status], per_page=1)] != [state]:
            self.api.create(statuses, replies.Status, state=state)

    def standing(self, branch: str) -> Standing:
        return read_standing(self.api, self._root, branch, self.me())

    def schedules(self) -> list[Schedule]:
        if found := self.api.find(f"{self._root}/actions/workflows/{WORKFLOW}", replies.Workflow):
            return [] if found.state == "deleted" else [Schedule(WORKFLOW, found.state == "active")]
        # The same answer is given for a repository that the token cannot see.
        self.api.get(self._root, replies.Repository)
        return []

    def _switch(self, *, active: bool) -> None:
        for schedule in self.schedules():
            if active or schedule.active:
                self.api.change("PUT", f"{self._root}/actions/workflows/{WORKFLOW}/{'enable' if active else 'disable'}")

    def projects(self, group: str) -> Iterator[str]:
        kind = "orgs" if self.api.find(f"/orgs/{segment(group)}", replies.Numbered) else "users"
        rows = self.api.each(f"/{kind}/{segment(group)}/repos", replies.Repository, **_OLDEST_FIRST)
        return (row.clone_url for row in rows if not row.archived)
