import pytest

from locum.rules import scope
from locum.rules.changes import FileChange
from locum.rules.mandate import Agent, Agents, Project
from locum.system.git import Git
from tests.support.repository import a_mandate

MANDATE = a_mandate(
    never={"logins": ("src/auth/**", "!src/auth/README.md"), "menus": ("caf\u00e9/",)},
    project=Project(test="true", build_files=(".github/workflows/*.yml", "MANDATE.md")),
    agents=Agents(witness=Agent(command="sh ./tools/witness.sh")),
)


def clauses(*changes, power=None):
    return [check.clause for check in scope.objections(MANDATE, changes, power)]


def edit(path, old="100644", new="100644"):
    return FileChange(path, old, new, "a", "b")


@pytest.mark.parametrize(
    ("change", "clause"),
    [
        (edit("src/auth/login.py"), "never.logins"),
        (edit("SRC/Auth/login.py", old="000000"), "never.logins"),
        (edit("src/auth/login.py", new="000000"), "never.logins"),
        (edit("cafe\u0301/menu"), "never.menus"),
        (edit("mandate.md"), "protected.mandate"),
        (edit(".github/workflows/test.yml"), "protected.ci"),
        (edit(".gitlab-ci.yml"), "protected.ci"),
        (edit("api/AGENTS.md"), "protected.agent-instructions"),
        (edit("src/.gitattributes"), "protected.git"),
        (edit("tools/witness.sh"), "protected.judges"),
        (edit("innocent", "000000", "120000"), "protected.links"),
        (edit("vendor", "160000", "160000"), "protected.links"),
        (edit("script", "100644", "100755"), "protected.modes"),
        (edit("src/author.py"), None),
        (edit("src/auth/README.md"), None),
    ],
)
def test_each_forbidden_change_names_its_clause(change, clause):
    assert clauses(change) == ([clause] if clause else [])


def test_a_rename_out_of_a_forbidden_folder_counts(repository):
    base = repository.commit({"src/auth/login.py": "x = 1\n" * 50})
    repository.git("mv", "src/auth/login.py", "src/login.py")
    assert clauses(*Git(repository.path).diff(base, repository.commit())) == ["never.logins"]


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        (".github/workflows/test.yml", True),
        (".github/workflows/locum.yml", False),
        (".gitlab-ci.yml", False),
        ("MANDATE.md", False),
    ],
)
def test_a_build_repair_may_change_only_the_listed_ci_files(path, allowed):
    assert (not clauses(edit(path), power="build-repair")) == allowed


@pytest.mark.parametrize(
    ("paths", "move", "claim", "needed", "fits"),
    [
        (["uv.lock"], "dependency-patch", "dependency-minor", ("dependency-patch",), True),
        (["uv.lock"], "dependency-major", "dependency-patch", ("dependency-major",), False),
        (["uv.lock", "app.py"], "dependency-patch", "dependency-patch", ("dependency-patch", "bug-fix"), False),
        (["uv.lock", "app.py"], "dependency-major", "bug-fix", ("dependency-major", "bug-fix"), True),
        (["uv.lock"], None, "dependency-patch", ("bug-fix",), False),
        (["README.md", "docs/conf.py"], None, "docs", ("bug-fix",), False),
        (["README.md"], None, "docs", ("docs",), True),
    ],
)
def test_the_class_comes_from_the_diff_and_not_from_the_claim(paths, move, claim, needed, fits):
    powers = scope.powers_needed(paths, ["uv.lock"], move, claim)
    assert (powers, scope.within_claim(powers, claim)) == (needed, fits)
