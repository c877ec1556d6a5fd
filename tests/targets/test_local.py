import hashlib
import http.client
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import psutil
import pytest

from locum.rules.errors import BadInput, Outage, Refusal
from locum.rules.mandate import Project, Release
from locum.system import folders, toolbox
from locum.targets.local import LocalTarget, daemons, keeper, revisions
from tests.support.repository import a_mandate
from tests.support.sandboxes import free_port, outside_server

pytestmark = pytest.mark.slow

# Answers with its version. /sh runs the body, so that a test can look around from inside.
APP = """
import os, signal, socketserver, subprocess, time

class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        while line := self.rfile.readline():
            path = line.split()[1]
            headers = dict(one.lower().split(b":", 1) for one in iter(self.rfile.readline, b"\\r\\n"))
            body = self.rfile.read(int(headers.get(b"content-length", 0)))
            answer = open("version", "rb").read()
            if b"upgrade" in headers:
                self.wfile.write(b"HTTP/1.1 101 OK\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n")
                return self.wfile.writelines(answer + line for line in self.rfile)
            if path == b"/sh":
                answer = subprocess.run(body, shell=True, stdout=subprocess.PIPE).stdout
            elif path == b"/slow":
                open("/tmp/slow", "w").close()
                time.sleep(float(body))
            elif path == b"/crash":
                os._exit(1)
            self.wfile.write(b"HTTP/1.1 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n%s" % (len(answer), answer))

def save(*_):
    time.sleep(0.1)
    print(open("version").read(), file=open(os.environ["DATA_DIR"] + "/saved", "a"), flush=True)
    os._exit(0)

signal.signal(signal.SIGTERM, save)
socketserver.ThreadingTCPServer.request_queue_size = 64
socketserver.ThreadingTCPServer((os.environ.get("BIND", "127.0.0.1"), int(os.environ["PORT"])), Handler).serve_forever()
"""


class Site:
    def __init__(self, repository, folder):
        self.repository = repository
        self.folder = folder
        self.settings = {"start": "python3 -S app.py; exit", "listen": f"127.0.0.1:{free_port()}"}
        self.project = Project()

    @property
    def shop(self):
        return self.repository.workshop(
            a_mandate(project=self.project, release=Release(target="local", **self.settings))
        )

    @property
    def target(self):
        """A new one each time, since a target remembers nothing."""
        return LocalTarget(self.shop, self.folder)

    def build(self, version, files=None):
        return self.target.build(self.repository.commit({"app.py": APP, "version": version} | (files or {})))

    def start(self, version, files=None):
        return self.target.start(self.build(version, files))

    def deploy(self, version, files=None):
        revision = self.start(version, files)
        self.target.promote(revision)
        return revision

    def ask(self, path="/", body=""):
        return post(self.target.address(), path, body)

    def keeper(self, revision):
        return revisions.Instance(self.folder, revision.name).keeper

    @property
    def traefik(self):
        return daemons.started_in(self.folder / "traefik")


@pytest.fixture
def site(repository, tmp_path):
    site = Site(repository, tmp_path / "a state folder")
    yield site
    site.target.stop()


def post(url, path="/", body="", connection=None):
    own = connection or http.client.HTTPConnection(url.removeprefix("http://"), timeout=30)
    try:
        own.request("POST", path, body)
        response = own.getresponse()
        text = response.read().decode()
        return text if response.status == 200 else f"status {response.status}"
    except (OSError, http.client.HTTPException) as error:
        own.close()
        return repr(error)
    finally:
        if not connection:
            own.close()


