"""The dependency checks on anybody's change. The locks are written here, as a stranger might write them."""

import json
from datetime import UTC, datetime

import pytest

from locum.advisories import Advisories
from locum.gates import dependencies
from locum.rules.dependencies import Finding
from locum.rules.errors import Outage
from locum.rules.mandate import Project
from locum.system.git import Git
from tests.support.advisories import flaw, publish
from tests.support.index import Index
from tests.support.repository import a_mandate

INDEX = "https://index.example/simple"


def entry(name, version, index=INDEX, host="files.example", digest="aa", files=None):
    files = [f"{name}-{version}-py3-none-any.whl"] if files is None else files
    wheels = ", ".join(f'{{ url = "https://{host}/{file}", hash = "sha256:{digest}" }}' for file in files)
    source = f'{{ registry = "{index}" }}' if index.startswith("http") else index
    return name, f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {source}\nwheels = [{wheels}]\n'


def uv(*entries, asks=("lib",), more=""):
    needs = ", ".join(f'{{ name = "{name}" }}' for name in dict(entries))
    root = f'[[package]]\nname = "app"\nversion = "1"\nsource = {{ virtual = "." }}\ndependencies = [{needs}]\n'
    return {
        "uv.lock": "\n".join(("version = 1\n", root, *(text for _, text in entries))),
        "pyproject.toml": f'[project]\nname = "app"\nversion = "1"\ndependencies = {json.dumps(asks)}\n{more}',
    }


def npm(installed, asks, **more):
    """`installed` maps folders to a version and what it needs."""
    packages = {
        f"node_modules/{folder}": {"version": version, "dependencies": dict.fromkeys(needs, "*")}
        for folder, (version, *needs) in installed.items()
    }
    manifest = {"name": "app", "dependencies": asks}
    lock = {"lockfileVersion": 3, "packages": {"": manifest, **packages}}
    return {"package-lock.json": json.dumps(lock), "package.json": json.dumps(manifest | more)}


def go(version="1.0.0", digest="A", more=""):
    return {
        "go.mod": f"module app\n\ngo 1.21\n\nrequire code.example/lib v{version}\n{more}",
        "go.sum": f"code.example/lib v{version} h1:{digest}=\n",
    }


def fix(name, version="1.0.0"):
    return Finding(ecosystem="PyPI", package="lib", version=version, ids=(name,), fixed=None, file="uv.lock")


@pytest.fixture
def judge(repository):
    publish()

    def judge(before, after, fixes=()):
        base, head = repository.commit(before), repository.commit(after)
        return dependencies.judge(Git(repository.path / ".git"), a_mandate(), Advisories(), base, head, fixes)

    return judge


def failures(judgement):
    return {check.name: check.reason for check in judgement.checks if not check.passed}


OLD, NEW = entry("lib", "1.0.0"), entry("lib", "1.0.1")


def test_a_change_that_touches_no_lock_needs_no_power_and_no_advisories(judge, monkeypatch):
    monkeypatch.setenv("LOCUM_ADVISORIES", "/nowhere")
    judgement = judge(uv(OLD), {"app.py": "", "pyproject.toml": uv(OLD, more="[tool.ruff]")["pyproject.toml"]})
    assert (judgement.moves, judgement.power, judgement.files, failures(judgement)) == ((), None, (), {})


def test_the_power_is_that_of_the_largest_move(judge):
    judgement = judge(uv(OLD, entry("b", "1.0"), entry("c", "1.0")), uv(NEW, entry("b", "2.0"), entry("d", "1.0")))
    assert [*map(str, judgement.moves)] == ["b 1.0 -> 2.0", "c 1.0 (dropped)", "d 1.0 (added)", "lib 1.0.0 -> 1.0.1"]
    assert (judgement.power, judgement.files, failures(judgement)) == ("dependency-major", ("uv.lock",), {})


def test_a_major_move_is_seen_although_both_versions_stay_in_the_lock(judge):
    before = npm({"lib": ("1.0.0",), "a": ("1.0.0", "lib")}, {"lib": "^1", "a": "^1"})
    after = npm({"lib": ("2.0.0",), "a": ("1.0.0", "lib"), "a/node_modules/lib": ("1.0.0",)}, {"lib": "^2", "a": "^1"})
    judgement = judge(before, after)
    assert ([*map(str, judgement.moves)], judgement.power) == (["lib 1.0.0 -> 2.0.0"], "dependency-major")
    assert judgement.files == ("package-lock.json", "package.json")


