import os
import stat
import time
from datetime import UTC, date, datetime
from pathlib import Path

import pathspec
import pytest

from locum.rounds import fitting
from locum.rules import mandate_text
from locum.rules.commits import LOCUM
from locum.system.git import Git
from locum.system.signing import Signer
from tests.support.repository import ADA, a_mandate, locum

GRACE = "grace@example.org"


def fitted(repository, files=None, steward=ADA):
    if files is not None:
        repository.commit(files)
    text = fitting.fit(Git(repository.path / ".git"), "HEAD", steward=steward, keys=a_mandate().keys, today=date.min)
    return mandate_text.parse(mandate_text.decode(text.encode()))


def commits(repository, *authors):
    """Each author is (name, address, number of commits) and may add the committer's address or their age in years."""
    stream = ""
    for name, address, number, *more in authors:
        years = next((word for word in more if isinstance(word, int)), 0)
        lander = next((f"Lander <{word}>" for word in more if isinstance(word, str)), f"{name} <{address}>")
        at = f"{time.time() - years * 365 * 86400:.0f} +0000"
        stream += f"commit refs/heads/main\nauthor {name} <{address}> {at}\ncommitter {lander} {at}\ndata 0\n" * number
    repository.git("fast-import", "--quiet", stdin=stream)


def test_init_writes_careful_defaults_and_both_keys_and_commits_nothing(repository):
    head = repository.commit({"src/app.py": ""})
    said = locum("init", "-C", repository.path / "src").stdout

    text = (repository.path / "MANDATE.md").read_text()
    mandate = mandate_text.parse(text)
    assert (mandate.steward, mandate.maintainers, mandate.autonomy, mandate.silence) == (ADA, (ADA,), "earned", "30d")
    assert 180 <= (mandate.until - datetime.now(UTC).date()).days <= 186
    assert mandate.powers == {
        "dependency-patch": "hands-off",
        "dependency-minor": "supervised",
        "bug-fix": "supervised",
    }
    assert [line for line in text.split("\n") if line.startswith("[")][-1] == "[keys]"
    assert Signer.load("ledger", mandate.keys.ledger).public != Signer.load("witness", mandate.keys.witness).public
    assert (repository.git("rev-parse", "HEAD"), repository.git("status", "--short")) == (head, "?? MANDATE.md")
    assert "locum doctor" in said


@pytest.mark.parametrize("name", ["MANDATE.md", "Mandate.MD", "link"])
def test_a_mandate_is_never_overwritten_and_no_key_is_made(repository, tmp_path, name):
    repository.commit()
    if name == "link":
        (repository.path / "MANDATE.md").symlink_to(tmp_path / "elsewhere")
    else:
        repository.write({name: "mine"})
    assert "never overwritten" in repository.locum("init", expect=2).stderr
    assert [path.read_text() for path in repository.path.glob("M*") if path.exists()] == ["mine"] * (name != "link")
    assert [path.name for path in tmp_path.iterdir()] == ["project"]


def test_keys_prints_a_table_for_a_mandate_and_keeps_earlier_keys(repository):
    repository.commit()
    first = repository.json("init")["pair"]
    text = (repository.path / "MANDATE.md").read_text()
    keys = mandate_text.parse(text.replace(first["table"], repository.locum("keys").stdout)).keys
    assert keys.ledger != first["keys"]["ledger"]
    assert Signer.load("ledger", keys.ledger).public == keys.ledger
    assert Signer.load("ledger", first["keys"]["ledger"]).public == first["keys"]["ledger"]
    assert {stat.S_IMODE(Path(path).stat().st_mode) for path in first["private"]} == {0o600}


def test_a_folder_that_cannot_have_a_mandate_gets_the_cause(repository, tmp_path):
    assert "has no commits yet" in repository.locum("init", expect=2).stderr
    assert "not in a git repository" in locum("init", cwd=tmp_path, expect=2).stderr
    assert "is not a folder" in locum("init", "-C", tmp_path / "absent", expect=2).stderr


def test_without_an_address_of_ones_own_the_busiest_maintainer_is_steward(repository):
    commits(repository, ("Ada", ADA, 2), ("Grace", GRACE, 3))
    repository.git("config", "--unset", "user.email")
    assert fitting.initialise(repository.path, date.min).found.maintainers[0].addresses == (GRACE,)


def test_bots_locum_and_passers_by_are_no_maintainers(repository):
    commits(
        repository,
        ("Founder", "founder@example.org", 40, 10),
        ("Grace", GRACE, 30),
        ("Tom Abbot", "abbot@example.org", 4),
        ("Passer", "passer@example.net", 2),
        ("dependabot[bot]", "49699333+dependabot[bot]@users.noreply.github.com", 90, "noreply@github.com"),
        ("Renovate Bot", "bot@renovate.example", 50),
        ("GitHub Actions", "action@github.com", 50),
        ("Deploy", "project_7_bot_0a1b2c3d4e@noreply.gitlab.example", 50),
        (LOCUM.name, LOCUM.address, 50),
    )
    mandate = fitted(repository)
    assert (mandate.steward, mandate.maintainers) == (ADA, (ADA, GRACE, "abbot@example.org"))