@contextmanager
def traffic(url):
    """Steady POSTs with no retry, on a kept connection and on new ones. Yields the answers so far."""
    answers, done = [], threading.Event()
    kept = http.client.HTTPConnection(url.removeprefix("http://"), timeout=30)

    def user(connection):
        while not done.wait(0.02):
            answers.append(post(url, body="order", connection=connection))

    with ThreadPoolExecutor(2) as users:
        users.map(user, (kept, None))
        try:
            yield answers
        finally:
            done.set()
    kept.close()


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_release_and_a_rollback_drop_no_request(site):
    old = site.deploy("1")
    with traffic(site.target.address()) as answers, ThreadPoolExecutor(1) as patient:
        rejected = site.start("2")
        assert (post(rejected.url), set(answers)) == ("2", {"1"})
        with site.target.split(rejected, 10) as renew:
            assert [site.ask() for _ in range(100) if renew()].count("2") in range(3, 21)
        assert {site.ask() for _ in range(20)} == {"1"}
        site.target.restore()
        assert site.target.serving() == old

        new = site.start("3")
        slow = patient.submit(site.ask, "/slow", "1.5")
        eventually(lambda: post(old.url, "/sh", "ls /tmp") == "slow\n")
        with site.target.split(new, 10):
            site.target.promote(new)
        site.target.restore()
        assert slow.result() == "1"
        assert {site.ask() for _ in range(20)} == {"3"}
        eventually(lambda: not site.keeper(old).alive and not site.keeper(rejected).alive)
    assert set(answers) <= {"1", "2", "3"}
    assert site.target.serving() == new
    assert site.ask("/sh", "cat data/saved") == "2\n1\n"


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_traffic_returns_by_itself_when_locum_does_not(site, fate):
    site.deploy("1")
    code = """
import pickle, sys, time
from locum.targets.local import LocalTarget
shop, folder, candidate = pickle.load(sys.stdin.buffer)
with LocalTarget(shop, folder).split(candidate, 100) as renew:
    print("split", flush=True)
    while renew():
        time.sleep(0.2)
    print("lapsed", renew())
"""
    given = pickle.dumps((site.shop, site.folder, site.start("2")))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with traffic(site.target.address()) as answers, subprocess.Popen([sys.executable, "-c", code], **pipes) as locum:
        try:
            locum.stdin.write(given)
            assert locum.stdout.readline() == b"split\n"
            eventually(lambda: site.ask() == "2")
            locum.send_signal(fate)
            time.sleep(10)
            assert {site.ask() for _ in range(10)} == {"1"}
            if fate == signal.SIGSTOP:
                locum.send_signal(signal.SIGCONT)
                assert locum.stdout.read() == b"lapsed False\n"
        finally:
            locum.kill()
    assert set(answers) == {"1", "2"}


def test_a_crashed_stable_service_is_started_again_but_a_candidate_is_not(site):
    stable = site.deploy("1")
    assert site.ask("/crash") == "status 502"
    eventually(lambda: site.ask() == "1")
    assert site.target.serving() == stable

    candidate = site.start("2")
    with site.target.split(candidate, 100):
        post(candidate.url, "/crash")
        eventually(lambda: site.ask() == "1", 5)
        with pytest.raises(Refusal, match="exited with 1"):
            site.target.promote(candidate)


def test_after_a_reboot_the_stable_revision_comes_back_as_it_was_released(site):
    site.settings["env"] = {"MODE": "released"}
    stable = site.deploy("1")
    candidate = site.start("2")
    for process in (site.traefik, site.keeper(stable), site.keeper(candidate)):
        assert process.ask_to_end(10, signal.SIGKILL)
    site.settings["env"] = {"MODE": "edited since"}
    site.target.restore()
    assert site.ask("/sh", "cat version; echo $MODE") == "1released\n"
    assert site.target.serving().name == stable.name
    assert not site.keeper(candidate).alive


