import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from locum.rules.errors import BadInput, Outage, Refusal
from locum.rules.mandate import Project
from locum.system import folders, toolbox
from locum.system.checkout import HOME, OBJECTS, OUT, TREE
from locum.system.sandbox import Sandbox, caches, running, self_test, selftest, walls
from tests.support.sandboxes import a_checkout, python

PLAIN = Sandbox(Project())


@pytest.fixture
def checkout(repository, tmp_path):
    return a_checkout(repository, tmp_path / "a folder, with: marks", {"README": "hello\n", "api/app.py": ""})


def executable(path, text="#!/bin/sh\necho mine\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def sleepers(mark):
    return [one for one in psutil.process_iter(["cmdline"]) if one.info["cmdline"] == ["sleep", mark]]


def test_a_command_gets_its_folder_variables_and_input(checkout):
    sandbox = Sandbox(Project(path="api", env={"A": "project", "B": "project"}))
    done = sandbox.run(checkout, "pwd; echo $A $B; cat; echo oh >&2; exit 3", env={"B": "$(call)"}, stdin=b"in")
    assert (done.status, done.stdout, done.stderr) == (3, f"{TREE}/api\nproject $(call)\nin", "oh\n")
    assert sandbox.run(checkout, ["git", "log", "--format=%H"], cwd=".").stdout.strip() == checkout.commit


def test_a_missing_program_or_folder_is_the_commands_failure(checkout):
    assert PLAIN.run(checkout, ["no-such-program"]).status == 127
    assert "nowhere" in PLAIN.run(checkout, "true", cwd="nowhere").stderr


def test_a_sandbox_that_cannot_be_built_is_an_outage(checkout, tmp_path):
    with pytest.raises(Outage, match="could not be built"):
        PLAIN.run(checkout, "true", mounts={"/locum/gone": tmp_path / "gone"})


def test_a_variable_cannot_add_arguments(checkout):
    with pytest.raises(BadInput, match="NUL"):
        PLAIN.run(checkout, "true", env={"A": "a\0--share-net"})


def test_home_and_output_last_but_tmp_does_not(checkout):
    assert PLAIN.run(checkout, f"echo 1 > ~/kept; echo 2 > {OUT}/report; echo 3 > /tmp/lost; echo 4 > new").ok
    assert PLAIN.run(checkout, f"cat {HOME}/kept new /tmp/lost").stdout == "1\n4\n"
    assert checkout.read_output("report") == b"2\n"


@pytest.mark.parametrize("network", [False, True])
def test_no_key_or_token_can_be_read(checkout, monkeypatch, network):
    monkeypatch.setenv("LOCUM_FORGE_TOKEN", "token-in-env")
    key = folders.state().parent / "ledger.key"
    key.write_text("key-on-disk")
    done = PLAIN.run(checkout, f"env; cat '{key}' /proc/*/environ /proc/*/cmdline; ls /etc", network=network)
    assert "PATH=" in done.stdout
    assert "token-in-env" not in done.stdout
    assert "key-on-disk" not in done.stdout
    assert "shadow" not in done.stdout.split()


def test_nothing_outside_the_checkout_can_be_written(checkout, tmp_path):
    shown = tmp_path / "shown"
    shown.mkdir()
    (checkout.tree / "way-out").symlink_to(shown)
    places = ["/", "/usr", "/etc", "/dev", "/locum", "/locum/bin", OBJECTS, "/locum/shown", "way-out", "..", TREE]
    command = 'for place; do test -w "$place" && echo "$place"; done; touch way-out/new /locum/shown/new'
    done = PLAIN.run(checkout, ["sh", "-c", command, "sh", *places], mounts={"/locum/shown": shown})
    assert done.stdout.split() == [TREE]
    assert not list(shown.iterdir())
    assert not PLAIN.run(checkout, "touch new", read_only=True).ok


def test_it_has_no_privileges_and_cannot_make_any(checkout):
    done = PLAIN.run(checkout, "id -u; grep -E 'CapEff|NoNewPrivs' /proc/self/status; unshare --user true")
    assert done.stdout.split() == ["1000", "CapEff:", "0" * 16, "NoNewPrivs:", "1"]
    assert not done.ok


def test_key_rings_and_hypervisor_sockets_are_switched_off(checkout):
    code = """
import ctypes, errno, os, socket
libc = ctypes.CDLL(None, use_errno=True)
libc.syscall({"x86_64": 250, "aarch64": 219}[os.uname().machine], -1)
print(errno.errorcode[ctypes.get_errno()])
libc.socket(socket.AF_VSOCK, socket.SOCK_STREAM, 0)
print(errno.errorcode[ctypes.get_errno()], libc.socket(socket.AF_INET, socket.SOCK_STREAM, 0) > 0)
"""
    assert python(checkout, code).stdout.split() == ["ENOSYS", "ENOSYS", "True"]


def test_hidden_paths_stay_hidden_under_a_mounted_folder(checkout, tmp_path, monkeypatch):
    shown = tmp_path / "shown"
    for name in ("public", "keys/ledger", "clone/config", "token"):
        executable(shown / name, f"{name}\n")
    monkeypatch.setenv("LOCUM_HOME", str(shown / "keys"))
    sandbox = Sandbox(Project(), hide=[shown / "clone", shown / "token"])
    assert sandbox.run(checkout, "grep -rh . /locum/shown", mounts={"/locum/shown": shown}).stdout == "public\n"


def test_nothing_is_mounted_through_a_link(checkout, tmp_path):
    (checkout.tree / "data").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(Refusal, match="is a link"):
        PLAIN.run(checkout, "true", mounts={f"{TREE}/data/inner": tmp_path})


def test_toolchains_are_shown_without_the_home_around_them(checkout, tmp_path, monkeypatch):
    toolbox.program("bwrap")
    home = tmp_path / "a home"
    for prefix, program, mark in [
        (".rbenv/versions/3.3.0", "ruby", "lib/ruby"),
        (".nvm/versions/node/v22", "node", "include/node"),
        (".rustup/toolchains/stable-x", "rustc", "lib/rustlib"),
        (".local", "go", "pkg/tool"),
    ]:
        executable(home / prefix / "bin" / program, f"#!/bin/sh\necho {program}\n")
        (home / prefix / mark).mkdir(parents=True)
    executable(home / ".rbenv/shims/ruby")
    executable(home / ".cargo/bin/rustup")
    (home / ".rbenv/version").write_text("3.3\n")
    (home / ".rustup/settings.toml").write_text('default_toolchain = "stable"\n')
    for secret in (".cargo/credentials.toml", ".local/share/token", ".ssh/id", ".nvm/versions/node/v22/etc/npmrc"):
        executable(home / secret, "hunter2\n")
    entries = [home / entry for entry in (".rbenv/shims", ".nvm/versions/node/v22/bin", ".cargo/bin", ".local/bin")]
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, entries), os.environ["PATH"]]))
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("RUSTUP_HOME", raising=False)

    done = PLAIN.run(checkout, f"ruby; node; rustc; grep -rh hunter2 '{home}'; ls -A '{home}'")
    assert done.stdout.split() == ["ruby", "node", "rustc", ".nvm", ".rbenv", ".rustup"]


