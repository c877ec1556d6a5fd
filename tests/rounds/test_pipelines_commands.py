"""The printed commands, pasted into a shell: glab and gh against a recorder, and curl against a real Gitea."""

import base64
import json
import os
import socketserver
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler

import httpx
import pytest

from locum.rounds import pipelines
from locum.rounds.pipelines.source import Source
from locum.rules.forge import Forge
from locum.rules.mandate import Agent, Agents, Release
from locum.system import clock, signing, toolbox
from tests.support.hosts import hosted_project
from tests.support.pipelines import SOURCE
from tests.support.repository import a_mandate

pytestmark = pytest.mark.slow

GIVEN = {"AUTHOR_KEY": "author-secret", "INDEX_TOKEN": 'index"$ecret\\'}


def paste(folder, forge, env, program=None):
    """Gives the mandate's keys and the shell's result."""
    today, keys = clock.now().date(), signing.make_keys()
    mandate = a_mandate(
        keys=keys,
        until=today + timedelta(days=100),
        agents=Agents(author=Agent(command="write", key="AUTHOR_KEY")),
        release=Release(target="publish", version="bump", secrets=("INDEX_TOKEN",)),
    )
    commands = pipelines.write(folder, forge.kind, mandate, forge, Source(SOURCE), today).commands
    path = f"{toolbox.install([program]) / 'bin'}:{os.environ['PATH']}" if program else os.environ["PATH"]
    env = {"PATH": path, "HOME": str(folder), "PYENV_ROOT": os.environ.get("PYENV_ROOT", "")} | env
    done = subprocess.run(
        ["bash"], input=commands, env=env, cwd=folder, capture_output=True, text=True, timeout=300, check=False
    )
    private = [signing.key_path(role, getattr(keys, role)).read_text().split()[3] for role in ("ledger", "witness")]
    assert [secret for secret in (*private, *GIVEN.values()) if secret in commands + done.stdout + done.stderr] == []
    return keys, done


@contextmanager
def recorder(server_class, address, answer):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            if self.command != "GET":
                server.writes.append((self.path, body, self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            listing = self.command == "GET" and "access_tokens" in self.path
            self.wfile.write(json.dumps([] if listing else answer).encode())

        do_POST = do_PUT = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    with server_class(address, Handler) as server:
        server.writes = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_glab_gives_each_secret_its_scope_and_the_schedule_to_locums_account(tmp_path, monkeypatch):
    (tmp_path / ".gitlab-ci.yml").write_text("job:\n  script: make\n")
    answer = {"id": 1, "default_branch": "trunk", "token": "glpat-locum"}
    with recorder(socketserver.TCPServer, ("127.0.0.1", 0), answer) as server:
        forge = Forge(kind="gitlab", url=f"http://127.0.0.1:{server.server_address[1]}", project="acme/web/shop")
        quiet = {"GLAB_CHECK_UPDATE": "false", "GLAB_SEND_TELEMETRY": "false", "API_PROTOCOL": "http"}
        keys, done = paste(tmp_path, forge, GIVEN | quiet | {"GITLAB_TOKEN": "glpat-ada"}, "glab")
    assert (done.returncode, "glpat" in done.stdout + done.stderr) == (0, False), done.stderr
    assert all(path.startswith("/api/v4/projects/acme%2Fweb%2Fshop") for path, _, _ in server.writes)
    token, *variables, entry, schedule = (body for _, body, _ in server.writes)
    assert (token["access_level"], token["scopes"]) == (40, ["api", "write_repository"])
    assert token["expires_at"] == str(clock.now().date() + timedelta(days=130))
    assert {one["key"]: one["environment_scope"] for one in variables} == {
        "LOCUM_FORGE_TOKEN": "locum/ledger/*",
        "LOCUM_LEDGER_KEY": "locum/ledger/*",
        "LOCUM_WITNESS_KEY": "locum/witness",
        "AUTHOR_KEY": "locum/test",
        "INDEX_TOKEN": "locum/ledger/release",
    }
    assert all(one["protected"] and one["masked_and_hidden"] and one["raw"] for one in variables)
    assert entry == {"ci_config_path": ".gitlab/locum/entry.yml"}
    assert (schedule["description"], schedule["ref"]) == ("Locum rounds", "trunk")
    assert "glpat-locum" in str(server.writes[-1][2])

    values = {one["key"]: one["value"] for one in variables}
    assert values.items() >= (GIVEN | {"LOCUM_FORGE_TOKEN": "glpat-locum"}).items()
    monkeypatch.setenv("LOCUM_HOME", str(tmp_path / "runner"))
    monkeypatch.setenv("LOCUM_WITNESS_KEY", values["LOCUM_WITNESS_KEY"])
    assert signing.Signer.load("witness", keys.witness).public == keys.witness


def test_gh_limits_each_environment_before_it_holds_a_secret(tmp_path):
    key = base64.b64encode(bytes(range(32))).decode()
    answer = {"default_branch": "trunk", "private": True, "has_pages": False, "key_id": "1", "key": key}
    forge = Forge(kind="github", url="https://github.example", project="acme/shop")
    with (
        tempfile.TemporaryDirectory() as short,
        recorder(socketserver.UnixStreamServer, f"{short}/s", answer) as server,
    ):
        (tmp_path / "config.yml").write_text(f"version: 1\nhttp_unix_socket: {short}/s\n")
        env = {"GH_CONFIG_DIR": str(tmp_path), "GH_ENTERPRISE_TOKEN": "ada", "DO_NOT_TRACK": "1", **GIVEN}
        _, unset = paste(tmp_path, forge, env, "gh")
        assert ("read -rs LOCUM_FORGE_TOKEN" in unset.stderr, server.writes) == (True, [])
        _, done = paste(tmp_path, forge, env | {"LOCUM_FORGE_TOKEN": "token"}, "gh")
    assert done.returncode == 0, done.stderr
    paths = [path.removeprefix("/api/v3/repos/acme/shop/environments/locum-") for path, _, _ in server.writes]
    assert paths[1:8:2] == [f"{one}/deployment-branch-policies" for one in ("test", "witness", "land", "release")]
    assert server.writes[0][1]["deployment_branch_policy"]["custom_branch_policies"] is True
    assert server.writes[1][1] == {"name": "trunk", "type": "branch"}
    assert sorted(path.replace("/secrets/", " ") for path in paths[8:]) == [
        *("land LOCUM_FORGE_TOKEN", "land LOCUM_LEDGER_KEY"),
        *("release INDEX_TOKEN", "release LOCUM_FORGE_TOKEN", "release LOCUM_LEDGER_KEY"),
        *("test AUTHOR_KEY", "witness LOCUM_WITNESS_KEY"),
    ]


def test_curl_stores_the_secrets_in_gitea(tmp_path):
    with hosted_project("gitea", tmp_path) as project:
        owner = project.tokens["root"]
        _, done = paste(tmp_path, project.forge, GIVEN | {"GITEA_TOKEN": owner, "LOCUM_FORGE_TOKEN": project.token})
        assert done.returncode == 0, done.stderr
        address = f"{project.forge.url}/api/v1/repos/{project.forge.project}/actions/secrets"
        stored = httpx.get(address, headers={"Authorization": f"token {owner}"}, trust_env=False, timeout=120).json()
    assert {one["name"] for one in stored} == {*GIVEN, "LOCUM_FORGE_TOKEN", "LOCUM_LEDGER_KEY", "LOCUM_WITNESS_KEY"}