def test_a_service_has_only_what_was_declared(site, monkeypatch):
    monkeypatch.setenv("API_KEY", "declared-" + "secret")
    monkeypatch.setenv("LOCUM_FORGE_TOKEN", "forge-token")
    monkeypatch.setenv("PIP_INDEX_URL", "https://pip.example/simple")
    key = folders.state().parent / "ledger.key"
    key.write_text("key")
    with outside_server() as listed, outside_server() as unlisted:
        site.project = Project(setup="echo built > ~/note", env={"ONLY_IN_TESTS": "1"}, hosts=(unlisted.endpoint,))
        site.settings |= {"env": {"BIND": "0.0.0.0"}, "secrets": ("API_KEY",), "hosts": (listed.endpoint,)}
        revision = site.deploy("1")
        site.ask("/sh", f"git ls-remote http://{listed.endpoint}/; git ls-remote http://{unlisted.endpoint}/")
    assert listed.asked
    assert not unlisted.asked

    env = dict(line.split("=", 1) for line in site.ask("/sh", "env; env >&2").splitlines())
    assert (env["API_KEY"], env["LOCUM_COMMIT"]) == ("declared-secret", revision.commit)
    assert not {"LOCUM_FORGE_TOKEN", "ONLY_IN_TESTS", "PIP_INDEX_URL"} & set(env)
    assert site.ask("/sh", f"cat ~/note '{key}'; ls '{site.folder}'; touch new && echo wrote") == "built\n"

    parent = psutil.Process(site.keeper(revision).pid)
    assert not any("declared-secret" in " ".join(one.cmdline()) for one in (parent, *parent.children(recursive=True)))
    eventually(lambda: "API_KEY=***" in site.target.output(revision))
    assert not any(b"declared-secret" in file.read_bytes() for file in site.folder.rglob("*") if file.is_file())


def test_data_outlasts_releases_and_staging_never_sees_it(site, monkeypatch):
    monkeypatch.setenv("API_KEY", "real")
    monkeypatch.setenv("SALT", "real")
    site.project = Project(env={"SALT": "for-tests"}, services=("echo up > /tmp/service",))
    site.settings |= {"secrets": ("API_KEY", "SALT"), "data": "var/db"}
    site.deploy("1", {"var/db/notes": "seed\n"})
    site.ask("/sh", "echo live >> $DATA_DIR/notes")

    artefact = site.build("2")
    with site.target.stage(artefact) as staged:
        look = "echo staged | tee -a var/db/notes ~/trace >&2; cat var/db/notes /tmp/service; echo $API_KEY $SALT"
        assert post(staged.url, "/sh", look) == "seed\nstaged\nup\nfor-tests\n"
        eventually(lambda: "staged" in site.target.output(staged))
    assert "Refused" in post(staged.url)

    site.target.promote(site.target.start(artefact))
    assert site.ask("/sh", "cat version var/db/notes ~/trace /tmp/service") == "2seed\nlive\n"


def test_staging_is_cut_off_from_a_database_that_its_own_service_replaces(tmp_path):
    release = Release(target="local", start="true", hosts=("127.0.0.1:5432", "api.example:8443"))
    (tmp_path / "revisions").mkdir()

    def hosts(name, owner):
        plan = revisions.Plan("commit", "build", Project(services=("postgresql",)), release, (), owner)
        return keeper._job(revisions.create(tmp_path, name, plan)).hosts

    assert hosts("staged", daemons.Process.of(os.getpid())) == ("api.example:8443",)
    assert hosts("live", None) == release.hosts


def test_an_upgraded_connection_lasts_through_a_release(site):
    site.deploy("1")
    host, port = site.settings["listen"].split(":")
    with socket.create_connection((host, port), 30) as connection, connection.makefile("rb") as replies:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
        status, *_ = iter(replies.readline, b"\r\n")
        assert b" 101 " in status
        site.deploy("2")
        site.target.restore()
        connection.sendall(b" still here\n")
        assert (replies.readline(), site.ask("/a%2Fb")) == (b"1 still here\n", "2")


def test_a_revision_that_does_not_start_is_refused_with_the_reason(site):
    with pytest.raises(Refusal, match="exited with 70"):
        site.target.start(site.build("1"), sabotaged=True)

    broken = site.build("2", {"app.py": "raise SystemExit('no such table')"})
    with pytest.raises(Refusal, match="exited with 1") as refusal, site.target.stage(broken):
        pass
    assert "no such table" in refusal.value.hint
    with pytest.raises(Refusal) as refusal:
        site.target.start(broken)
    assert "no such table" not in refusal.value.hint

    site.settings |= {"start": "sleep 600", "startup": "1s"}
    with pytest.raises(Refusal, match=r"not listening on \$PORT after 1s"):
        site.target.start(broken)
    assert not list((site.folder / "revisions").iterdir())


