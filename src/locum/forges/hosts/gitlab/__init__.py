"""GitLab."""

import re
from collections.abc import Collection, Iterator, Mapping
from datetime import date, datetime
from functools import cached_property

from locum.forges.hosts.common import LABEL_COLOUR, MOVED, Common, Undecided
from locum.forges.hosts.gitlab import replies
from locum.forges.hosts.gitlab.feed import PAGE, read_feed
from locum.forges.hosts.gitlab.replies import path_of
from locum.forges.hosts.gitlab.rights import blocker, merge_problem, read_standing
from locum.forges.hosts.protocol import Blocked, CheckState, Issue, NewIssue, Note, Request, Schedule, Standing
from locum.rules.forge import Account, Feed, Forge, Item
from locum.rules.quiet import Quiet
from locum.system.forge_api import Api, segment

_UNFINISHED = ("created", "waiting_for_resource", "waiting_for_callback", "preparing", "pending", "running")
_CHECKS: dict[str, CheckState] = {"success": "passed"}
_CHECKS |= dict.fromkeys((*_UNFINISHED, "scheduled", "manual"), "pending")
_OLDEST_FIRST = {"order_by": "created_at", "sort": "asc", "per_page": PAGE}


class GitLab(Common):
    has_confidential = True
    max_body = 900_000

    def __init__(self, forge: Forge, token: str | None) -> None:
        super().__init__(forge, Api(f"{forge.url.rstrip('/')}/api/v4", token))
        self._root = f"/projects/{segment(forge.project)}"

    @cached_property
    def _by_id(self) -> str:
        """For writes, which a project that has moved refuses under its old path."""
        return f"/projects/{self.api.get(self._root, replies.Project).id}"

    def _whoami(self) -> Account:
        return self.api.get("/user", replies.User).account

    def account(self, login: str) -> Account | None:
        users = self.api.get("/users", list[replies.User], username=login)
        return next((user.account for user in users if user.username.casefold() == login.casefold()), None)

    def feed(self, cursor: str, since: datetime) -> Feed:
        return read_feed(self.api, self._root, cursor, since)

    def issue(self, number: int) -> Issue:
        return self.api.get(f"{self._root}/issues/{number}", replies.Issue).issue()

    def issues(
        self, *, author: Account | None = None, since: datetime | None = None, only_open: bool = False
    ) -> Iterator[Issue]:
        query = {"author_id": author and author.id, "updated_after": since, "state": "opened" if only_open else None}
        return (row.issue() for row in self.api.each(f"{self._root}/issues", replies.Issue, **query, **_OLDEST_FIRST))

    def open_issue(self, issue: NewIssue) -> Issue:
        return self.api.create(
            f"{self._by_id}/issues",
            replies.Issue,
            title=issue.title,
            description=issue.body,
            labels=",".join(issue.labels),
            due_date=issue.due and str(issue.due),
            issue_type="incident" if issue.incident else "issue",
            confidential=issue.confidential,
        ).issue()

    def request(self, number: int) -> Request:
        return self.api.get(f"{self._root}/merge_requests/{number}", replies.MergeRequest).request()

    def requests(self, *, branch: str | None = None, only_open: bool = False) -> Iterator[Request]:
        query = {"source_branch": branch, "state": "opened" if only_open else "all", **_OLDEST_FIRST}
        found = (row.request() for row in self.api.each(f"{self._root}/merge_requests", replies.MergeRequest, **query))
        return (request for request in found if branch in {None, request.branch})

    def open_request(self, branch: str, target: str, title: Quiet, body: Quiet) -> Request:
        fields = {"source_branch": branch, "target_branch": target, "title": title, "description": body}
        return self.api.create(f"{self._by_id}/merge_requests", replies.MergeRequest, squash=False, **fields).request()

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
        fields = {
            "title": title,
            "description": body,
            "add_labels": ",".join(add) or None,
            "remove_labels": ",".join(remove) or None,
            "due_date": str(due) if due and item.kind == "issue" else None,
            "state_event": None if is_open is None else "reopen" if is_open else "close",
        }
        if given := {name: value for name, value in fields.items() if value is not None}:
            self.api.call("PUT", f"{self._by_id}/{path_of(item)}", json=given, repeatable=True)

    def ensure_labels(self, names: Collection[str]) -> None:
        for name in names:
            if not self.api.find(f"{self._root}/labels/{segment(name)}", replies.Named):
                self.api.change("POST", f"{self._by_id}/labels", expect=(409,), name=name, color=f"#{LABEL_COLOUR}")

    def notes(self, item: Item) -> Iterator[Note]:
        rows = self.api.each(f"{self._root}/{path_of(item)}/notes", replies.Note, **_OLDEST_FIRST)
        return (Note(replies.account(row.author), row.body or "") for row in rows if not row.system)

    def add_note(self, item: Item, body: Quiet) -> None:
        self.api.create(f"{self._by_id}/{path_of(item)}/notes", replies.Note, body=body)

    def checks(self, commit: str) -> Mapping[str, CheckState]:
        rows = self.api.each(f"{self._root}/repository/commits/{commit}/statuses", replies.Status, per_page=PAGE)
        exact = sorted((row for row in rows if row.sha == commit), key=lambda row: row.id)
        return {row.name: _CHECKS.get(row.status, "failed") for row in exact}

    def _tip(self, branch: str) -> str:
        return self.api.get(f"{self._root}/repository/branches/{segment(branch)}", replies.Ref).commit.id

    def _send_merge(self, request: Request, base: str, message: Quiet) -> Blocked | None:
        project = self.api.get(self._root, replies.Project)
        path = f"/projects/{project.id}/{path_of(request.item)}"
        if problem := merge_problem(project):
            return Blocked(problem, passing=False)
        if blocked := blocker(self.api.get(path, replies.MergeRequest).detailed_merge_status):
            return blocked
        if self._tip(request.target) != base:
            return MOVED
        order = {"sha": request.head, "squash": False, "merge_commit_message": message}
        reply = self.api.call("PUT", f"{path}/merge", json=order, expect=(401, 405, 406, 409, 422))
        if reply.status == 401:  # here it does not mean a bad token
            reason = f"Locum's account may not merge into {request.target}. Allow it under Protected branches."
            return Blocked(reason, passing=True)
        if reply.status >= 300:
            return Undecided(f"GitLab did not merge: {self.api.complaint(reply)}. Look at {request.url}", passing=True)
        return None

    def _tagged(self, tag: str) -> str | None:
        found = self.api.find(f"{self._root}/repository/tags/{segment(tag)}", replies.Ref)
        return found.commit.id if found else None

    def _release(self, tag: str, commit: str, title: Quiet, notes: Quiet, assets: Mapping[str, bytes]) -> str:
        path = f"{self._by_id}/releases"
        release = self.api.find(f"{path}/{segment(tag)}", replies.Release) or self.api.create(
            path, replies.Release, tag_name=tag, ref=commit, name=title, description=notes
        )
        for name in sorted(assets.keys() - {link.name for link in release.assets.links}):
            version, file = (re.sub(r"[^\w.+-]", "-", part, flags=re.ASCII) for part in (tag, name))
            package = f"{self._by_id}/packages/generic/locum/{segment(version)}/{segment(file)}"
            self.api.call("PUT", package, content=assets[name], repeatable=True)
            self.api.create(f"{path}/{segment(tag)}/assets/links", replies.Named, name=name, url=self.api.url + package)
        return f"{self.forge.url.rstrip('/')}/{self.forge.project}/-/releases/{segment(tag)}"

    def record_deployment(self, commit: str, environment: str, *, succeeded: bool) -> None:
        project = self.api.get(self._root, replies.Project)
        path, status = f"/projects/{project.id}/deployments", "success" if succeeded else "failed"
        last = self.api.get(path, list[replies.Deployment], environment=environment, order_by="id", sort="desc")
        if last[:1] != [replies.Deployment(commit, status)]:
            fields = {"environment": environment, "sha": commit, "ref": project.default_branch, "status": status}
            self.api.create(path, replies.Deployment, tag=False, **fields)

    def standing(self, branch: str) -> Standing:
        return read_standing(self.api, self._root, branch)

    def _schedules(self) -> list[replies.Schedule]:
        rows = self.api.each(f"{self._root}/pipeline_schedules", replies.Schedule, per_page=PAGE)
        return [row for row in rows if row.description.casefold().startswith("locum")]

    def schedules(self) -> list[Schedule]:
        return [Schedule(row.description, row.active) for row in self._schedules()]

    def _switch(self, *, active: bool) -> None:
        for row in self._schedules():
            if row.active != active:
                # Only a schedule's owner may change it, and a maintainer may become its owner.
                path = f"{self._by_id}/pipeline_schedules/{row.id}"
                reply = self.api.call("PUT", path, json={"active": active}, repeatable=True, expect=(403,))
                if reply.status == 403 and not active:
                    self.api.change("POST", f"{path}/take_ownership", expect=(403,))
                    self.api.change("PUT", path, expect=(403,), active=active)

    def projects(self, group: str) -> Iterator[str]:
        query = {"include_subgroups": True, "with_shared": False, "archived": False, "per_page": PAGE}
        rows = self.api.each(f"/groups/{segment(group)}/projects", replies.Project, order_by="id", sort="asc", **query)
        return (row.http_url_to_repo for row in rows)
