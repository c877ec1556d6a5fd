"""Real git repositories, and the real command line run on them."""

import json
import os
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from locum.rules.mandate import Keys, Mandate, Project
from locum.system.git import Git
from locum.system.sandbox import Sandbox
from locum.system.workshop import Workshop

ADA = "ada@example.org"
STRANGER = "mallory@example.net"


class Repository:
    def __init__(self, path):
        self.path = Path(path)

    @classmethod
    def create(cls, path, branch="main"):
        Path(path).mkdir(parents=True, exist_ok=True)
        repository = cls(path)
        repository.git("init", "--quiet", "--initial-branch", branch)
        repository.sign_in(ADA)
        return repository

    def sign_in(self, address):
        self.git("config", "user.name", address.partition("@")[0].title())
        self.git("config", "user.email", address)

    def git(self, *args, env=None, stdin=None):
        done = subprocess.run(
            ["git", *map(str, args)],
            cwd=self.path,
            env=os.environ | (env or {}),
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        """Path to text or bytes; None deletes."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files=None, message="Change", by=ADA, days_ago=0, name=None):
        self.write(files or {})
        when = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat(timespec="seconds")
        who = {"NAME": name or by.partition("@")[0].title(), "EMAIL": by, "DATE": when}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message, env=env)
        return self.git("rev-parse", "HEAD")

    def locum(self, *args, expect=0, env=None):
        return locum(*args, cwd=self.path, expect=expect, env=env)

    def json(self, *args, expect=0, env=None):
        return json.loads(self.locum(*args, "--json", expect=expect, env=env).stdout)

    def workshop(self, mandate):
        """For testing one step by itself. It shares this repository's objects, so it sees later commits too."""
        return Workshop(Git(self.path / ".git"), mandate, Sandbox(mandate.project), datetime.now(UTC))


def locum(*args, cwd=None, expect=0, env=None):
    done = subprocess.run(
        [sys.executable, "-m", "locum", *map(str, args)],
        cwd=cwd,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert expect is None or done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def a_mandate(**changes):
    """For tests that need a mandate's values but no MANDATE.md."""
    values = {
        "version": 1,
        "steward": ADA,
        "maintainers": (ADA,),
        "until": date(2999, 1, 1),
        "project": Project(setup="uv sync --locked", test="uv run --no-sync pytest"),
        "keys": Keys(ledger=f"ed25519:{'A' * 43}=", witness=f"ed25519:{'B' * 42}A="),
    }
    return Mandate(**(values | changes))
