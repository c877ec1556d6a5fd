"""Each test runs in a container of its own, with a fresh root and no way to make a user namespace."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from locum.system import toolbox
from tests.support.sandboxes import outside_server

sandlock = pytest.importorskip("sandlock")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sandlock.landlock_abi_version() < 6, reason="sandlock needs Linux 6.12 with Landlock"),
]

PREAMBLE = """
import json, os, socket, sys
from pathlib import Path
import psutil
from locum.rules.errors import Outage
from locum.rules.mandate import Project
from locum.system.sandbox import Sandbox, self_test
from tests.support.repository import Repository
from tests.support.sandboxes import a_checkout, python

checkout = a_checkout(Repository.create("/tmp/project"), Path("/tmp/copy"))
def tell(value): print(json.dumps(value))
"""


def contained(code, *arguments, throwaway="true"):
    bwrap, top = toolbox.program("bwrap"), Path(__file__).parents[2]
    shown = {"/usr", "/etc", "/bin", "/lib", "/lib64", "/sbin", sys.prefix, sys.base_prefix, top, bwrap.parents[1]}
    env = {"LOCUM_THROWAWAY": throwaway, "LOCUM_HOME": "/keys", "XDG_CACHE_HOME": "/cache", "LOCUM_LEDGER_KEY": "hush"}
    done = subprocess.run(
        [
            *(bwrap, "--unshare-user", "--unshare-pid", "--disable-userns", "--die-with-parent"),
            *("--proc", "/proc", "--dev", "/dev", "--dir", "/tmp", "--chdir", top),
            *(word for path in sorted(map(str, shown)) for word in ("--ro-bind-try", path, path)),
            *(sys.executable, "-c", PREAMBLE + code, *map(str, arguments)),
        ],
        env=os.environ | env | {"PATH": f"{bwrap.parent}:/usr/bin:/bin"},
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


REFUSED = """
try:
    python(checkout, "open('ran', 'w')")
except Outage as outage:
    tell([outage.message, (checkout.tree / "ran").exists()])
"""


def test_it_is_never_used_on_a_machine_that_is_kept():
    [(message, ran)] = contained(REFUSED, throwaway="")
    assert ("no working sandbox" in message, "sandlock" in message, ran) == (True, False, False)


def test_a_folder_of_that_name_which_is_somebody_elses_is_left_alone():
    (message, ran), kept = contained(f"os.makedirs('/locum/mine')\n{REFUSED}\ntell(os.listdir('/locum'))")
    assert ("not Locum's" in message, ran, kept) == (True, False, ["mine"])


def test_it_passes_the_self_test_and_keeps_code_to_its_checkout():
    checks, ran, left, ended = contained("""
tell([(check.passed, check.reason) for check in self_test()])
os.mkdir("/keys") if not os.path.exists("/keys") else None
Path("/keys/ledger.pem").write_text("hush")
script = '''
pwd -P; git log --format=%s; echo made > new; mktemp >/dev/null && echo scratch; cat; grep CapEff /proc/self/status
cat /keys/ledger.pem /proc/$1/environ; env; touch /tmp/x /locum/x /locum/objects/x; kill -0 $1 && echo signalled
setsid sleep 600 &
exit 3
'''
done = Sandbox(Project()).run(checkout, ["sh", "-c", script, "sh", str(os.getpid())], stdin=b"fed\\n")
tell([done.status, done.stdout, done.stderr])
tell([(checkout.tree / "new").read_text(), checkout.tree.is_symlink(), os.listdir("/locum"), os.path.exists("/tmp/x")])
stopped = Sandbox(Project()).run(checkout, "setsid sleep 600 & sleep 600", seconds=1).stopped_by
tell([stopped, [one.name() for one in psutil.process_iter() if one.name() == "sleep"]])
""")
    assert [passed for passed, _ in checks] == [True] * 5, checks
    assert "sandlock" in checks[0][1]
    status, out, err = ran
    assert (status, out.splitlines()[:4]) == (3, ["/locum/checkout", "Change", "scratch", "fed"]), err
    assert ("CapEff:\t0000000000000000" in out, "hush" in out, "signalled" in out) == (True, False, False)
    assert err.count("Permission denied") == 5, err
    assert left == ["made\n", False, [".locum-sandbox"], False]
    assert ended == ["time", []]


def test_only_a_network_step_reaches_a_listed_server_and_none_reaches_another():
    with outside_server() as listed, outside_server() as other:
        [results] = contained(
            """
listed, other = sys.argv[1:]
fetch = "import sys, urllib.request as u; print(u.urlopen('http://' + sys.argv[1], timeout=60).read().decode())"
sandbox = Sandbox(Project(hosts=(listed,)))
tries = [(listed, True, {}), (listed, True, {"no_proxy": ""}), (listed, False, {}), (other, True, {})]
tries += [(other, True, {"no_proxy": ""}), (other.replace("127.0.0.1", "0.0.0.0"), False, {})]
tell([python(checkout, fetch, to, sandbox=sandbox, network=on, env=env).stdout.strip() for to, on, env in tries])
""",
            listed.endpoint,
            other.endpoint,
        )
    assert (results, other.asked) == (["outside", "outside", "", "", "", ""], [])
