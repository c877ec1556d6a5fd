"""A real Gitea, started once for each test process. Its three users are shared; each project has its own owner."""

import atexit
import itertools
import os
import pwd
import re
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import httpx

from locum.rules.forge import Account, Item
from locum.system import toolbox
from tests.support.hosts import LOGINS, Hosted, Shown
from tests.support.hosts_front import Reply

# With immediate queues, whatever an act sets off has happened by the time that it returns. The check of a pull
# request cannot be one: it waits for the lock that the merge holds.
_SETTINGS = """\
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[queue]
TYPE = immediate
[queue.pr_patch_checker]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[mirror]
ENABLED = false
[git.config]
core.fsync = none
[log]
LEVEL = error
"""
_PASSWORD = "only-for-tests-1"
_WORKFLOW = (
    "on:\n  schedule:\n    - cron: '0 0 1 1 *'\njobs:\n  a:\n    runs-on: none\n    steps:\n      - run: 'true'\n"
)
_STATES = {"passed": "success", "pending": "pending", "failed": "failure", "skipped": "skipped"}
_numbers = itertools.count(1)


class Server:
    def __init__(self):
        # Gitea refuses to be root, and another user cannot reach root's cache or pytest's folders.
        user = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        folder = Path(tempfile.mkdtemp(prefix="locum-gitea-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        self.repositories = folder / "data/gitea-repositories"
        os.chown(folder, user.pw_uid, -1)
        program = shutil.copy(toolbox.install(["gitea=1.25.5"]) / "bin/gitea", folder)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        (folder / "app.ini").write_text(_SETTINGS.format(user=user.pw_name, folder=folder, port=port))
        os.chown(folder / "app.ini", user.pw_uid, -1)
        command = [program, "--config", folder / "app.ini"]
        how = {
            "cwd": folder,
            "env": {"HOME": str(folder), "USER": user.pw_name, "GOGC": "400", "PATH": os.environ["PATH"]},
        }
        if os.getuid() == 0:
            how |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        with (folder / "log.txt").open("w") as log:
            process = subprocess.Popen([*command, "web"], stdout=log, stderr=log, **how)
        atexit.register(lambda: (process.kill(), process.wait()))
        self.client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
        deadline = time.monotonic() + 300
        while not self._is_up():
            assert process.poll() is None, (folder / "log.txt").read_text()
            assert time.monotonic() < deadline, "Gitea did not start"
            time.sleep(0.1)
        create = "admin user create --admin --username root --email root@example.org --access-token --password"
        made = subprocess.run([*command, *create.split(), _PASSWORD], capture_output=True, text=True, check=True, **how)
        self.tokens = {"root": re.search(r"\b[0-9a-f]{40}\b", made.stdout)[0]}
        self.accounts = {who: self._add_user(who, login) for who, login in LOGINS.items()}

    def _is_up(self):
        try:
            return self.client.get("/api/v1/version").is_success
        except httpx.TransportError:
            return False

    def _add_user(self, who, login):
        fields = {"username": login, "email": f"{who}@gitea.example", "password": _PASSWORD}
        user = self.call("root", "POST", "/admin/users", must_change_password=False, **fields)
        scopes = {"name": "tests", "scopes": ["all"]}
        reply = self.client.post(f"/api/v1/users/{login}/tokens", json=scopes, auth=(login, _PASSWORD))
        self.tokens[who] = reply.json()["sha1"]
        return Account(user["id"], login)

    def call(self, by, method, path, **fields):
        headers = {"Authorization": f"token {self.tokens[by]}"}
        reply = self.client.request(method, f"/api/v1{path}", json=fields or None, headers=headers)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def each(self, by, path):
        pages = (self.call(by, "GET", f"{path}&limit=50&page={number}") for number in itertools.count(1))
        return [row for page in itertools.takewhile(bool, pages) for row in page]


server = cache(Server)


class Project(Hosted):
    kind = "gitea"

    def __init__(self, folder, private):
        self.server = server()
        self.tokens, self.accounts = self.server.tokens, dict(self.server.accounts)
        self._owner = f"acme{next(_numbers)}"
        super().__init__(folder, f"{self._owner}/shop")
        self._forks, self._renames = set(), []
        self.server.call("root", "POST", "/orgs", username=self._owner)
        self.server.call("root", "POST", f"/orgs/{self._owner}/repos", name="shop", private=private)
        # Each hook starts Gitea afresh, and this one only keeps people from pushing to refs/pull/.
        (self.server.repositories / f"{self.forge.project}.git/hooks/update").unlink()
        self.call("root", "PUT", "/collaborators/ada", permission="admin")
        self.call("root", "PUT", f"/collaborators/{LOGINS['bot']}", permission="write")

    def stop(self):
        for old, new in reversed(self._renames):
            self.server.call("root", "POST", f"/admin/users/{new}/rename", new_username=old)
        super().stop()

    def answer(self, call):
        own = {"host", "connection", "transfer-encoding", "content-length", "date", "server", "accept-encoding"}
        headers = {name: value for name, value in call.headers.items() if name not in own}
        reply = self.server.client.request(call.method, call.target, headers=headers, content=call.body)
        self.server.client.cookies.clear()
        if reply.status_code == 405 and "try again later" in reply.text:
            # Where Locum does not wait, it would use up its tries at once.
            self._await_check(call.path.split("/")[-2], 5)
        passed = {name: value for name, value in reply.headers.items() if name not in own}
        return Reply(reply.status_code, reply.content, passed)

    def call(self, by, method, path, **fields):
        return self.server.call(by, method, f"/repos/{self.forge.project}{path}", **fields)

    def _act(self, by, method, path, **fields):
        self.next_second()
        return self.call(by, method, path, **fields)

    def fork(self, by):
        if by not in self._forks:
            self._forks.add(by)
            self.call(by, "POST", "/forks", name=self._owner)
        return f"{self.front.url}/{self.accounts[by].login}/{self._owner}.git"

    def _label(self, name):
        known = {row["name"]: row for row in self.call("ada", "GET", "/labels?limit=50")}
        return (known.get(name) or self.call("ada", "POST", "/labels", name=name, color="#cccccc"))["id"]

    def open_issue(self, title, body="", *, by="mallory", labels=(), confidential=False):
        assert not confidential, "Gitea has no confidential issues"
        ids = [self._label(name) for name in labels]
        # Gitea's API drops the labels of somebody who may not write.
        with self._writing(by, needed=bool(labels)):
            return Item("issue", self.call(by, "POST", "/issues", title=title, body=body, labels=ids)["number"])

    @contextmanager
    def _writing(self, by, *, needed=True):
        path = f"/collaborators/{self.accounts[by].login}"
        if lend := needed and by == "mallory":
            self.call("root", "PUT", path, permission="write")
        yield
        if lend:
            self.call("root", "DELETE", path)

    def open_request(self, branch, title="A change", body="", *, by="ada", fork=False):
        head = f"{self.accounts[by].login}:{branch}" if fork else branch
        return Item(
            "request", self.call(by, "POST", "/pulls", head=head, base="main", title=title, body=body)["number"]
        )

    def comment(self, item, body, *, by="ada"):
        return self.call(by, "POST", f"/issues/{item.number}/comments", body=body)["id"]

    def edit_comment(self, note, body, *, by="ada"):
        time.sleep(1.01 - time.time() % 1)
        self.call(by, "PATCH", f"/issues/comments/{note}", body=body)

    def label(self, item, name, *, by="ada"):
        with self._writing(by):
            self._act(by, "POST", f"/issues/{item.number}/labels", labels=[self._label(name)])

    def unlabel(self, item, name, *, by="ada"):
        with self._writing(by):
            self._act(by, "DELETE", f"/issues/{item.number}/labels/{self._label(name)}")

    def approve(self, item, *, by="ada"):
        self._act(by, "POST", f"/pulls/{item.number}/reviews", event="APPROVED")

    def close(self, item, *, by="ada"):
        self._act(by, "PATCH", f"/issues/{item.number}", state="closed")

    def reopen(self, item, *, by="ada"):
        self._act(by, "PATCH", f"/issues/{item.number}", state="open")

    def _await_check(self, number, seconds):
        deadline = time.monotonic() + seconds
        while not self.call("ada", "GET", f"/pulls/{number}")["mergeable"] and time.monotonic() < deadline:
            time.sleep(0.1)

    def merge(self, item, *, by="ada"):
        self._await_check(item.number, 120)
        self.call(by, "POST", f"/pulls/{item.number}/merge", Do="merge")
        return self.call(by, "GET", f"/pulls/{item.number}")["merge_commit_sha"]

    def set_check(self, commit, name, state):
        self.call("ada", "POST", f"/statuses/{commit}", context=name, state=_STATES[state])

    def rename(self, who, login):
        old = self.accounts[who]
        self.server.call("root", "POST", f"/admin/users/{old.login}/rename", new_username=login)
        self._renames.append((old.login, login))
        self.accounts[who] = Account(old.id, login)

    def protect(self, *, checks=()):
        pushers = {"enable_push": True, "enable_push_whitelist": True, "push_whitelist_usernames": ["ada"]}
        required = {"enable_status_check": bool(checks), "status_check_contexts": list(checks)}
        self.call("ada", "POST", "/branch_protections", rule_name="main", **pushers, **required)

    def allow_merges(self, *styles):
        names = {"merge": "merge_commits", "fast-forward": "fast_forward_only_merge", "squash": "squash_merge"}
        allowed = {f"allow_{name}": style in styles for style, name in names.items()}
        self.call("ada", "PATCH", "", has_pull_requests=True, **allowed)

    def add_schedule(self):
        self.push({".gitea/workflows/locum.yml": _WORKFLOW, ".gitea/workflows/nightly.yml": _WORKFLOW})

    def items(self, kind=None):
        rows = self.server.each("ada", f"/repos/{self.forge.project}/issues?state=all")
        shown = [
            Shown(
                Item("request" if row["pull_request"] else "issue", row["number"]),
                row["title"],
                row["body"],
                "merged" if row["pull_request"] and row["pull_request"]["merged"] else row["state"],
                row["user"]["login"],
                {label["name"] for label in row["labels"]},
            )
            for row in sorted(rows, key=lambda row: row["number"])
        ]
        return [row for row in shown if kind in {None, row.item.kind}]

    def notes(self, item):
        return [
            (row["user"]["login"], row["body"]) for row in self.call("ada", "GET", f"/issues/{item.number}/comments")
        ]

    def releases(self):
        headers = {"Authorization": f"token {self.tokens['ada']}"}
        return {
            row["tag_name"]: {
                asset["name"]: self.server.client.get(asset["browser_download_url"], headers=headers).content
                for asset in row["assets"]
            }
            for row in self.call("ada", "GET", "/releases")
        }

    def deployments(self, commit):
        rows = sorted(self.call("ada", "GET", f"/commits/{commit}/statuses"), key=lambda row: row["id"])
        named = [(row["context"].partition("deployment/")[2], row["status"] == "success") for row in rows]
        return [row for row in named if row[0]]

    def notifications(self, who):
        """The titles of what this person was told about in this project."""
        return [row["subject"]["title"] for row in self.call(who, "GET", "/notifications?all=true")]

    def backlinks(self, item):
        """The kinds of reference that other issues, notes and commits have left on it."""
        rows = self.call("ada", "GET", f"/issues/{item.number}/timeline") or []
        return [row["type"] for row in rows if row["type"].endswith("_ref")]
