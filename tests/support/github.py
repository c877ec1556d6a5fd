"""A stand-in for GitHub Enterprise Server, written from GitHub's documentation. No live one has been compared with it.

Its replies hold the fields that Locum reads. The contract suite checks them against GitHub's OpenAPI description.
"""

import re
from datetime import datetime
from types import SimpleNamespace

from tests.support.hosts_front import Reply
from tests.support.hosts_stand_in import NOTHING, PATH, Refused, StandIn, route

_EVENTS = {"label": "labeled", "unlabel": "unlabeled", "close": "closed", "reopen": "reopened", "merge": "merged"}
_CONCLUSIONS = {"passed": "success", "pending": None, "failed": "failure", "skipped": "skipped"}
_LONG_AGO = "2000-01-01T00:00:00Z"


def _time(at):
    return at and f"{at:%Y-%m-%dT%H:%M:%SZ}"


class Project(StandIn):
    """With `is_app`, the token is an app's. `statuses` holds commit statuses, as (commit, name, state)."""

    kind = "github"
    page_size = 30

    def __init__(self, folder, private):
        super().__init__(folder, private)
        self.is_app, self.expires, self.statuses = False, "2031-01-31", []

    def local_path(self, call):
        return re.sub(rf"^/repos/{PATH}(?=/|$)", "@", re.sub("^/api(/v3|/uploads)?", "", call.path))

    def approve(self, item, *, by="ada"):
        self.next_second()
        super().approve(item, by=by)

    def add_schedule(self):
        self.timers = {"locum.yml": "active", "nightly.yml": "active"}

    def deployments(self, commit):
        rows = [row for row in self.deployed if row.sha == commit]
        return [(row.environment, status["state"] == "success") for row in rows for status in row.statuses]

    def _user(self, who):
        return {"id": self.accounts[who].id, "login": self.accounts[who].login}

    def _ticket(self, number):
        return self.found(next((it for it in self.tickets.values() if it.item.number == int(number)), None))

    def _pull(self, number):
        return self.found(self._ticket(number).branch and self._ticket(number))

    def _common(self, ticket):
        return {
            "number": ticket.item.number,
            "title": ticket.title,
            "body": ticket.body or None,
            "user": self._user(ticket.by),
            "state": "open" if ticket.state == "open" else "closed",
            "labels": [{"name": name} for name in ticket.labels],
            "created_at": _time(ticket.created),
            "updated_at": _time(ticket.updated),
            "html_url": f"{self.front.url}/{PATH}/{'pull' if ticket.branch else 'issues'}/{ticket.item.number}",
        }

    def _as_issue(self, ticket):
        return self._common(ticket) | (
            {"pull_request": {"merged_at": _time(ticket.merged_at)}} if ticket.branch else {}
        )

    def _as_pull(self, ticket):
        return self._common(ticket) | {
            "draft": False,
            "head": {"ref": ticket.branch, "sha": ticket.head, "repo": {"id": 7 + bool(ticket.fork)}},
            "base": {"ref": "main", "sha": self.branch_tip("main"), "repo": {"id": 7}},
            "merged_at": _time(ticket.merged_at),
            "merge_commit_sha": ticket.landed or "7" * 40,
        }

    def _mergeable(self, ticket):
        if ticket.state != "open" or not self.is_checked(ticket):
            return "unknown"
        return "dirty" if not self.merged_tree(ticket) else "clean" if self.checks_pass(ticket) else "blocked"

    def _comment(self, act):
        times = {"created_at": _time(act.at), "updated_at": _time(act.edited)}
        url = f"{self._common(act.ticket)['html_url']}#issuecomment-{act.id}"
        return {"id": act.id, "user": self._user(act.by), "body": act.text, "html_url": url, **times}

    def _listed(self, call, wanted):
        state = call.query.get("state", "open")
        rows = [it for it in self.tickets.values() if state in {"all", self._common(it)["state"]} and wanted(it)]
        order = call.query.get("sort", "created")
        return sorted(
            rows, key=lambda it: (_time(getattr(it, order)), it.id), reverse=call.query.get("direction") != "asc"
        )

    @route("GET", "/user")
    def get_me(self, call):
        if self.is_app or not call.by:
            raise Refused(403 if call.by else 401, "Resource not accessible by integration")
        return self._user(call.by)

    @route("POST", "/graphql")
    def post_graphql(self, call):
        assert "viewer { id: databaseId login }" in call.json["query"]
        return Reply(200, {"data": {"viewer": self._user(call.by)}})

    @route("GET", "/users?/*")
    def get_user(self, call, name):
        users = (self._user(who) for who, it in self.accounts.items() if name.lower() in {it.login, str(it.id)})
        return self.found(next(users, None))

    @route("GET", "@")
    def get_repository(self, call):
        shown = {
            "id": 7,
            "owner": {"id": 1, "login": "acme"},
            "private": self.private,
            "archived": False,
            "has_issues": True,
            "clone_url": self.url,
            "permissions": {"admin": call.by == "ada", "push": call.by in {"ada", "bot"}, "pull": True},
            "allow_merge_commit": "merge" in self.styles,
        }
        return Reply(200, shown, {"GitHub-Authentication-Token-Expiration": f"{self.expires} 10:00:00 UTC"})

    @route("GET", "/orgs/acme")
    def get_organisation(self, call):
        return {"id": 1, "login": "acme"}

    @route("GET", "/orgs/acme/repos")
    def get_repositories(self, call):
        return [self.get_repository(call).body]

    @route("GET", "@/activity")
    def get_activity(self, call):
        def show(act):
            kind = (
                "branch_deletion" if act.commit == NOTHING else "branch_creation" if act.before == NOTHING else "push"
            )
            what = {"ref": f"refs/heads/{act.text}", "before": act.before, "after": act.commit, "activity_type": kind}
            return {"id": act.id, "timestamp": _time(act.at), "actor": self._user(act.by), **what}

        return self.page(call, self.acts_of("push")[::-1], show)

    @route("GET", "@/issues/events")
    def get_events(self, call):
        def show(row):
            act, number, name = row
            label = {"label": {"name": act.text, "color": "cccccc"}} if act.text else {}
            what = {"event": name, "commit_id": act.commit or None, "issue": self._as_issue(act.ticket), **label}
            return {"id": number, "actor": self._user(act.by), "created_at": _time(act.at), **what}

        rows = []
        for act in self.acts_of(*_EVENTS):
            rows.append((act, act.id * 2, _EVENTS[act.kind]))
            rows += [(act, act.id * 2 + 1, "closed")] * (act.kind == "merge")
        return self.page(call, rows[::-1], show)

    @route("GET", "@/issues/comments")
    def get_all_comments(self, call):
        since = datetime.fromisoformat(call.query.get("since", _LONG_AGO))
        acts = [act for act in self.acts_of("note") if act.edited >= since]
        return self.page(call, acts[::-1] if call.query.get("direction") == "desc" else acts, self._comment)

    @route("GET", "@/issues")
    def get_issues(self, call):
        since, creator = datetime.fromisoformat(call.query.get("since", _LONG_AGO)), call.query.get("creator")
        rows = self._listed(call, lambda it: it.updated >= since and creator in {None, self.accounts[it.by].login})
        return self.page(call, rows, self._as_issue)

    @route("POST", "@/issues")
    def post_issue(self, call):
        given = call.json
        return self._as_issue(self.file("issue", call.by, given["title"], given.get("body"), given.get("labels", ())))

    @route("GET", "@/issues/#")
    def get_issue(self, call, number):
        return self._as_issue(self._ticket(number))

    @route("PATCH", "@/issues/#")
    def patch_issue(self, call, number):
        ticket = self._ticket(number)
        self.reword(ticket, call.json.get("title"), call.json.get("body"))
        if "state" in call.json:
            self.set_state(ticket, call.by, call.json["state"])
        return self._as_issue(ticket)

    @route("POST", "@/issues/#/labels")
    def post_labels(self, call, number):
        self.relabel(self._ticket(number), call.by, add=call.json["labels"])
        return Reply(200, self._common(self._ticket(number))["labels"])

    @route("DELETE", "@/issues/#/labels/*")
    def delete_label(self, call, number, name):
        self.found(name in self._ticket(number).labels)
        self.relabel(self._ticket(number), call.by, remove=[name])
        return self._common(self._ticket(number))["labels"]

    @route("GET", "@/labels/*")
    def get_label(self, call, name):
        return self.found(name in self.labels and {"name": name})

    @route("POST", "@/labels")
    def post_label(self, call):
        if call.json["name"] in self.labels:
            raise Refused(422, "Validation Failed")
        self.labels.add(call.json["name"])
        return call.json

    @route("GET", "@/issues/#/comments")
    def get_comments(self, call, number):
        return self.page(call, self.acts_of("note", ticket=self._ticket(number)), self._comment)

    @route("POST", "@/issues/#/comments")
    def post_comment(self, call, number):
        return self._comment(self.act("note", call.by, self._ticket(number), text=call.json["body"]))

    @route("GET", "@/pulls")
    def get_pulls(self, call):
        head = call.query.get("head")
        rows = self._listed(call, lambda it: it.branch and head in {None, f"{it.fork or 'acme'}:{it.branch}"})
        return self.page(call, rows, self._as_pull)

    @route("POST", "@/pulls")
    def post_pull(self, call):
        given = call.json
        return self._as_pull(self.file("request", call.by, given["title"], given.get("body"), branch=given["head"]))

    @route("GET", "@/pulls/#")
    def get_pull(self, call, number):
        return self._as_pull(self._pull(number)) | {"mergeable_state": self._mergeable(self._pull(number))}

    @route("GET", "@/pulls/#/reviews")
    def get_reviews(self, call, number):
        def show(act):
            what = {"state": "APPROVED", "body": "", "commit_id": act.commit}
            return {"id": act.id, "user": self._user(act.by), "submitted_at": _time(act.at), **what}

        return self.page(call, self.acts_of("approve", ticket=self._pull(number)), show)

    @route("PUT", "@/pulls/#/merge")
    def put_merge(self, call, number):
        ticket, given = self._pull(number), call.json
        if given.get("sha", ticket.head) != ticket.head:
            raise Refused(409, "Head branch was modified. Review and try the merge again.")
        if self._mergeable(ticket) != "clean":
            raise Refused(405, "Pull Request is not mergeable")
        if (style := given.get("merge_method", "merge")) not in self.styles:
            raise Refused(405, "Merge commits are not allowed on this repository.")
        landed = self.land(ticket, call.by, style, f"{given.get('commit_title')}\n\n{given.get('commit_message')}")
        return {"sha": landed, "merged": True, "message": "Pull Request successfully merged"}

    @route("GET", "@/git/ref/heads/**")
    def get_ref(self, call, branch):
        return {"ref": f"refs/heads/{branch}", "object": {"type": "commit", "sha": self.found(self.branch_tip(branch))}}

    @route("PATCH", "@/git/refs/heads/main")
    def patch_ref(self, call):
        if self.protected:
            raise Refused(422, "Changes must be made through a pull request.")
        if not call.json.get("force") and not self.contains(call.json["sha"], "refs/heads/main"):
            raise Refused(422, "Update is not a fast forward")
        self.move_main(call.json["sha"], call.by)
        return self.get_ref(call, "main")

    @route("GET", "@/branches/**")
    def get_branch(self, call, name):
        # Only an administrator is shown `main/protection`.
        self.found(self.branch_tip(name))
        protected = self.protected and name == "main"
        checks = {"contexts": list(self.required) if protected else [], "checks": []}
        return {
            "name": name,
            "protected": protected,
            "protection": {"enabled": protected, "required_status_checks": checks},
        }

    @route("GET", "@/rules/branches/**")
    def get_rules(self, call, name):
        return [{"type": "non_fast_forward"}] * self.protected

    @route("GET", "@/commits/refs%2Ftags%2F*")
    def get_tagged(self, call, tag):
        if not (commit := self.resolve(f"refs/tags/{tag}")):
            raise Refused(422, f"No commit found for SHA: refs/tags/{tag}")
        return {"sha": commit}

    @route("GET", "@/commits/*/check-runs")
    def get_check_runs(self, call, commit):
        def show(it):
            state = {"status": "queued" if it.state == "pending" else "completed", "conclusion": _CONCLUSIONS[it.state]}
            return {"id": it.id, "name": it.name, "head_sha": commit, **state}

        rows = [it for it in reversed(self.checks) if it.commit == commit]
        return self.page(call, rows, show, lambda page: {"total_count": len(rows), "check_runs": page})

    @route("GET", "@/commits/*/statuses")
    def get_statuses(self, call, commit):
        rows = [
            {"id": n, "context": row[1], "state": row[2]} for n, row in enumerate(self.statuses) if row[0] == commit
        ]
        return self.page(call, rows[::-1])

    def _release(self, it):
        assets = [{"id": number, "name": name, "state": "uploaded"} for number, name in enumerate(it.assets)]
        url = f"{self.front.url}/{PATH}/releases/tag/{'untagged-1' if it.draft else it.tag}"
        what = {"tag_name": it.tag, "target_commitish": it.commit, "draft": it.draft}
        return {"id": it.id, "html_url": url, "assets": assets, **what}

    def _release_numbered(self, number):
        return self.found(next((it for it in self.published.values() if it.id == int(number)), None))

    @route("GET", "@/releases")
    def get_releases(self, call):
        return self.page(call, list(self.published.values())[::-1], self._release)

    @route("GET", "@/releases/tags/*")
    def get_release(self, call, tag):
        self.found(tag in self.releases())
        return self._release(self.published[tag])

    @route("POST", "@/releases")
    def post_release(self, call):
        tag, commit = call.json["tag_name"], call.json["target_commitish"]
        assert call.json["draft"]
        assert tag not in self.published, "GitHub would make a second draft"
        facts = {"tag": tag, "commit": commit, "notes": call.json.get("body")}
        self.published[tag] = SimpleNamespace(id=self.next_id(), assets={}, draft=True, **facts)
        return self._release(self.published[tag])

    @route("PATCH", "@/releases/#")
    def patch_release(self, call, number):
        release = self._release_numbered(number)
        release.draft = call.json["draft"]
        self.tag(release.tag, release.commit)
        return self._release(release)

    @route("POST", "@/releases/#/assets")
    def post_asset(self, call, number):
        release = self._release_numbered(number)
        if not release.draft or call.query["name"] in release.assets or not call.path.startswith("/api/uploads/"):
            raise Refused(422, "The release is immutable, or has that file already")
        release.assets[call.query["name"]] = call.body
        return self._release(release)["assets"][-1]

    @route("GET", "@/deployments")
    def get_deployments(self, call):
        rows = [row for row in reversed(self.deployed) if call.query.get("environment") in {None, row.environment}]
        return self.page(call, rows, lambda row: {"id": row.id, "sha": row.sha})

    @route("POST", "@/deployments")
    def post_deployment(self, call):
        assert call.json["auto_merge"] is False, "GitHub would merge the default branch into it"
        row = SimpleNamespace(id=len(self.deployed), sha=call.json["ref"], environment=call.json["environment"])
        row.statuses = []
        self.deployed.append(row)
        return {"id": row.id, "sha": row.sha}

    @route("GET", "@/deployments/#/statuses")
    def get_deployment_statuses(self, call, number):
        return self.page(call, self.deployed[int(number)].statuses[::-1])

    @route("POST", "@/deployments/#/statuses")
    def post_deployment_status(self, call, number):
        self.deployed[int(number)].statuses.append(status := {"id": self.next_id(), "state": call.json["state"]})
        return status

    @route("GET", "@/actions/workflows/*")
    def get_workflow(self, call, name):
        self.found(name in self.timers)
        return {"path": f".github/workflows/{name}", "state": self.timers[name]}

    @route("PUT", "@/actions/workflows/*/(enable|disable)")
    def put_workflow(self, call, name, switch):
        if (switch, self.get_workflow(call, name)["state"]) == ("disable", "disabled_manually"):
            raise Refused(403, "Unable to disable a workflow that is not active.")
        self.timers[name] = "active" if switch == "enable" else "disabled_manually"
        return Reply(204)