def test_a_missing_secret_or_a_busy_port_is_named(site):
    artefact = site.build("1")
    with outside_server() as server:
        site.settings["listen"] = server.endpoint
        with pytest.raises(Outage, match=f"cannot listen on {server.endpoint}: Address already in use"):
            site.target.start(artefact)
    site.settings |= {"listen": f"127.0.0.1:{free_port()}", "secrets": ("NOT_SET_ANYWHERE",)}
    with pytest.raises(BadInput, match="NOT_SET_ANYWHERE"):
        site.target.start(artefact)


def test_a_commit_is_built_once_and_old_builds_are_pruned(site, tmp_path):
    (tmp_path / "private").write_text("not part of it")
    site.project = Project(setup="echo setup > page")
    site.settings["build"] = f"echo $LOCUM_COMMIT >> page; date +%N > when; ln -s {tmp_path}/private link; mkfifo pipe"
    first = site.build("1")
    assert site.target.build(first.commit) == first
    assert sorted(first.files) == ["app.py", "page", "version", "when"]
    assert first.files["page"] == hashlib.sha256(f"setup\n{first.commit}\n".encode()).hexdigest()

    site.target.promote(site.target.start(first))
    later = [site.build(version) for version in "234"]
    site.target.restore()
    assert [Path(artefact.location).exists() for artefact in (first, *later)] == [True, False, True, True]


@pytest.mark.parametrize(("build", "clause"), [("exit 4", "release.build"), ("ln -s /tmp data", "release.data")])
def test_a_faulty_build_is_refused_and_leaves_nothing(site, build, clause):
    site.settings["build"] = build
    with pytest.raises(Refusal) as refusal:
        site.build("1")
    assert refusal.value.clause == clause
    assert not list((site.folder / "builds").iterdir())


def test_stop_ends_everything_of_its_own_and_keeps_the_data(site):
    revision = site.deploy("1")
    parent = psutil.Process(site.keeper(revision).pid)
    own = [psutil.Process(site.traefik.pid), parent, *parent.children(recursive=True)]
    site.target.stop()
    for process in own:
        with suppress(psutil.NoSuchProcess):
            assert process.status() == psutil.STATUS_ZOMBIE
    site.target.restore()
    assert site.target.serving() is None
    assert "Refused" in site.ask()
    assert (site.folder / "data/saved").read_text() == "1\n"


def test_stop_spares_a_process_that_only_has_the_same_id(site):
    with subprocess.Popen(["sleep", "600"]) as stranger:
        (site.folder / "traefik").mkdir(parents=True)
        earlier = daemons.Process(stranger.pid, daemons.Process.of(os.getppid()).birth)
        (site.folder / "traefik/process.json").write_bytes(msgspec.json.encode(earlier))
        site.target.stop()
        assert stranger.poll() is None
        stranger.kill()


def test_a_secret_is_kept_out_of_the_log_however_it_is_cut(tmp_path):
    log = keeper.Log(tmp_path / "log", ["first line\nsecond line", ""])
    for byte in b"a first line\nsecond line b\n":
        log.write(bytes([byte]))
    assert (tmp_path / "log").read_text() == "a ***\n*** b\n"


def test_a_uv_project_with_tools_keeps_serving_when_the_caches_are_deleted(site, tmp_path, monkeypatch):
    programs = [str(toolbox.program(name).parent) for name in ("bwrap", "traefik")]
    monkeypatch.setenv("PATH", os.pathsep.join((os.environ["PATH"], *programs)))
    tools = toolbox.install(["bubblewrap=0.11.1"])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shutil.copytree(tools, folders.cache("tools") / tools.name, symlinks=True)
    site.project = Project(setup="uv sync --offline", tools=("bubblewrap=0.11.1",))
    site.settings["start"] = "uv run --no-sync python app.py"
    site.deploy("1", {"pyproject.toml": '[project]\nname = "site"\nversion = "1"\n'})
    shutil.rmtree(tmp_path / "cache")
    assert site.ask("/sh", "bwrap --version; echo $VIRTUAL_ENV") == "bubblewrap 0.11.1\n/locum/checkout/.venv\n"
