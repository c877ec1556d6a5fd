import base64
import hashlib
import random
import re
import socket
import string
from pathlib import Path

import pytest

from locum.gates import ratchets
from locum.gates.ratchets import sast, secrets
from tests.support.repository import a_mandate
from tests.support.shared import shared

SHELL = "import subprocess\n\ndef run(command):\n    return subprocess.run(command, shell=True)\n"


def noise(length, seed=0, letters=string.ascii_letters + string.digits):
    """Made at run time, so that this file holds nothing that looks like a secret."""
    return "".join(random.Random(seed).choices(letters, k=length))


def private_key(seed):
    lines = ["b3BlbnNzaC1rZXktdjE" + "A" * 51, noise(70, seed), noise(70, -seed - 9)]
    return "\n".join(["-----BEGIN OPENSSH PRIVATE KEY-----", *lines, "-----END OPENSSH PRIVATE KEY-----\n"])


TOKEN, OTHER_TOKEN = "ghp_" + noise(36), "ghp_" + noise(36, 1)


@pytest.fixture
def judge(repository):
    """Commits a base and then each change; gives the checks by name."""

    def judge(before, *changes):
        base = repository.commit(before)
        head = [repository.commit(files) for files in changes][-1]
        return {check.name: check for check in ratchets.check(repository.workshop(a_mandate()), base, head)}

    return judge


def test_a_clean_change_passes_both(judge):
    checks = judge({"app.py": "x = 1\n"}, {"app.py": "x = 2\n", "logo.png": random.Random(0).randbytes(50_000)})
    assert {name: check.passed for name, check in checks.items()} == {"sast": True, "secrets": True}


def test_a_new_high_finding_blocks_and_says_where(judge):
    check = judge({}, {"app.py": SHELL})["sast"]
    assert not check.passed
    assert check.reason.startswith("1 new high finding: S602 ")
    assert check.reason.endswith(" at app.py:4")


def test_a_lesser_finding_is_shown_and_does_not_block(judge):
    check = judge({}, {"app.py": "import random\nassert random.random() < 1\n"})["sast"]
    assert check.passed
    assert "S311" in check.detail


@pytest.mark.parametrize(
    "change",
    [
        {"app.py": SHELL.replace("True)", "True)  # noqa: S602  # nosec")},
        {"app.py": "# ruff: noqa\n# ruff: disable[S602]\n" + SHELL},
        {"app.py": SHELL, "ruff.toml": 'exclude = ["*"]\nlint.ignore = ["S"]\n'},
        {"app.py": SHELL, ".ignore": "*\n", ".gitattributes": "* -diff binary export-ignore\n"},
        {"node_modules/.venv/app.py": SHELL},
        {"--exit-zero.py": SHELL},
        {"APP.PY": SHELL},
        {"bin/tool": "#!/usr/bin/env python3\n" + SHELL},
        {"app.py": "\ufeff" + SHELL.replace("\n", "\r\n")},
        {"app.py": "# coding: unicode_escape\n# " + SHELL.replace("\n", "\\n").replace("import", "\\nimport") + "\n"},
        {"app.py": "from tests.helper import load\n", "tests/helper.py": "load = lambda text: eval(text)\n"},
    ],
    ids=["noqa", "file", "config", "ignore", "folder", "option", "capitals", "script", "windows", "coding", "tests"],
)
def test_a_change_cannot_silence_a_finding(judge, change, monkeypatch):
    monkeypatch.setenv("RUFF_OUTPUT_FILE", "/dev/null")
    assert "1 new high finding" in judge({}, change)["sast"].reason


@pytest.mark.parametrize(
    ("change", "passes"),
    [
        ({"app.py": "import os\n\n\n" + SHELL + "x = 1\n"}, True),
        (
            {
                "app.py": SHELL.replace(
                    "(command, shell=True)", "(\n        command,  # why\n        shell=True,\n    )"
                )
            },
            True,
        ),
        ({"app.py": None, "lib/other.py": SHELL}, True),
        ({"app.py": "", "other.py": "x = 1\n" + SHELL}, True),
        ({"app.py": SHELL + SHELL}, False),
        ({"other.py": SHELL}, False),
        ({"app.py": SHELL.replace("(command, ", "(input(), ")}, False),
    ],
    ids=["shifted", "reformatted", "renamed", "moved", "doubled", "copied", "swapped"],
)
def test_an_old_finding_excuses_only_itself(judge, change, passes):
    assert judge({"app.py": SHELL}, change)["sast"].passed == passes


