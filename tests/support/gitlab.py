"""A stand-in for GitLab, written from its documentation and source. No live GitLab has been compared with it."""

import re
from datetime import date, datetime
from types import SimpleNamespace

from locum.rules.forge import Item
from tests.support.hosts_front import Reply
from tests.support.hosts_stand_in import NOTHING, PATH, Refused, StandIn, route

ID = 7
_KINDS = {"issues": "issue", "merge_requests": "request"}
_TYPES = {"issue": "Issue", "request": "MergeRequest"}
_ACTIONS = {"open": "opened", "reopen": "opened", "close": "closed", "merge": "accepted", "approve": "approved"}
_STATUSES = {"passed": "success", "pending": "running", "failed": "failed", "skipped": "skipped"}
_ROLES = {"ada": 50, "bot": 40}


def _time(at):
    return at.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _names(labels):
    return labels.split(",") if isinstance(labels, str) else labels or []


class Project(StandIn):
    """`merge_status` overrides what GitLab says of every request. `quick_actions` lists those that texts have run."""

    kind = "gitlab"
    page_size = 20

    def __init__(self, folder, private):
        super().__init__(folder, private)
        self.merge_status, self.may_merge, self.expires = None, True, "2031-01-31"
        self.packages, self.quick_actions, self.ci_config_path = {}, [], None

    def local_path(self, call):
        return re.sub(rf"^/projects/({ID}|acme%2Fshop)(?=/|$)", "@", call.path.removeprefix("/api/v4"))

    def next_second(self):
        pass

    def add_schedule(self):
        for name in ("Locum rounds", "Nightly build"):
            self.timers.append({"id": self.next_id(), "description": name, "active": True, "owner": self._user("ada")})

    def deployments(self, commit):
        return [
            (row["environment"]["name"], row["status"] == "success") for row in self.deployed if row["sha"] == commit
        ]

    def _user(self, who):
        return {"id": self.accounts[who].id, "username": self.accounts[who].login, "state": "active"}

    def _signed_in(self, call):
        if not call.by:
            raise Refused(401, "401 Unauthorized")

    def _visible(self, call, ticket):
        return not ticket.confidential or call.by in {*_ROLES, ticket.by}

    def _ticket(self, call, kinds, number):
        ticket = self.found(self.tickets.get(Item(_KINDS.get(kinds), int(number))))
        return self.found(self._visible(call, ticket) and ticket)

    def _text(self, text):
        self.quick_actions += re.findall(r"^/\w+", (text or "").replace("\r", ""), re.MULTILINE)
        return text

    def _show(self, ticket, *, checked=False):
        kinds = "issues" if ticket.item.kind == "issue" else "merge_requests"
        shown = {
            "id": ticket.id,
            "iid": ticket.item.number,
            "project_id": ID,
            "title": ticket.title,
            "description": ticket.body or None,
            "author": self._user(ticket.by),
            "state": "opened" if ticket.state == "open" else ticket.state,
            "labels": sorted(ticket.labels),
            "created_at": _time(ticket.created),
            "updated_at": _time(ticket.updated),
            "web_url": f"{self.front.url}/{PATH}/-/{kinds}/{ticket.item.number}",
        }
        if kinds == "issues":
            kind = "incident" if ticket.incident else "issue"
            return shown | {"confidential": ticket.confidential, "issue_type": kind, "due_date": ticket.due}
        return shown | {
            "draft": ticket.title.startswith("Draft:"),
            "source_branch": ticket.branch,
            "target_branch": "main",
            "source_project_id": ID + bool(ticket.fork),
            "target_project_id": ID,
            "sha": ticket.head,
            "merge_commit_sha": None if ticket.landed == ticket.head else ticket.landed,
            "squash_commit_sha": None,
            "detailed_merge_status": self._status(ticket) if checked else "unchecked",
        }

    def _status(self, ticket):
        if ticket.state != "open":
            return "not_open"
        if not self.is_checked(ticket):
            return "checking"
        if self.styles[0] == "fast-forward" and not self.contains(ticket.head, "refs/heads/main"):
            return "need_rebase"
        if not self.merged_tree(ticket):
            return "conflict"
        return self.merge_status or ("mergeable" if self.checks_pass(ticket) else "ci_must_pass")

    def _note(self, act):
        return {
            "id": act.id,
            "body": act.text if act.kind == "note" else f"{act.kind}d",
            "author": self._user(act.by),
            "system": act.kind != "note",
            "created_at": _time(act.written),
            "updated_at": _time(act.edited),
            "noteable_type": _TYPES[act.ticket.item.kind],
            "noteable_iid": act.ticket.item.number,
        }

    def _event(self, act):
        event = {"id": act.id, "project_id": ID, "author": self._user(act.by), "created_at": _time(act.at)}
        if act.kind == "push":
            action = "removed" if act.commit == NOTHING else "created" if act.before == NOTHING else "pushed"
            name = {"removed": "deleted", "created": "pushed new", "pushed": "pushed to"}[action]
            to = None if action == "removed" else act.commit
            data = {"action": action, "ref_type": "branch", "ref": act.text, "commit_to": to}
            return event | {"action_name": name, "target_type": None, "target_iid": None, "push_data": data}
        if act.kind == "note":
            about = {"target_type": "Note", "target_iid": act.id, "note": self._note(act)}
            return event | {"action_name": "commented on", **about}
        about = {"target_type": _TYPES[act.ticket.item.kind], "target_iid": act.ticket.item.number}
        return event | {"action_name": _ACTIONS[act.kind], **about}

    @route("GET", "/user")
    def get_user(self, call):
        self._signed_in(call)
        return self._user(call.by)

    @route("GET", "/users")
    def get_users(self, call):
        return [self._user(who) for who, it in self.accounts.items() if it.login == call.query["username"].lower()]

    @route("GET", "/personal_access_tokens/self")
    def get_token(self, call):
        return {"id": 1, "scopes": ["api"], "expires_at": self.expires, "active": True}

    @route("GET", "@")
    def get_project(self, call):
        role = {"access_level": _ROLES[call.by]} if call.by in _ROLES else None
        return {
            "id": ID,
            "path_with_namespace": PATH,
            "http_url_to_repo": self.url,
            "default_branch": "main",
            "visibility": "private" if self.private else "public",
            "archived": False,
            "ci_config_path": self.ci_config_path,
            "merge_method": "ff" if self.styles[0] == "fast-forward" else "merge",
            "squash_option": "always" if self.styles[0] == "squash" else "default_off",
            "permissions": {"project_access": role, "group_access": None},
        }

    @route("GET", "/groups/acme/projects")
    def get_projects(self, call):
        return [self.get_project(call)]

    @route("GET", "@/events")
    def get_events(self, call):
        kinds = ["reopen"] if call.query.get("action") == "reopened" else ["push", "note", *_ACTIONS]
        after = date.fromisoformat(call.query.get("after", "2000-01-01"))
        acts = [act for act in reversed(self.acts_of(*kinds)) if act.at.date() > after]
        return self.page(
            call, acts, lambda it: self._event(it) if not it.ticket or self._visible(call, it.ticket) else None
        )

    @route("GET", "@/(issues|merge_requests)")
    def get_items(self, call, kinds):
        query = call.query
        rows = [
            ticket
            for ticket in self.tickets.values()
            if ticket.item.kind == _KINDS[kinds]
            and self._visible(call, ticket)
            and query.get("state", "all") in {"all", "opened" if ticket.state == "open" else ticket.state}
            and query.get("source_branch") in {None, ticket.branch}
            and query.get("author_id") in {None, str(self.accounts[ticket.by].id)}
            and ticket.updated >= datetime.fromisoformat(query.get("updated_after", "2000-01-01T00:00:00Z"))
        ]
        order = query.get("order_by", "created_at").removesuffix("_at")
        rows.sort(key=lambda it: (getattr(it, order), it.id), reverse=query.get("sort") != "asc")
        return self.page(call, rows, self._show)

    @route("GET", "@/(issues|merge_requests)/#")
    def get_item(self, call, kinds, number):
        return self._show(self._ticket(call, kinds, number), checked=True)

    @route("POST", "@/issues")
    def post_issue(self, call):
        given = call.json
        more = {"confidential": given.get("confidential", False), "incident": given.get("issue_type") == "incident"}
        words = (given["title"], self._text(given.get("description")), _names(given.get("labels")))
        return self._show(self.file("issue", call.by, *words, due=given.get("due_date"), **more))

    @route("POST", "@/merge_requests")
    def post_request(self, call):
        words = (call.json["title"], self._text(call.json.get("description")))
        return self._show(self.file("request", call.by, *words, branch=call.json["source_branch"]))

    @route("PUT", "@/(issues|merge_requests)/#")
    def put_item(self, call, kinds, number):
        ticket, given = self._ticket(call, kinds, number), call.json
        if not given:
            raise Refused(400, "at least one parameter must be provided")
        self.reword(ticket, given.get("title"), self._text(given.get("description")))
        ticket.due = given.get("due_date", ticket.due)
        self.relabel(ticket, call.by, _names(given.get("add_labels")), _names(given.get("remove_labels")))
        if "state_event" in given:
            self.set_state(ticket, call.by, {"close": "closed", "reopen": "open"}[given["state_event"]])
        return self._show(ticket)

    @route("PUT", "@/merge_requests/#/merge")
    def put_merge(self, call, number):
        ticket, given = self._ticket(call, "merge_requests", number), call.query | call.json
        if call.by not in _ROLES or not self.may_merge:
            raise Refused(401, "401 Unauthorized")
        if self._status(ticket) != "mergeable":
            raise Refused(405, "405 Method Not Allowed")
        if given.get("sha", ticket.head) != ticket.head:
            raise Refused(409, f"SHA does not match HEAD of source branch: {ticket.head}")
        self.land(ticket, call.by, self.styles[0], given.get("merge_commit_message", "Merge branch"))
        return self._show(ticket)

    @route("GET", "@/*/#/notes")
    def get_notes(self, call, kinds, number):
        self._signed_in(call)
        acts = self.acts_of("note", "close", "approve", ticket=self._ticket(call, kinds, number))
        return self.page(call, acts if call.query.get("sort") == "asc" else acts[::-1], self._note)

    @route("POST", "@/*/#/notes")
    def post_note(self, call, kinds, number):
        ticket = self._ticket(call, kinds, number)
        return self._note(self.act("note", call.by, ticket, text=self._text(call.json["body"])))

    @route("GET", "@/*/#/resource_label_events")
    def get_label_events(self, call, kinds, number):
        def show(act):
            what = {"label": {"name": act.text}, "action": "add" if act.kind == "label" else "remove"}
            return {"id": act.id, "user": self._user(act.by), "created_at": _time(act.at), **what}

        self._signed_in(call)
        return self.page(call, self.acts_of("label", "unlabel", ticket=self._ticket(call, kinds, number)), show)

    @route("GET", "@/labels/*")
    def get_label(self, call, name):
        return self.found(name in self.labels and {"name": name})

    @route("POST", "@/labels")
    def post_label(self, call):
        if call.json["name"] in self.labels:
            raise Refused(409, "Label already exists")
        self.labels.add(call.json["name"])
        return {"name": call.json["name"], "color": call.json["color"]}

    @route("GET", "@/repository/commits/*/statuses")
    def get_statuses(self, call, commit):
        rows = [it for it in self.checks if it.commit == commit]
        return self.page(
            call, rows, lambda it: {"id": it.id, "sha": commit, "name": it.name, "status": _STATUSES[it.state]}
        )

    @route("GET", "@/repository/(branches|tags)/*")
    def get_ref(self, call, kinds, name):
        commit = self.found(self.branch_tip(name) if kinds == "branches" else self.resolve(f"refs/tags/{name}"))
        return {"name": name, "commit": {"id": commit}, "protected": self.protected and name == "main"}

    @route("GET", "@/protected_branches/main")
    def get_protection(self, call):
        levels = [{"access_level": 40 if self.may_merge else 0, "user_id": None, "group_id": None}]
        return self.found(self.protected and {"name": "main", "allow_force_push": False, "merge_access_levels": levels})

    @route("GET", "@/releases/*")
    def get_release(self, call, tag):
        return {
            "tag_name": tag,
            "assets": {"links": [{"name": it} for it in self.found(self.published.get(tag)).assets]},
        }

    @route("POST", "@/releases")
    def post_release(self, call):
        if (tag := call.json["tag_name"]) in self.published:
            raise Refused(409, "Release already exists")
        self.tag(tag, call.json["ref"])
        self.published[tag] = SimpleNamespace(assets={}, draft=False, notes=call.json.get("description"))
        return self.get_release(call, tag)

    @route("PUT", "@/packages/generic/*/*/*")
    def put_package(self, call, *_):
        self.packages[self.front.url + call.path] = call.body
        return Reply(201, {"message": "201 Created"})

    @route("POST", "@/releases/*/assets/links")
    def post_link(self, call, tag):
        assets = self.found(self.published.get(tag)).assets
        if call.json["name"] in assets:
            raise Refused(400, "Name has already been taken")
        assets[call.json["name"]] = self.packages.get(call.json["url"])
        return {"id": self.next_id(), **call.json}

    @route("GET", "@/deployments")
    def get_deployments(self, call):
        rows = [row for row in self.deployed if call.query.get("environment") in {None, row["environment"]["name"]}]
        return self.page(call, rows[::-1] if call.query.get("sort") == "desc" else rows)

    @route("POST", "@/deployments")
    def post_deployment(self, call):
        given = {name: call.json[name] for name in ("sha", "ref", "tag", "status")}
        self.deployed.append({"id": self.next_id(), "environment": {"name": call.json["environment"]}, **given})
        return self.deployed[-1]

    @route("GET", "@/pipeline_schedules")
    def get_schedules(self, call):
        return self.page(call, self.timers)

    def _schedule(self, number):
        return self.found(next((row for row in self.timers if row["id"] == int(number)), None))

    @route("POST", "@/pipeline_schedules/#/take_ownership")
    def post_ownership(self, call, number):
        self._schedule(number)["owner"] = self._user(call.by)
        return self._schedule(number)

    @route("PUT", "@/pipeline_schedules/#")
    def put_schedule(self, call, number):
        if self._schedule(number)["owner"]["id"] != self.accounts[call.by].id:
            raise Refused(403, "403 Forbidden")
        self._schedule(number)["active"] = call.json["active"]
        return self._schedule(number)
