"""`locum check` on somebody's branch, from the command line."""

import pytest

from tests.support.authoring import NEW_TEST, OLD_TEST, RIGHT, UNITTEST, WRONG
from tests.support.repository import ADA, a_mandate

KEYS = a_mandate().keys
MANDATE = f"""```toml
version = 1
steward = "{ADA}"
maintainers = ["{ADA}"]
until = 2999-01-01
[powers]
bug-fix = "supervised"
docs = "supervised"
[project]
test = "{UNITTEST}"
[keys]
ledger = "{KEYS.ledger}"
witness = "{KEYS.witness}"
```
"""
FIX = {"app.py": RIGHT, "tests/test_new.py": NEW_TEST}


@pytest.fixture
def base(repository):
    commit = repository.commit({"MANDATE.md": MANDATE, "app.py": WRONG, "tests/test_old.py": OLD_TEST})
    repository.git("switch", "--create", "fix")
    return commit


def failures(repository):
    checked = repository.json("check", "main", "fix", expect=1)
    return {check["clause"] or check["name"]: check["reason"] for check in checked["checks"] if not check["passed"]}


@pytest.mark.slow
def test_a_branch_is_judged_by_what_it_adds_though_the_base_has_moved_on(repository, base):
    head = repository.commit(FIX)
    repository.git("switch", "main")
    repository.commit({"tests/test_later.py": OLD_TEST})
    checked = repository.json("check", "main", "fix")
    assert (checked["passed"], checked["base"], checked["head"]) == (True, base, head)
    assert [check["name"] for check in checked["checks"]][-3:] == ["tampering", "proof", "suite"]


@pytest.mark.slow
def test_a_fix_that_is_not_committed_does_not_count(repository, base):
    repository.commit(FIX | {"app.py": f"{WRONG}# mended\n"})
    repository.write(FIX)
    assert "still fails" in failures(repository)["proof"]
    assert (repository.path / "app.py").read_text() == RIGHT


@pytest.mark.slow
def test_the_class_is_taken_from_the_diff_unless_one_is_claimed(repository, base):
    repository.commit({"README.md": "Doubles a number.\n"})
    assert repository.json("check", "main", "fix")["powers"] == ["docs"]
    repository.locum("check", "main", "fix", "--power", "bug-fix", expect=1)


@pytest.mark.parametrize("path", ["MANDATE.md", ".gitlab-ci.yml", ".github/workflows/test.yml", "AGENTS.md"])
def test_a_change_cannot_edit_its_judge(repository, base, path):
    repository.commit(FIX | {path: MANDATE.replace(UNITTEST, "true")})
    [(clause, reason)] = failures(repository).items()
    assert clause.startswith("protected.")
    assert path in reason


def test_a_name_that_is_no_commit_is_bad_input(repository, base):
    assert "nowhere is not a commit" in repository.locum("check", "main", "nowhere", expect=2).stderr
