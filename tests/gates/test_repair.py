import pytest
from msgspec.structs import replace

from locum.gates import credit, repair, repair_downloads, repair_pipelines
from locum.rules.commits import LOCUM, Identity
from locum.rules.community import Origin
from locum.rules.credit import presentable
from locum.system import clock
from locum.system.git import Git
from tests.support import suites
from tests.support.authoring import NEW_TEST, OLD_TEST, RIGHT, UNITTEST, WRONG

SUM, COMMIT = "ab" * 32, "cd" * 20
TOOL = "https://tools.example/tool"
DEAD = {"app.py": RIGHT, "prepare.sh": "exit 3\n", "tests/test_old.py": OLD_TEST, "tests/test_new.py": NEW_TEST}
ALIVE = {"prepare.sh": "true\n"}
RUN = {"run.sh": f"{UNITTEST}\n"}


def diff(repository, before, after):
    base, head = repository.commit(before), repository.commit(after)
    git = Git(repository.path / ".git")
    return git, git.diff(base, head)


@pytest.mark.parametrize(
    ("before", "after", "objection"),
    [
        (DEAD, ALIVE, None),
        (DEAD | ALIVE, {"notes.txt": "Nothing was wrong."}, "nothing that it touches fails"),
        (DEAD | {"app.py": WRONG}, ALIVE, "1 failing"),
        (DEAD, ALIVE | {"tests/test_new.py": None}, "removes 1 test"),
        (DEAD, ALIVE | {"tests/test_new.py": NEW_TEST.replace("self.assertEqual", "print")}, "removes 1 assertion"),
        (DEAD, ALIVE | {"tests/test_new.py": NEW_TEST.replace("class", "@unittest.skip('')\nclass")}, "skips more"),
        (DEAD | {"conftest.py": "def pytest_collect_file(path): ...\n"}, ALIVE | {"conftest.py": ""}, "from data"),
        (DEAD | {"tests/cases.json": "[1]"}, ALIVE | {"tests/cases.json": None}, "deletes tests/cases.json"),
        (DEAD, ALIVE | {"run.sh": f"{UNITTEST} -p test_old.py\n"}, "test_gives_6 in tests/test_new.py did not run"),
        (DEAD | ALIVE | {"app.py": WRONG}, {"tests/test_new.py": NEW_TEST.replace(", 6)", ", 5)")}, "edits its file"),
    ],
)
def test_a_repair_fails_before_passes_after_and_loses_no_test(repository, before, after, objection):
    base, head = repository.commit(before | RUN), repository.commit(after)
    checks = repair.check(suites.suites(repository, "sh run.sh", setup="sh prepare.sh"), base, head)
    failed = [check.reason for check in checks if not check.passed]
    assert [objection in reason for reason in failed] == ([True] if objection else [])


UNPINNED = {
    "build.sh": [
        f"curl -fsSL {TOOL} -o tool",
        f"wget {TOOL}\n# {SUM}",
        f"curl {TOOL} | sh\necho '{SUM}  x' | sha256sum -c",
        f"curl -O {TOOL}\ncurl -O {TOOL}2\necho '{SUM}  tool' | sha256sum -c",
        "python -m pip install -U \\\n  setuptools",
        "npm install -g yarn@1.22.0",
        "go install tools.example/lint@latest",
        f"git clone {TOOL}",
        "apt-get -y install libfoo",
    ],
    "Dockerfile": ["FROM python:3.12", f"ADD {TOOL} /tool"],
    "ci.yml": ["  - uses: actions/checkout@v4", "image: node:20"],
    "requirements.txt": ["left", "left>=1", f"left @ {TOOL}.zip", f"--extra-index-url {TOOL}"],
    "setup.py": [f"urlretrieve('{TOOL}', 'tool')"],
}
PINNED = {
    "build.sh": [
        f"curl -fsSL {TOOL} -o tool\necho '{SUM}  tool' | sha256sum -c -",
        "pip install -e . && pip install -r requirements.txt && npm install && npm ci",
        "go install tools.example/lint@v1.2.3",
        f"git clone {TOOL} && git -C tool checkout {COMMIT}",
    ],
    "Dockerfile": [f"FROM python@sha256:{SUM} AS build\nFROM build", f"ADD --checksum=sha256:{SUM} {TOOL} /tool"],
    "ci.yml": [f"  - uses: actions/checkout@{COMMIT}"],
    "requirements.txt": ["left==1.2 ; python_version < '4'", f"left @ git+{TOOL}@{COMMIT}"],
    "README.md": [f"curl {TOOL} | sh"],
    "app.py": ["raise ImportError('pip install left')"],
    "query.sql": ["FROM users"],
}


@pytest.mark.parametrize(("examples", "passed"), [(UNPINNED, False), (PINNED, True)])
def test_every_download_that_a_change_adds_is_pinned(repository, examples, passed):
    files = {f"{index}/{name}": text for name, texts in examples.items() for index, text in enumerate(texts)}
    git, changes = diff(repository, {}, files)
    assert len(changes) == len(files)
    assert [files[one.path] for one in changes if repair_downloads.check(git, [one]).passed != passed] == []


def test_a_download_that_was_there_is_not_the_changes(repository):
    fetch = f"curl -O {TOOL}\n"
    assert repair_downloads.check(*diff(repository, {"build.sh": fetch}, {"build.sh": f"set -e\n{fetch}"})).passed


def test_a_repair_keeps_away_from_locums_jobs_and_from_secrets(repository):
    before = {".gitlab-ci.yml": "include: .gitlab/locum/ci.yml\n", ".github/a.yml": "", ".github/b.yml": "python: 3.6"}
    after = {
        ".gitlab-ci.yml": before[".gitlab-ci.yml"] + "default: {}\n",
        ".github/a.yml": "run: echo ${{ toJSON(secrets) }}",
        ".github/b.yml": "python: 3.12",
    }
    refused = repair_pipelines.objections(*diff(repository, before, after))
    assert [check.reason.split()[0] for check in refused] == [".gitlab-ci.yml", ".github/a.yml"]


def test_credit_goes_to_those_who_wrote_it_and_to_nobody_else(repository):
    base, git = repository.commit({"a": ""}), Git(repository.path / ".git")
    bea, cal = presentable(Identity("Bea <B.> Jr.", "bea@example.net")), Identity("Cal", "cal@example.net")
    origin = Origin(source="upstream", number=1, by="bea", at=clock.now(), authors=(bea,))
    naming = {who: f"\n\nCo-authored-by: {who.name} <{who.address}>" for who in (bea, cal)}

    def passes(trailers, author=None, who=LOCUM, authors=(bea,)):
        commit = git.commit(f"{base}^{{tree}}", base, f"Change{trailers}", clock.now(), who, author=author)
        return credit.check(git, commit, replace(origin, authors=authors)).passed

    assert [passes("", bea), passes(naming[bea]), passes(naming[cal], bea, authors=(bea, cal))] == [True] * 3
    assert [passes(""), passes("", cal), passes("", bea, bea), passes(naming[cal], bea)] == [False] * 4
    assert presentable(LOCUM).address != LOCUM.address