def test_what_tests_rightly_do_is_not_high_until_it_leaves_them(judge):
    test = "import pickle\n\ndef test_it():\n    assert pickle.loads(pickle.dumps(1)) == eval('1')\n"
    assert judge({}, {"tests/test_it.py": test})["sast"].passed
    assert "2 new high findings" in judge({}, {"tests/test_it.py": None, "app.py": test})["sast"].reason


@pytest.mark.parametrize("content", ["def (:\n", b"x = '\xff'\n", "# coding: nonsense\n"])
def test_a_file_that_cannot_be_parsed_blocks(judge, content):
    check = judge({}, {"app.py": content})["sast"]
    assert (check.passed, check.reason) == (False, "the scan did not finish: app.py:1 is not valid Python")


def test_new_syntax_and_the_repair_of_a_broken_file_pass(judge):
    assert judge({"a.py": "def (:\n", "b.py": SHELL}, {"a.py": "", "b.py": SHELL + "y = 1\n"})["sast"].passed
    assert judge({"b.py": SHELL + "type X = int\n"}, {"b.py": "type Y[T] = T\n" + SHELL})["sast"].passed


def test_a_link_cannot_turn_another_file_into_python(judge, repository):
    base = repository.commit({"notes.txt": SHELL})
    (repository.path / "app.py").symlink_to("notes.txt")
    check = ratchets.check(repository.workshop(a_mandate()), base, repository.commit())[0]
    assert (check.passed, "app.py is a link" in check.reason) == (False, True)


def test_the_manual_lists_exactly_the_high_rules():
    page = (Path(__file__).parents[2] / "docs/ratchets.md").read_text()
    listed = [tuple(row.split(", ")) for row in re.findall(r"\| (S\d.*) \|", page)]
    assert listed == list(sast.HIGH.values())


def test_a_ruff_that_fails_blocks(judge, monkeypatch):
    monkeypatch.setattr("ruff.find_ruff_bin", lambda: "/bin/false")
    assert not judge({}, {"app.py": "x = 1\n"})["sast"].passed


SECRETS = {
    "token": ("app.py", 'x = "{}"\n', TOKEN),
    "aws": ("tests/test_app.py", 'x = "{}"\n', "AKIA" + noise(16).upper()),
    "allowlisted": ("app.py", 'x = "{}"  # pragma: allowlist secret\n', TOKEN),
    "next line": ("app.py", '# pragma: allowlist nextline secret\npassword = "{}"  # id = f(x)\n', "hunter2!"),
    "picture": ("swagger/logo.png", "\0\x01{}\0", TOKEN),
    "env": (".env", "SERVICE_TOKEN={}\n", noise(32)),
    "yaml": ("deploy.yml", "db:\n  password: {}\n", "hunter2!"),
    "entropy": ("app.js", "const x = '{}'\n", noise(60)),
    "in a test": ("tests/test_app.py", 'API_KEY: str = "{}"\n', noise(32, letters="0123456789abcdef")),
    "minified": ("app.js", "//a;" * 5000 + '"{}"' + "eyJ;" * 5000, TOKEN),
    "key": ("tests/key", "{}", private_key(1)),
    "lock password": ("uv.lock", 'source = {{ registry = "https://ci:{}@index.example/simple" }}\n', "s3cr3t!pw"),
    "lock token": ("web/yarn.lock", '  resolved "https://{}@registry.example/a.tgz"\n', noise(30)),
    "lock query": ("package-lock.json", '"resolved": "https://registry.example/a.tgz?token={}"\n', noise(30)),
}


@pytest.mark.parametrize(("path", "form", "value"), SECRETS.values(), ids=SECRETS)
def test_a_new_secret_blocks_offline_and_is_never_shown(judge, monkeypatch, path, form, value):
    monkeypatch.delattr(socket, "getaddrinfo")
    silencers = {".secrets.baseline": '{"exclude": {"files": ".*"}}', ".gitattributes": "* binary\n"}
    checks = judge({}, {path: form.format(value), **silencers})
    assert not checks["secrets"].passed
    assert f" at {path}:" in checks["secrets"].reason
    assert not any(word in repr(checks) for word in value.split() if len(word) > 7)