@pytest.mark.parametrize(
    ("before", "after", "edited"),
    [
        (uv(OLD, asks=["lib==1.0.0"]), uv(NEW, asks=["Lib >= 1.0.1"]), None),
        (uv(OLD), uv(NEW, more='[project.scripts]\nrun = "app:run"'), "pyproject.toml"),
        (uv(OLD), uv(NEW, asks=["lib[more]"]), "pyproject.toml"),
        (uv(OLD), uv(NEW, asks=["lib @ https://other.example/lib.whl"]), "pyproject.toml"),
        (uv(OLD, entry("b", "1"), asks=["lib", "b<2"]), uv(NEW, entry("b", "1"), asks=["lib", "b"]), "pyproject.toml"),
        (npm({"a": ("1.0.0",)}, {"a": "^1"}), npm({"a": ("1.0.1",)}, {"a": "^1"}, scripts={"x": "y"}), "package.json"),
        (npm({"a": ("1.0.0",)}, {"a": "^1"}), npm({"a": ("1.0.1",)}, {"a": "team/a"}), "package.json"),
        (npm({"a": ("1.0.0",)}, {"a": "^1"}), npm({"a": ("1.0.1",)}, {"a": "npm:b@1"}), "package.json"),
        (go(), go("1.0.1"), None),
        (go(), go("1.0.1", more="godebug tlsrsakex=1\n"), "go.mod"),
        ({"requirements.txt": "lib==1\n"}, {"requirements.txt": "--pre\nlib==1.0.1\n"}, "requirements.txt"),
    ],
)
def test_a_manifest_is_listed_only_if_it_holds_nothing_but_the_moves(judge, before, after, edited):
    assert set(judge(before, after).files) == {path for path in after if after[path] != before[path]} - {edited}


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        (uv(entry("lib", "1.0.1", index="https://other.example/simple")), "come from https://other.example/simple"),
        (uv(entry("lib", "1.0.1", host="other.example")), "downloaded from https://other.example"),
        (uv(entry("lib", "1.0.1", index='{ git = "https://code.example/lib" }')), "come from git"),
        (uv(entry("lib", "1.0.1", files=["evil-1.0.1-py3-none-any.whl"])), "installed from evil-1.0.1"),
        (uv(entry("lib", "1.0.1", files=["lib-1.0.0.tar.gz"])), "installed from lib-1.0.0.tar.gz"),
        (uv(entry("lib", "1.0.1", files=[])), "lose its"),
        (uv(entry("lib", "1.0.0", digest="bb")), "lib 1.0.0 would get another hash"),
        (uv(OLD, entry("new", "1.0", index="https://other.example/simple")), "which is not in use"),
        ({".npmrc": "registry=https://other.example/\n"}, ".npmrc would change the registry"),
        (uv(OLD, more='[[tool.uv.index]]\nurl = "https://other.example"'), "pyproject.toml would change the registry"),
        ({"api/requirements.txt": "-i https://other.example\nnew==1\n"}, "which is not in use"),
    ],
)
def test_no_source_host_or_hash_may_move(judge, after, reason):
    assert reason in failures(judge(uv(OLD), after))["sources"]


def test_a_private_package_may_not_move_to_another_index_that_is_in_use(judge):
    private = entry("own", "1.0", index="https://private.example/simple", host="private.example")
    assert "not https://private.example" in failures(judge(uv(OLD, private), uv(OLD, entry("own", "1.1"))))["sources"]


def test_a_release_may_gain_a_file(judge):
    more = entry("lib", "1.0.0", files=["lib-1.0.0-py3-none-any.whl", "lib-1.0.0-cp314-cp314-win_amd64.whl"])
    assert failures(judge(uv(OLD), uv(more))) == {}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (go(), go(digest="B")),
        (go(), go(more="replace code.example/lib => code.example/fork v1.0.0\n")),
        ({"requirements.txt": "lib==1 --hash=sha256:aa\n"}, {"requirements.txt": "lib==1 --hash=sha256:bb\n"}),
        ({"requirements.txt": "lib==1\n"}, {"requirements.txt": "lib>=1\n"}),
    ],
)
def test_other_formats_have_their_sources_checked_too(judge, before, after):
    assert [*failures(judge(before, after))] == ["sources"]