def test_whoever_lands_other_peoples_work_is_a_maintainer(repository):
    commits(repository, *((f"Guest {n}", f"guest{n}@example.net", 1, GRACE) for n in range(5)))
    assert fitted(repository).maintainers == (ADA, GRACE)


def test_one_persons_addresses_are_joined_by_name_login_and_mailmap(repository):
    noreply = "12+ghopper@users.noreply.github.com"
    commits(
        repository,
        ("Grace Hopper", GRACE, 30),
        ("grace hopper", "Grace@Navy.example", 1),
        ("Grace Hopper", "ghopper@users.noreply.github.com", 1),
        ("Admiral", noreply, 1),
        ("G", "g@laptop.example", 1),
        ("root", GRACE, 1),
        ("root", "stranger@example.net", 1),
    )
    repository.commit({".mailmap": f"Grace Hopper <{GRACE}> <g@laptop.example>\n"}, by=GRACE)
    assert set(fitted(repository).maintainers) == {
        *(ADA, GRACE, "grace@navy.example", "ghopper@users.noreply.github.com", noreply, "g@laptop.example")
    }


def test_odd_names_in_history_and_tree_still_give_a_mandate_that_covers_them(repository):
    commits(repository, ('```toml "x" \\ \x1b[2J \u2028', 'q"\\@example.org', 3), ("No Address", "none", 3))
    odd = ['a "b" [c]*/auth.py', "new\nline/login.py", "#x/auth/y.py", "!x/billing.py", os.fsdecode(b"\xff/auth.py")]
    repository.commit(dict.fromkeys([*odd, "```/test_x.py", "'; x/manage.py", "uv.lock"], ""))
    mandate = fitted(repository)
    never = pathspec.GitIgnoreSpec.from_lines(pattern for clause in mandate.never.values() for pattern in clause)
    assert list(never.match_files(odd)) == odd
    assert not never.match_file('a "b" cc/auth.py')
    assert mandate.project.test == "uv run --no-sync python ''\"'\"'; x/manage.py' test"


def test_login_payment_and_migration_paths_are_left_to_people(repository):
    files = ["src/auth/token.py", "src/auth/login.py", "web/LoginForm.tsx", "src/billing.py", "a/migrations/0001.py"]
    harmless = ["src/authors.py", "src/blog_index.py", "tests/test_auth.py", "docs/login.md", "vendor/auth/x.go"]
    assert fitted(repository, dict.fromkeys(files + harmless, "")).never == {
        "logins": ("src/auth/**", "web/LoginForm.tsx"),
        "payments": ("src/billing.py",),
        "migrations": ("a/migrations/**",),
    }


BUILT = '[build-system]\nrequires = ["hatchling"]\n'
UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): ...\n"


@pytest.mark.parametrize(
    ("manifest", "files", "setup", "test"),
    [
        (BUILT + '[dependency-groups]\ndev = ["pytest>=8"]', {}, "", "pytest"),
        ('[dependency-groups]\ndev = ["pytest"]', {}, "", "python -m pytest"),
        ('[dependency-groups]\ndev = ["ruff"]\nqa = ["pytest-cov"]', {"conftest.py": ""}, " --group qa", "pytest"),
        (BUILT + '[project.optional-dependencies]\nall = ["pytest"]\ntest = ["pytest"]', {}, " --extra test", "pytest"),
        (BUILT + '[tool.uv]\ndefault-groups = []\n[dependency-groups]\ndev = ["pytest"]', {}, " --group dev", "pytest"),
        (BUILT + "[tool.uv.workspace]", {}, " --all-packages && uv pip install pytest", "pytest"),
        ("", {"tests/test_app.py": UNITTEST}, "", "python -m unittest discover -s tests"),
        ("", {"tests/test_app.py": UNITTEST, "tests/__init__.py": ""}, "", "python -m unittest discover"),
        ("", {"manage.py": ""}, "", "python manage.py test"),
        ('[dependency-groups]\ndev = ["pytest-django"]', {"manage.py": ""}, "", "python -m pytest"),
        ("not toml [", {"tests/test_app.py": UNITTEST}, "", "python -m unittest discover -s tests"),
        ("project = 1\ndependency-groups = 2\ntool = { uv = 3 }", {"manage.py": ""}, "", "python manage.py test"),
    ],
)
def test_a_uv_project_gets_the_commands_that_its_tests_need(repository, manifest, files, setup, test):
    files = {"pyproject.toml": manifest, "uv.lock": "", "tests/test_app.py": "def test_it(): ...\n"} | files
    project = fitted(repository, files).project
    assert (project.setup, project.test) == (f"uv sync --locked{setup}", f"uv run --no-sync {test}")
    assert project.tests == ("tests/**",)


def test_a_project_without_tests_gets_no_test_command(repository):
    project = fitted(repository, {"pyproject.toml": "", "uv.lock": ""}).project
    assert (project.setup, project.test) == ("uv sync --locked", None)