def test_a_secret_saved_as_utf16_or_as_a_files_name_is_caught_and_masked(judge):
    assert not judge({}, {"a.ps1": f"$x = '{TOKEN}'".encode("utf-16")})["secrets"].passed
    assert judge({}, {OTHER_TOKEN: OTHER_TOKEN})["secrets"].reason == "1 new secret: GitHub Token at ***:1"


def test_what_only_resembles_a_secret_passes(judge):
    digest = hashlib.sha256(b"").hexdigest()
    source = f"""\
PASSWORD_FIELD = "password"
labels = {{"password": "Enter your password", "api_key": "API 키"}}
MAIL_PASSWORD = "example-password"
secret = os.environ["SECRET"]
address = f"postgres://app:{{password}}@db.example/app"  # like postgres://user:password@host/name
EXPECTED_SHA256 = "{digest}"
ALPHABET = "{string.ascii_letters + string.digits}-_"
HEADER = "-----BEGIN RSA PRIVATE KEY-----"
TokenResponse = LoginLoginAccessTokenResponses[200]
DNS = "203.0.113.9"
"""
    test = f'def test_it():\n    assert log_in("http://ada:hunter2@host", password="test_password_123") == "{digest}"\n'
    assert judge({}, {"app.py": source, "tests/test_app.py": test})["secrets"].detail == ""


def test_an_old_secret_may_move_but_not_change_or_spread(judge):
    old = {"a.txt": f"x = {TOKEN}\n", "key": private_key(1)}
    assert judge(old, {"a.txt": f"\nrenamed = {TOKEN}  # why\n"})["secrets"].passed
    assert judge(old, {"a.txt": None, "b.txt": TOKEN, "key": None, "moved": private_key(1)})["secrets"].passed
    assert not judge(old, {"a.txt": f"x = {OTHER_TOKEN}\n"})["secrets"].passed
    assert not judge(old, {"key": private_key(2)})["secrets"].passed
    assert not judge(old, {"public.js": TOKEN})["secrets"].passed


def test_a_secret_that_a_later_commit_removes_still_blocks(judge):
    check = judge({"app.py": ""}, {"notes": TOKEN}, {"notes": None, "app.py": "x = 1\n"})["secrets"]
    assert check.reason == "1 new secret: GitHub Token at an earlier commit's notes:1"


def test_a_secret_in_a_commit_message_blocks(repository):
    base, head = repository.commit(), repository.commit(message=f"Use {TOKEN}")
    check = ratchets.check(repository.workshop(a_mandate()), base, head)[1]
    assert check.reason == f"1 new secret: GitHub Token at the message of {head[:12]}"


def test_a_secret_that_the_base_has_dropped_is_not_a_branchs_fault(repository):
    repository.commit({"a.txt": f"{TOKEN}\n\n\n\n"})
    repository.git("switch", "--quiet", "--create", "branch")
    repository.commit({"a.txt": f"{TOKEN}\n\n\n\nmore\n"})
    repository.git("switch", "--quiet", "main")
    base = repository.commit({"a.txt": "\n\n\n"})
    repository.git("merge", "--quiet", "branch")
    assert ratchets.check(repository.workshop(a_mandate()), base, "HEAD")[1].passed


def test_more_than_can_be_scanned_blocks(judge, monkeypatch):
    monkeypatch.setattr(secrets, "MAX_NEW", 100)
    assert "big gains more than the limit" in judge({}, {"big": "x" * 101})["secrets"].reason


def test_a_locks_hashes_are_no_secrets(judge):
    digest = hashlib.sha512(b"").digest()
    assert judge(
        {},
        {
            "go.sum": f"example.org/a v1.0.0 h1:{base64.b64encode(digest[:32]).decode()}\n",
            "poetry.lock": f'content-hash = "{digest.hex()[:64]}"\n',
            "package-lock.json": f'"integrity": "sha512-{base64.b64encode(digest).decode()}", "secretlint": "1.0.0-rc"',
            "requirements.txt": f"secretstorage==1.0 --hash=sha256:{digest.hex()[:64]}\n",
        },
    )["secrets"].passed


@pytest.mark.slow
def test_real_lock_files_hold_no_secret(judge):
    root = shared("lockfiles")
    locks = {str(path.relative_to(root)): path.read_bytes() for path in root.glob("*/**/*") if path.is_file()}
    assert len(locks) >= 19
    assert judge({}, locks)["secrets"].detail == ""
