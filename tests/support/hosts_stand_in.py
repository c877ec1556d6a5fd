"""What the stand-ins for GitLab and GitHub share: a real git repository behind smart HTTP, and a record of all acts."""

import itertools
import os
import re
import subprocess
import threading
from base64 import b64decode
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from urllib.parse import unquote, urlencode

from locum.rules.forge import Account, Item
from tests.support.hosts import LOGINS, Hosted, Shown
from tests.support.hosts_front import Reply
from tests.support.repository import Repository

PATH = "acme/shop"
NOTHING = "0" * 40
_GUARD = '#!/bin/sh\n[ "$1" != refs/heads/main ] || [ "$REMOTE_USER" = ada ] || { echo "main is protected"; exit 1; }\n'


class Refused(Exception):
    def __init__(self, status, message):
        self.reply = Reply(status, {"message": message})


@dataclass
class Ticket:
    """An issue or a merge request. `unchecked` is how often it must be read before it is known to be mergeable."""

    id: int
    item: Item
    title: str
    body: str
    by: str
    created: datetime
    updated: datetime
    state: str = "open"
    labels: list = field(default_factory=list)
    confidential: bool = False
    incident: bool = False
    due: str | None = None
    branch: str = ""
    fork: str | None = None
    head: str = ""
    landed: str | None = None
    merged_at: datetime | None = None
    unchecked: int = 0


def route(method, pattern):
    """`*` stands for one step of the path, `**` for several, `#` for a number."""

    def mark(handler):
        handler.route = (method, pattern.replace("**", "(.+)").replace("*", "([^/]+)").replace("#", r"(\d+)"))
        return handler

    return mark


