"""Gitea, and Forgejo, which has the same API."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date, datetime
from itertools import groupby
from urllib.parse import quote

from locum.forges.hosts.common import LABEL_COLOUR, MOVED, WORKFLOW, Common, Undecided, not_confidential
from locum.forges.hosts.gitea import replies
from locum.forges.hosts.gitea.feed import PAGE, read_feed
from locum.forges.hosts.protocol import Blocked, CheckState, Issue, NewIssue, Note, Request, Schedule, Standing
from locum.forges.protocol import LEDGER
from locum.rules.errors import Outage
from locum.rules.forge import Account, Feed, Forge, Item
from locum.rules.quiet import Quiet
from locum.system.forge_api import Api, Missing, segment

_CHECKS: dict[str, CheckState] = {"success": "passed", "pending": "pending"}
_CANNOT_ENFORCE = (
    "Gitea has no confidential issues, so Locum files none.",
    "Anyone who can push can report any check as passed.",
    "An owner can edit anybody's note, and Gitea does not say who did.",
    "Pushes by people who hide their activity are not reported, and a deploy key's count as the owner's.",
    "Gitea does not tell a token its scopes, so a missing one shows only when it is needed.",
)
_MERGE_GAP = "A merge commit pins only its source, so the target can move at the last moment. Allow fast-forward only."


class Gitea(Common):
    has_confidential = False
    max_body = 60_000

    def __init__(self, forge: Forge, token: str | None) -> None:
        super().__init__(forge, Api(f"{forge.url.rstrip('/')}/api/v1", token))
        self._root = f"/repos/{forge.project}"

    def _whoami(self) -> Account:
        return self.api.get("/user", Account)

    def account(self, login: str) -> Account | None:
        found = self.api.find(f"/users/{segment(login)}", Account)
        # A login that was given up redirects to its last holder.
        return found if found and found.login.casefold() == login.casefold() else None

    def feed(self, cursor: str, since: datetime) -> Feed:
        return read_feed(self.api, self._root, cursor, since)

    def issue(self, number: int) -> Issue:
        return self.api.get(f"{self._root}/issues/{number}", replies.Issue).issue()

    def issues(
        self, *, author: Account | None = None, since: datetime | None = None, only_open: bool = False
    ) -> Iterator[Issue]:
        holders = self.api.get("/users/search", replies.Users, uid=author.id).data if author else []
        query = {"state": "open" if only_open else "all", "created_by": holders[0].login if holders else None}
        rows = self.api.each(f"{self._root}/issues", replies.Issue, type="issues", since=since, limit=PAGE, **query)
        # Gitea lists the newest first, whatever it is asked.
        for _, row in sorted({row.number: row for row in rows}.items()):
            if not author or (row.author and row.author.id == author.id):
                yield row.issue()

    def open_issue(self, issue: NewIssue) -> Issue:
        if issue.confidential:
            raise not_confidential("Gitea")
        fields = {"title": issue.title, "body": issue.body, "due_date": _noon(issue.due)}
        return self.api.create(f"{self._root}/issues", replies.Issue, labels=self._ids(issue.labels), **fields).issue()

    def ensure_labels(self, names: Collection[str]) -> None:
        self._ids(names)

    def _ids(self, labels: Collection[str]) -> list[int]:
        if not labels:
            return []
        path = f"{self._root}/labels"
        known = {label.name: label.id for label in self.api.each(path, replies.Label, limit=PAGE)}
        return [
            known.get(name) or self.api.create(path, replies.Label, name=name, color=LABEL_COLOUR).id for name in labels
        ]

    def request(self, number: int) -> Request:
        return self._request(self.api.get(f"{self._root}/pulls/{number}", replies.Pull))

    def _request(self, pull: replies.Pull) -> Request:
        if pull.state == "open" or pull.head.ref != pull.head.label:
            return pull.request(pull.head.sha)
        # Gitea gives the branch's tip of today, even for a request that ended long ago.
        path = f"{self._root}/git/refs/pull/{pull.number}/head"
        refs = self.api.find(path, list[replies.Ref])
        return pull.request(refs[0].object.sha if refs else pull.head.sha)

    def requests(self, *, branch: str | None = None, only_open: bool = False) -> Iterator[Request]:
        state = "open" if only_open else "all"
        pulls = self.api.each(f"{self._root}/pulls", replies.Pull, state=state, sort="oldest", limit=PAGE)
        # Within one second Gitea's order is arbitrary.
        for _, same_second in groupby(pulls, lambda pull: pull.created_at):
            for pull in sorted(same_second, key=lambda pull: pull.number):
                if branch in {None, pull.branch}:
                    yield self._request(pull)

    def open_request(self, branch: str, target: str, title: Quiet, body: Quiet) -> Request:
        path = f"{self._root}/pulls"
        return self._request(self.api.create(path, replies.Pull, head=branch, base=target, title=title, body=body))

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
        if add:
            self.api.change("POST", f"{path}/labels", labels=self._ids(add))
        for label in self.api.get(f"{path}/labels", list[replies.Label]) if remove else ():
            if label.name in remove:
                self.api.change("DELETE", f"{path}/labels/{label.id}")
        if (title, body, due) != (None, None, None):
            self.api.change("PATCH", path, title=title, body=body, due_date=_noon(due))
        if is_open is not None and self.issue(item.number).is_open != is_open:
            self.api.change("PATCH", path, state="open" if is_open else "closed")

    def _existing(self, item: Item) -> str:
        """Its path. Asked for the comments of a deleted item, Gitea fails as if it were down."""
        self.issue(item.number)
        return f"{self._root}/issues/{item.number}"

    def notes(self, item: Item) -> Iterator[Note]:
        for note in self.api.each(f"{self._existing(item)}/comments", replies.Written):
            yield Note(note.author, note.body)

    def add_note(self, item: Item, body: Quiet) -> None:
        self.api.create(f"{self._existing(item)}/comments", replies.Written, body=body)

    def checks(self, commit: str) -> Mapping[str, CheckState]:
        rows = self.api.each(f"{self._root}/commits/{commit}/statuses", replies.Status, sort="highestindex", limit=PAGE)
        return {row.context: _CHECKS.get(row.status, "failed") for row in sorted(rows, key=lambda row: row.id)}

    def _tip(self, branch: str) -> str:
        # The branch's own page is filled from a queue, and can be behind.
        refs = self.api.get(f"{self._root}/git/refs/heads/{quote(branch)}", list[replies.Ref])
        if found := [ref.object.sha for ref in refs if ref.ref == f"refs/heads/{branch}"]:
            return found[0]
        raise Missing(f"{self.forge.project} has no branch {branch}")

    def _send_merge(self, request: Request, base: str, message: Quiet) -> Blocked | None:
        path = f"{self._root}/pulls/{request.item.number}"
        project = self.api.get(self._root, replies.Repository)
        if problem := _merge_problem(project):
            return Blocked(problem, passing=False)
        exact = project.allow_fast_forward_only_merge and (
            not project.allow_merge_commits or self.api.get(path, replies.Pull).merge_base == base
        )
        if self._tip(request.target) != base:
            return MOVED
        title, _, rest = message.partition("\n")
        order = {
            "Do": "fast-forward-only" if exact else "merge",
            "head_commit_id": request.head,
            "MergeTitleField": title,
            "MergeMessageField": rest.strip(),
        }
        reply = self.api.call("POST", f"{path}/merge", json=order, expect=(405, 409))
        if reply.status < 300:
            return None
        said = self.api.complaint(reply)
        # Gitea says the same while it checks and when it has found a conflict.
        if reply.status == 409 or "try again later" in said.lower() or said == "status 405" or "merged" in said:
            return Undecided(f"Gitea cannot merge yet ({said}). If this lasts, look for a conflict.", passing=True)
        return Blocked(f"Gitea will not merge: {said}. Look at the protection of {request.target}.", passing=True)

    def _tagged(self, tag: str) -> str | None:
        found = self.api.find(f"{self._root}/tags/{segment(tag)}", replies.Tag)
        return found.commit.sha if found else None

    def _release(self, tag: str, commit: str, title: Quiet, notes: Quiet, assets: Mapping[str, bytes]) -> str:
        path = f"{self._root}/releases"
        release = self.api.find(f"{path}/tags/{segment(tag)}", replies.Release) or self.api.create(
            path, replies.Release, tag_name=tag, target_commitish=commit, name=title, body=notes
        )
        for name in sorted(assets.keys() - {asset.name for asset in release.assets or ()}):
            self.api.call("POST", f"{path}/{release.id}/assets", query={"name": name}, content=assets[name])
        return release.html_url

    def record_deployment(self, commit: str, environment: str, *, succeeded: bool) -> None:
        # Gitea has no deployments. A status shows beside the commit.
        name = f"deployment/{environment}"
        if self.checks(commit).get(name) != ("passed" if succeeded else "failed"):
            state = "success" if succeeded else "failure"
            self.api.change("POST", f"{self._root}/statuses/{commit}", context=name, state=state)

    def standing(self, branch: str) -> Standing:
        user, project = self.api.get("/user", replies.User), self.api.get(self._root, replies.Repository)
        default = self.api.get(f"{self._root}/branches/{quote(branch)}", replies.Branch)
        ledger = self.api.find(f"{self._root}/branches/{LEDGER}", replies.Branch)
        rights = project.permissions or replies.Rights()
        needs = {
            "write access to the repository": rights.push and not project.archived,
            f"the right to merge into {branch}": default.user_can_merge,
            "issues, which are switched off": project.has_issues,
            "pull requests, which are switched off": project.has_pull_requests,
        }
        force_pushes = None if default.protected else True
        if rule := default.effective_branch_protection_name:
            path = f"{self._root}/branch_protections/{segment(rule)}"
            protection = self.api.find(path, replies.Protection, absent=(403, 404))
            force_pushes = protection.enable_force_push if protection else None
        approvals = f"{branch} needs a person's approval for every merge." if default.required_approvals else None
        return Standing(
            account=Account(user.id, user.login),
            lacks=tuple(need for need, met in needs.items() if not met),
            is_admin=user.is_admin or rights.admin,
            expires=None,
            public=not (project.private or project.internal),
            protected=default.protected,
            force_pushes=force_pushes,
            ledger_protected=ledger.protected if ledger else None,
            required_checks=tuple(default.status_check_contexts or ()) if default.enable_status_check else (),
            merge_problem=_merge_problem(project) or approvals,
            cannot_enforce=_CANNOT_ENFORCE + (() if project.allow_fast_forward_only_merge else (_MERGE_GAP,)),
        )

    def schedules(self) -> list[Schedule]:
        if not self.api.get(self._root, replies.Repository).has_actions:
            return []
        if not (listed := self.api.find(f"{self._root}/actions/workflows", replies.Workflows)):
            hint = f"Switch {WORKFLOW} by hand, under Actions. Gitea 1.24 and later can do it."
            raise Outage(f"{self.api.host} has no API for workflows", hint)
        return [Schedule(row.id, row.state == "active") for row in listed.workflows or () if row.id == WORKFLOW]

    def _switch(self, *, active: bool) -> None:
        for schedule in self.schedules():
            if schedule.active != active:
                self.api.change("PUT", f"{self._root}/actions/workflows/{WORKFLOW}/{'enable' if active else 'disable'}")

    def projects(self, group: str) -> Iterator[str]:
        rows = self.api.each(f"/users/{segment(group)}/repos", replies.Repository, limit=PAGE)
        return (row.clone_url for row in rows if not row.archived)


def _noon(day: date | None) -> str | None:
    # Gitea takes the day in its own time zone.
    return f"{day}T12:00:00Z" if day else None


def _merge_problem(project: replies.Repository) -> str | None:
    if project.allow_fast_forward_only_merge or project.allow_merge_commits:
        return None
    return "The repository only squashes or rebases. Allow fast-forward only, or merge commits, in its settings."