def test_uv_is_there_but_locums_own_environment_is_not(checkout):
    done = PLAIN.run(checkout, "uv --version; echo $PATH")
    version, path = done.stdout.splitlines()
    assert version.startswith("uv ")
    assert sys.prefix == sys.base_prefix or f"{sys.prefix}/bin" not in path.split(":")
    assert "shims" not in path


@pytest.mark.slow
def test_the_projects_tools_come_first_and_are_read_only(checkout):
    tools = ("bubblewrap=0.11.1",)
    done = Sandbox(Project(tools=tools)).run(checkout, "command -v bwrap && test ! -w $(command -v bwrap)")
    assert done.ok
    assert Path(done.stdout.strip()) == toolbox.install(tools) / "bin/bwrap"


@pytest.mark.parametrize("overlays", [True, False])
def test_code_cannot_poison_the_cache(repository, checkout, tmp_path, monkeypatch, overlays):
    if overlays and not caches.overlays_work():
        pytest.skip("overlays do not work on this file system")
    monkeypatch.setattr(caches, "overlays_work", lambda: overlays)
    sandbox = Sandbox(Project(), cache=tmp_path / "shared, cache")
    assert sandbox.run(checkout, "mkdir $UV_CACHE_DIR; echo good > $UV_CACHE_DIR/wheel", fills_cache=True).ok
    poison = "cat $UV_CACHE_DIR/wheel; mkdir -p $UV_CACHE_DIR; echo bad > $UV_CACHE_DIR/wheel"
    seen = "good\n" if overlays else ""
    assert sandbox.run(checkout, poison).stdout == seen

    assert sandbox.run(checkout, "cat $UV_CACHE_DIR/wheel").stdout == "bad\n"
    assert sandbox.run(a_checkout(repository, tmp_path / "next"), "cat $UV_CACHE_DIR/wheel").stdout == seen
    assert (sandbox.cache / "uv/wheel").read_text() == "good\n"


def test_time_is_limited_and_no_process_is_left(checkout):
    mark = f"600.{os.getpid()}"
    done = PLAIN.run(checkout, f"echo begun; setsid sleep {mark} & exec >&- 2>&-; sleep {mark}", seconds=0.5)
    assert (done.stopped_by, done.stdout, done.ok) == ("time", "begun\n", False)
    assert PLAIN.run(checkout, f"setsid sleep {mark} & sleep 0.1").ok
    assert not sleepers(mark)