def test_the_rescan_wants_the_claimed_flaws_gone_and_none_added(judge):
    publish(flaw("GONE", "lib", "1.0.1"), flaw("STAYS", "lib"), flaw("COMES", "lib", introduced="1.0.2"))
    assert failures(judge(uv(OLD), uv(NEW), [fix("GONE")])) == {}
    assert failures(judge(uv(OLD), uv(NEW), [fix("STAYS")])) == {"rescan": "lib still has STAYS"}
    assert "does not have NEVER" in failures(judge(uv(OLD), uv(NEW), [fix("NEVER")]))["rescan"]
    assert failures(judge(uv(OLD), uv(entry("lib", "1.0.2")))) == {"rescan": "lib 1.0.2 brings COMES"}
    assert failures(judge(uv(OLD), {"app.py": ""}, [fix("GONE")])) == {"rescan": "lib still has GONE"}


def test_no_vex_document_silences_the_rescan_and_a_change_may_not_add_to_one(judge):
    def vex(*names):
        about = {"products": ["pkg:pypi/lib"], "status": "not_affected", "justification": "component_not_present"}
        statements = [{"vulnerability": {"name": name}, **about} for name in names]
        return {"app.openvex.json": json.dumps({"@context": "https://openvex.dev/ns/v0.2.0", "statements": statements})}

    publish(flaw("STAYS", "lib"), flaw("COMES", "lib", introduced="1.0.2"))
    assert failures(judge(uv(OLD) | vex("STAYS"), uv(NEW), [fix("STAYS")])) == {"rescan": "lib still has STAYS"}
    assert failures(judge(uv(OLD) | vex("COMES"), uv(entry("lib", "1.0.2")))) == {"rescan": "lib 1.0.2 brings COMES"}
    assert failures(judge(uv(OLD), vex("STAYS"))) == {"rescan": "app.openvex.json would silence STAYS in lib"}
    assert failures(judge(uv(OLD), vex("STAYS", "UNRELATED"))) == {}


def test_a_flaw_is_not_fixed_by_deleting_or_breaking_the_lock(judge):
    publish(flaw("GONE", "lib", "1.0.1"))
    deleted = judge(uv(OLD), {"uv.lock": None}, [fix("GONE")])
    assert ([*failures(deleted)], deleted.files) == (["rescan"], ())
    assert "uv.lock cannot be read" in failures(judge(uv(OLD), {"uv.lock": "version = "}, [fix("GONE")]))["rescan"]


@pytest.mark.parametrize(
    ("version", "release", "clause"),
    [
        ("1.0.1", {}, ""),
        ("1.0.1", {"yanked": True}, "yanked"),
        ("1.0.1", {"days_old": 2.9}, "minimum_age"),
        ("1.0.1", {"days_old": None}, "minimum_age"),
        ("1.0.1rc1", {}, "pre-release"),
    ],
)
def test_a_release_that_arrives_is_final_not_yanked_and_old_enough(judge, repository, version, release, clause):
    with Index() as index:
        index.release("lib", version, **release)
        moves = judge(uv(entry("lib", "1.0.0", index.url)), uv(entry("lib", version, index.url))).moves
        mandate = a_mandate(project=Project(hosts=(index.endpoint,)))
        check = dependencies.releases(mandate, Git(repository.path / ".git"), "HEAD", moves, datetime.now(UTC))
    assert (check.passed, check.clause) == (not clause, clause)


def test_an_index_that_serves_only_html_is_read_too(judge, repository):
    with Index() as index:
        link = b'<a href="../../f/lib-1.0.1.tar.gz#sha256=aa" data-yanked="">lib-1.0.1.tar.gz</a>'
        index.pages["/simple/lib/"] = ("text/html", link)
        moves = judge(uv(entry("lib", "1.0.0", index.url)), uv(entry("lib", "1.0.1", index.url))).moves
        asking = a_mandate(project=Project(hosts=(index.endpoint,))), Git(repository.path / ".git"), "HEAD", moves
        assert dependencies.releases(*asking, datetime.now(UTC)).reason == "lib 1.0.1 is yanked"
        index.pages["/simple/lib/"] = ("text/html", b"<h1>Back soon</h1>")
        with pytest.raises(Outage):
            dependencies.releases(*asking, datetime.now(UTC))