class StandIn(Hosted):
    """`acts` lists all that happened, oldest first. One that a test marks `hidden` is left out of the forge's lists."""

    page_size: int

    def __init__(self, folder, private):
        super().__init__(folder, PATH)
        self.private = private
        self.tokens = {who: f"{self.kind}-token-of-{who}" for who in LOGINS}
        self.accounts = {who: Account(100 + number, login) for number, (who, login) in enumerate(LOGINS.items())}
        self.tickets, self.acts, self.checks, self.deployed = {}, [], [], []
        self.labels, self.published, self.timers = set(), {}, []
        self.protected, self.required, self.styles = False, (), ("merge",)
        self.backdate = timedelta()
        self._ids, self._lock, self._tips = itertools.count(1000), threading.RLock(), {}
        self._root = folder / "served"
        self.bare = self._new_repository(PATH)
        handlers = (getattr(type(self), name) for name in dir(type(self)))
        self.routes = [(*handler.route, handler) for handler in handlers if hasattr(handler, "route")]

    def _new_repository(self, path):
        bare = Repository(self._root / f"{path}.git")
        if not bare.path.exists():
            (bare.path / "hooks").mkdir(parents=True)
            bare.git("init", "--quiet", "--bare", "--template=", "--initial-branch=main")
        return bare

    def now(self):
        return datetime.now(UTC) - self.backdate

    def next_id(self):
        return next(self._ids)

    # HTTP

    def answer(self, call):
        with self._lock:
            try:
                call.by = self._caller(call)
                return self._api(call) if call.path.startswith("/api/") else self._git(call)
            except Refused as refused:
                refused.reply.headers["WWW-Authenticate"] = 'Basic realm="git"'
                return refused.reply

    def _caller(self, call):
        scheme, _, secret = call.headers.get("authorization", "").partition(" ")
        token = b64decode(secret).decode().partition(":")[2] if scheme == "Basic" else secret
        token = call.headers.get("private-token", token)
        who = next((who for who, known in self.tokens.items() if known == token), None)
        if token and not who:
            raise Refused(401, "Bad credentials")
        return who

    def _api(self, call):
        if not call.by and call.method != "GET":
            raise Refused(401, "Requires authentication")
        path = self.local_path(call) if not self.private or call.by in {"ada", "bot"} else ""
        for method, pattern, handler in self.routes:
            if method == call.method and (found := re.fullmatch(pattern, path)):
                answer = handler(self, call, *map(unquote, found.groups()))
                return answer if isinstance(answer, Reply) else Reply(201 if method == "POST" else 200, answer)
        raise Refused(404, "Not Found")

    def local_path(self, call):
        """The path after the API's prefix, with `@` for this project."""
        raise NotImplementedError

    def page(self, call, rows, show=lambda row: row, wrap=lambda page: page):
        """Rows that `show` gives None for are dropped after paging."""
        size, number = min(int(call.query.get("per_page", self.page_size)), 100), int(call.query.get("page", 1))
        shown = [each for row in rows[(number - 1) * size : number * size] if (each := show(row)) is not None]
        following = f"{self.front.url}{call.path}?{urlencode(call.query | {'page': number + 1})}"
        return Reply(200, wrap(shown), {"Link": f'<{following}>; rel="next"'} if len(rows) > number * size else {})

    @staticmethod
    def found(value):
        if not value:
            raise Refused(404, "Not Found")
        return value

    # Git

    def _git(self, call):
        path = call.path[1:].partition(".git/")[0]
        writers = {"ada", "bot"} if path == PATH else {path.partition("/")[0]}
        pushing = "git-receive-pack" in call.target
        if (pushing or self.private) and call.by not in writers:
            raise Refused(403 if call.by else 401, "Access denied")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_PROJECT_ROOT": str(self._root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": call.headers.get("git-protocol", ""),
            "REMOTE_USER": call.by or "",
            "REQUEST_METHOD": call.method,
            "PATH_INFO": call.path,
            "QUERY_STRING": urlencode(call.query),
            "CONTENT_TYPE": call.headers.get("content-type", ""),
            "CONTENT_LENGTH": str(len(call.body)),
            "HTTP_CONTENT_ENCODING": call.headers.get("content-encoding", ""),
        }
        command = ["git", "-c", "receive.autogc=false", "-c", "core.fsync=none", "http-backend"]
        output = subprocess.run(command, input=call.body, env=env, capture_output=True, check=False).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        if pushing and call.method == "POST":
            self._notice_pushes(call.by)
        return Reply(int(headers.pop("Status", "200")[:3]), body, headers)

    def _notice_pushes(self, by):
        rows = self.bare.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
        old, self._tips = self._tips, dict(row.split() for row in rows.splitlines())
        for ticket in self.tickets.values():
            if ticket.branch and ticket.state == "open":
                if old.get("main") != self._tips["main"] and self.contains(self._tips["main"], ticket.head):
                    self._merged(ticket, by, ticket.head)
                else:
                    self._follow(ticket, by)
        for branch in sorted(old | self._tips):
            if (before := old.get(branch, NOTHING)) != (after := self._tips.get(branch, NOTHING)):
                self.act("push", by, None, text=branch, before=before, commit=after)

    def _follow(self, ticket, by):
        ref = self.head_ref(ticket.item)
        if ticket.fork:
            self.bare.git("fetch", "--quiet", self._root / f"{ticket.fork}/shop.git", f"+{ticket.branch}:{ref}")
        if not (head := self.resolve(ref) if ticket.fork else self._tips.get(ticket.branch)):
            self.set_state(ticket, by, "closed")
        elif head != ticket.head:
            self.bare.git("update-ref", ref, head)
            ticket.head, ticket.unchecked, ticket.updated = head, 2, self.now()

    def resolve(self, ref):
        return self.bare.git("for-each-ref", "--format=%(objectname)", ref) or None

    def branch_tip(self, branch):
        return self._tips.get(branch)

    def contains(self, tip, commit):
        return not self.bare.git("rev-list", "-1", commit, f"^{tip}")

    def merged_tree(self, ticket):
        """None on a conflict."""
        command = ["git", "merge-tree", "--write-tree", "refs/heads/main", ticket.head]
        done = subprocess.run(command, cwd=self.bare.path, capture_output=True, text=True, check=False)
        return None if done.returncode else done.stdout.strip()

    def land(self, ticket, by, style, message):
        who = {"NAME": self.accounts[by].login, "EMAIL": f"{self.accounts[by].id}@noreply.example"}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
        parents = ["-p", "refs/heads/main", *(["-p", ticket.head] if style == "merge" else [])]
        landed = ticket.head
        if style != "fast-forward":
            landed = self.bare.git("commit-tree", self.merged_tree(ticket), *parents, stdin=f"{message}\n", env=env)
        self._merged(ticket, by, landed)
        self.move_main(landed, by)
        return landed

    def move_main(self, commit, by):
        self.bare.git("update-ref", "refs/heads/main", commit)
        self._notice_pushes(by)

    def _merged(self, ticket, by, landed):
        ticket.state, ticket.landed = "merged", landed
        ticket.merged_at = self.act("merge", by, ticket, commit=landed).at

    def checks_pass(self, ticket):
        newest = {check.name: check.state for check in self.checks if check.commit == ticket.head}
        return all(newest.get(name) == "passed" for name in self.required)

    def is_checked(self, ticket):
        ticket.unchecked = max(0, ticket.unchecked - 1)
        return not ticket.unchecked

    # Acts

    def act(self, kind, by, ticket, **more):
        now = self.now()
        facts = {"text": "", "commit": "", "hidden": False, "written": now, "edited": now} | more
        self.acts.append(act := SimpleNamespace(id=self.next_id(), kind=kind, by=by, ticket=ticket, at=now, **facts))
        if ticket:
            ticket.updated = now
        return act

    def acts_of(self, *kinds, ticket=None):
        return [act for act in self.acts if act.kind in kinds and not act.hidden and ticket in (None, act.ticket)]

    def file(self, kind, by, title, body, labels=(), **more):
        if more.get("branch") and not more.get("fork"):
            twins = [it for it in self.tickets.values() if (it.branch, it.fork) == (more["branch"], None)]
            if more["branch"] not in self._tips or any(it.state == "open" for it in twins):
                raise Refused(409 if self.kind == "gitlab" else 422, "No such branch, or its request exists already")
        # GitHub numbers issues and requests together.
        item = Item(kind, 1 + sum(self.kind == "github" or known.kind == kind for known in self.tickets))
        ticket = self.tickets[item] = Ticket(
            self.next_id(), item, title, body or "", by, self.now(), self.now(), **more
        )
        if ticket.branch:
            self._follow(ticket, by)
        self.relabel(ticket, by, add=labels)
        self.act("open", by, ticket)
        return ticket

    def relabel(self, ticket, by, add=(), remove=()):
        for name in add:
            if name and name not in ticket.labels:
                self.labels.add(name)
                ticket.labels.append(name)
                self.act("label", by, ticket, text=name)
        for name in remove:
            if name in ticket.labels:
                ticket.labels.remove(name)
                self.act("unlabel", by, ticket, text=name)

    def reword(self, ticket, title, body):
        words = (ticket.title if title is None else title, ticket.body if body is None else body)
        if words != (ticket.title, ticket.body):
            ticket.title, ticket.body, ticket.updated = *words, self.now()

    def set_state(self, ticket, by, state):
        if ticket.state not in {state, "merged"}:
            ticket.state = state
            self.act("close" if state == "closed" else "reopen", by, ticket)

    def tag(self, name, commit):
        if not self.resolve(f"refs/tags/{name}"):
            self.bare.git("update-ref", f"refs/tags/{name}", commit)

    # People

    def fork(self, by):
        self._new_repository(f"{by}/shop")
        return f"{self.front.url}/{by}/shop.git"

    def open_issue(self, title, body="", *, by="mallory", labels=(), confidential=False):
        assert self.kind == "gitlab" or not confidential, "GitHub has no confidential issues"
        return self.file("issue", by, title, body, labels, confidential=confidential).item

    def open_request(self, branch, title="A change", body="", *, by="ada", fork=False):
        return self.file("request", by, title, body, branch=branch, fork=by if fork else None).item

    def comment(self, item, body, *, by="ada"):
        return self.act("note", by, self.tickets[item], text=body).id

    def edit_comment(self, note, body, *, by="ada"):
        (act,) = (act for act in self.acts if act.id == note)
        act.text, act.edited = body, max(self.now(), act.at + timedelta(seconds=1))

    def label(self, item, name, *, by="ada"):
        self.relabel(self.tickets[item], by, add=[name])

    def unlabel(self, item, name, *, by="ada"):
        self.relabel(self.tickets[item], by, remove=[name])

    def approve(self, item, *, by="ada"):
        self.act("approve", by, self.tickets[item], commit=self.tickets[item].head)

    def close(self, item, *, by="ada"):
        self.set_state(self.tickets[item], by, "closed")

    def reopen(self, item, *, by="ada"):
        self.set_state(self.tickets[item], by, "open")

    def merge(self, item, *, by="ada"):
        return self.land(self.tickets[item], by, "merge", f"Merge branch '{self.tickets[item].branch}'")

    def set_check(self, commit, name, state):
        self.checks.append(SimpleNamespace(id=self.next_id(), commit=commit, name=name, state=state))

    def rename(self, who, login):
        self.accounts[who] = Account(self.accounts[who].id, login)

    def protect(self, *, checks=()):
        self.protected, self.required = True, tuple(checks)
        (self.bare.path / "hooks/update").write_text(_GUARD)
        (self.bare.path / "hooks/update").chmod(0o755)

    def allow_merges(self, *styles):
        self.styles = styles

    def items(self, kind=None):
        return [
            Shown(it.item, it.title, it.body, it.state, self.accounts[it.by].login, set(it.labels), it.confidential)
            for it in self.tickets.values()
            if kind in {None, it.item.kind}
        ]

    def notes(self, item):
        return [(self.accounts[act.by].login, act.text) for act in self.acts_of("note", ticket=self.tickets[item])]

    def releases(self):
        return {tag: dict(release.assets) for tag, release in self.published.items() if not release.draft}