def test_memory_is_limited_over_the_whole_tree(checkout):
    hog = "python3 -Sc 'import time; held = b\"x\" * (40 << 20); time.sleep({})'"
    sandbox = Sandbox(Project(memory_mb=100))
    assert sandbox.run(checkout, hog.format(0.5)).ok
    assert sandbox.run(checkout, f"for _ in 1 2 3; do ({hog.format(60)} &); done; sleep 60").stopped_by == "memory"
    assert "No space" in Sandbox(Project(memory_mb=20)).run(checkout, "head -c 30M /dev/zero > /tmp/big").stderr


def test_output_is_whole_up_to_its_limit(checkout):
    assert len(PLAIN.run(checkout, "head -c 5M /dev/zero").stdout) == 5 << 20
    done = PLAIN.run(checkout, "yes")
    assert (done.stopped_by, len(done.stdout)) == ("output", running.MAX_OUTPUT)


def test_runs_may_overlap(checkout, tmp_path):
    sandbox = Sandbox(Project(), cache=tmp_path / "cache")
    with ThreadPoolExecutor(4) as threads:
        runs = threads.map(lambda number: sandbox.run(checkout, f"echo {number}", network=number % 2), range(8))
    assert [done.stdout for done in runs] == [f"{number}\n" for number in range(8)]


@pytest.mark.slow
def test_the_sandbox_dies_with_locum():
    mark = f"601.{os.getpid()}"
    code = (
        "from locum.system.sandbox import running, walls\n"
        f"with running.start(walls.Walls((), 16), ['sleep', '{mark}']) as sandbox: sandbox.process.wait()"
    )
    deadline = time.monotonic() + 60
    with subprocess.Popen([sys.executable, "-c", code]) as locum:
        while not (found := sleepers(mark)) and time.monotonic() < deadline:
            time.sleep(0.05)
        locum.kill()
    assert found
    assert not psutil.wait_procs(found, 10)[1]


def test_the_self_test_passes():
    checks = self_test()
    assert [check.name for check in checks if check.passed] == ["starts", "files", "tcp", "udp", "unix"]


def test_the_self_test_notices_a_shared_network(monkeypatch):
    monkeypatch.setattr(walls, "_ISOLATION", (*walls._ISOLATION, "--share-net"))
    assert [check.name for check in self_test() if not check.passed] == ["tcp", "udp", "unix"]


def test_the_self_test_notices_a_visible_secret(monkeypatch):
    monkeypatch.setattr(walls.Walls, "masks", lambda _: ())
    assert [check.name for check in self_test() if not check.passed] == ["files"]


def test_without_a_sandbox_nothing_is_run(checkout, tmp_path, monkeypatch):
    script = "#!/bin/sh\necho bubblewrap 0.11.0\necho 'setting up uid map: Permission denied' >&2\nexit 1\n"
    monkeypatch.setenv("PATH", f"{executable(tmp_path / 'bin/bwrap', script).parent}:{os.environ['PATH']}")
    selftest.require.cache_clear()
    with pytest.raises(Outage, match=r"no working sandbox.*uid map") as outage:
        PLAIN.run(checkout, "touch ran")
    assert "apparmor" in outage.value.hint
    assert not (checkout.tree / "ran").exists()


@pytest.mark.parametrize("network", [False, True])
def test_servers_on_this_machine_cannot_be_reached(checkout, tmp_path_factory, network):
    path = str(tmp_path_factory.mktemp("s") / "s")
    name = f"locum-test-{os.getpid()}"
    code = """
import socket, sys
tcp, udp, path, name = sys.argv[1:]
print(socket.socket().connect_ex(("127.0.0.1", int(tcp))))
print(socket.socket(socket.AF_UNIX).connect_ex(path))
print(socket.socket(socket.AF_UNIX).connect_ex("\\0" + name))
socket.socket(type=socket.SOCK_DGRAM).sendto(b"!", ("127.0.0.1", int(udp)))
own = socket.create_server(("127.0.0.1", 0))
print(socket.socket().connect_ex(("localhost", own.getsockname()[1])))
"""
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(path, family=socket.AF_UNIX),
        socket.create_server(f"\0{name}", family=socket.AF_UNIX),
    ):
        udp.bind(("127.0.0.1", 0))
        done = python(checkout, code, tcp.getsockname()[1], udp.getsockname()[1], path, name, network=network)
        assert [error == "0" for error in done.stdout.split()] == [False, False, False, True]
        with pytest.raises(BlockingIOError):
            udp.recv(1, socket.MSG_DONTWAIT)
