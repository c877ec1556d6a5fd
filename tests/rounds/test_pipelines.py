"""What `locum init --forge` writes."""

import json
import os
import re
import subprocess
import sys
from datetime import date
from importlib import metadata
from pathlib import Path

import jsonschema
import pytest
import yaml

from locum.cli import build_parser
from locum.rounds import pipelines
from locum.rounds.fitting import forge
from locum.rounds.fitting.hosting import initialise_for
from locum.rounds.pipelines import including
from locum.rounds.pipelines.plan import render
from locum.rounds.pipelines.source import Source
from locum.rules import mandate_text, scope
from locum.rules.errors import BadInput
from locum.rules.mandate import Agent, Agents, CloudRun, Release
from locum.rules.notices import Notify
from locum.system import clock, toolbox
from locum.system.git import Git
from tests.support.pipelines import SOURCE, documents, locum_commands
from tests.support.repository import a_mandate
from tests.support.shared import shared

KINDS = ("gitlab", "github", "gitea")
TODAY = date(2027, 1, 4)
AGENTS = Agents(author=Agent(model="a:b", key="AUTHOR_KEY"), witness=Agent(duo="Locum witness", key="JUDGE_KEY"))
CLOUD = CloudRun(project="p", region="r", service="s", repository="r.example/x", provider="projects/1/providers/ci")
NOTIFY = Notify(urls=("LOCUM_NOTIFY_CHAT",), heartbeat="LOCUM_NOTIFY_BEAT")
MANDATES = {
    "plain": a_mandate(),
    "cloud": a_mandate(agents=AGENTS, release=Release(target="cloud-run", cloud_run=CLOUD, secrets=("DB",))),
    "publish": a_mandate(
        agents=AGENTS, release=Release(target="publish", version="bump", secrets=("INDEX_TOKEN",)), notify=NOTIFY
    ),
    "local": a_mandate(release=Release(target="local", start="serve")),
}
OWN_CI = "stages: [build]\n\n# Ours\nbuild:\n  stage: build\n  script: make\n"


def write(top, kind, mandate="plain", files=None):
    for name, text in (files or {}).items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    return pipelines.write(top, kind, MANDATES[mandate], None, Source(SOURCE), TODAY)


@pytest.mark.parametrize("mandate", MANDATES)
def test_gitlab_files_pass_gitlabs_schema(tmp_path, mandate):
    validator = jsonschema.Draft7Validator(json.loads(shared("schemas/gitlab-ci.schema.json").read_text()))
    write(tmp_path, "gitlab", mandate, {".gitlab-ci.yml": OWN_CI})
    found = [each for path in tmp_path.glob(".gitlab/locum/*.yml") for each in documents(path)]
    found += documents(tmp_path / ".gitlab-ci.yml")
    found += [yaml.safe_load(render("gitlab/approvals.yml", waiting=cases)) for cases in ({}, {"a-1": "1" * 40})]
    assert len(found) == 9
    assert [error.message for each in found for error in validator.iter_errors(each)] == []
    assert not validator.is_valid({"job": {"script": "x", "environment": {"name": "e", "action": "borrow"}}})


@pytest.mark.slow
def test_workflows_pass_actionlint_and_zizmor(tmp_path):
    paths = []
    for kind in ("github", "gitea"):
        for mandate in MANDATES:
            write(tmp_path / kind / mandate, kind, mandate)
            paths.append(tmp_path / kind / mandate / f".{kind}/workflows/locum.yml")
    careless = tmp_path / "careless.yml"
    careless.write_text(paths[0].read_text().replace('"$BASE"', "${{ github.event.pull_request.title }}"))
    actionlint = [toolbox.install(["actionlint=1.7.12"]) / "bin/actionlint"]
    zizmor = [Path(sys.executable).with_name("zizmor"), "--offline", "--strict-collection"]
    for checker in (actionlint, zizmor):
        good, bad = (
            subprocess.run([*checker, *files], capture_output=True, text=True, check=False, cwd=tmp_path)
            for files in (paths, [careless])
        )
        assert good.returncode == 0, good.stdout + good.stderr
        assert (bool(bad.returncode), "pull_request.title" in bad.stdout) == (True, True)


@pytest.mark.parametrize("kind", KINDS)
def test_every_locum_command_parses_and_every_file_is_protected(tmp_path, kind):
    files = [file.path for file in write(tmp_path, kind, "cloud").files]
    text = "".join((tmp_path / path).read_text() for path in files)
    text += render("gitlab/approvals.yml", waiting={"a-1": "1" * 40}) if kind == "gitlab" else ""
    parser = build_parser()
    parsed = [vars(parser.parse_args(words)) for words in locum_commands(text)]
    assert [one["stage"] for one in parsed if "stage" in one] == ["test", "witness", "land", "release"]
    assert {one["_command"].__name__ for one in parsed} >= {"run", "verify", "logbook", "check", "approve"}
    assert {scope.forbidding_clause(a_mandate(), path) for path in files} <= {
        "protected.ci",
        "protected.agent-instructions",
    }
    assert all(re.search(r"@[0-9a-f]{40} ", line) for line in text.splitlines() if "uses:" in line)
    assert f"] @ {SOURCE}'" in text


@pytest.mark.parametrize("kind", ["github", "gitea"])
def test_each_job_of_a_workflow_gets_its_own_secrets_and_no_more(tmp_path, kind):
    write(tmp_path, kind, "publish")
    jobs = documents(tmp_path / f".{kind}/workflows/locum.yml")[0]["jobs"]
    ledger = {"LOCUM_LEDGER_KEY", "LOCUM_FORGE_TOKEN"}
    given = {name: set(re.findall(r"secrets\.(\w+)", str(job))) for name, job in jobs.items()}
    assert {name: secrets for name, secrets in given.items() if secrets} == {
        "test": {"AUTHOR_KEY"},
        "witness": {"LOCUM_WITNESS_KEY", "JUDGE_KEY"},
        "land": {*ledger, *NOTIFY.variables},
        "release": {*ledger, *NOTIFY.variables, "INDEX_TOKEN"},
        "approve": ledger,
    }
    assert all("!cancelled()" in jobs[name]["if"] for name in ("witness", "land", "release", "logbook"))
    assert all(job["name"] == f"locum-{name}" for name, job in jobs.items())
    if kind == "github":
        assert [job["environment"] for name, job in jobs.items() if given[name]] == [
            f"locum-{stage}" for stage in ("test", "witness", "land", "release", "land")
        ]


def test_only_a_cloud_release_gets_an_identity_token_and_a_local_one_no_job(tmp_path):
    for mandate in MANDATES:
        notices = write(tmp_path / mandate, "gitlab", mandate).notices
        jobs = documents(tmp_path / mandate / ".gitlab/locum/round.yml")[0]
        assert ("locum-release" in jobs) == (mandate in ("cloud", "publish"))
        assert any("from cron" in notice for notice in notices) == (mandate == "local")
        tokens = {name: job["id_tokens"] for name, job in jobs.items() if "id_tokens" in job}
        token = {"LOCUM_ID_TOKEN": {"aud": "https://iam.googleapis.com/projects/1/providers/ci"}}
        assert tokens == ({"locum-release": token} if mandate == "cloud" else {})


def test_init_names_the_forge_and_the_logins_that_are_this_servers(repository):
    repository.git("remote", "add", "origin", "https://ada:hush@gitlab.example/acme/web/shop.git")
    repository.commit(by="7-grace@users.noreply.gitlab.example")
    repository.commit(by="8+mallory@users.noreply.github.com")
    said = repository.locum("init", "--forge", "gitlab", "--source", SOURCE).stdout
    text = (repository.path / "MANDATE.md").read_text()
    mandate = mandate_text.parse(text)
    assert (mandate.forge.url, mandate.forge.project) == ("https://gitlab.example", "acme/web/shop")
    assert [person for person in mandate.maintainers if person.startswith("@")] == ["@grace"]
    keys = [path.read_text().split("\n")[1] for path in Path(os.environ["LOCUM_HOME"]).glob("keys/*")]
    assert (len(keys), [secret for secret in ("hush", *keys) if secret in said + text]) == (2, [])
    assert "--description 'Locum rounds'" in said


def test_nothing_is_overwritten_and_what_is_missing_is_still_written(repository):
    repository.commit()
    assert initialise_for(repository.path, "github", SOURCE, TODAY).pipeline.commands == ""
    repository.git("remote", "add", "origin", "git@github.example:acme/shop.git")
    repository.commit({".github/workflows/locum.yml": "# mine\n", ".github/locum/install.sh": None})
    again = repository.json("init", "--forge", "github", "--source", SOURCE)
    assert again["table"] == '[forge]\nkind = "github"\nurl = "https://github.example"\nproject = "acme/shop"'
    assert [file["outcome"] for file in again["pipeline"]["files"]] == ["kept", "written"]
    assert repository.git("status", "--short") == "?? .github/locum/"


def test_a_mandate_for_another_forge_is_refused(repository):
    repository.commit()
    repository.git("remote", "add", "origin", "git@github.example:acme/shop.git")
    initialise_for(repository.path, "github", SOURCE, TODAY)
    with pytest.raises(BadInput, match="names github"):
        initialise_for(repository.path, "gitlab", SOURCE, TODAY)
    assert not (repository.path / ".gitlab").exists()


@pytest.mark.parametrize(
    ("kind", "origin", "expected"),
    [
        ("gitlab", "git@Git.example:a/b/c.git", ("https://git.example", "a/b/c")),
        ("gitlab", "ssh://git@git.example:2222/a/b.git/", ("https://git.example", "a/b")),
        ("gitlab", "https://user:p@ss@git.example:8443/a/b", ("https://git.example:8443", "a/b")),
        ("gitea", "http://git.example/forge/a/b.git", ("http://git.example/forge", "a/b")),
        ("github", "ssh://git@ssh.github.com:443/a/b.git", ("https://github.com", "a/b")),
        ("github", "https://git.example/a/$(b)", None),
        ("gitlab", "/srv/git/a/b.git", None),
        ("gitlab", "file:///srv/git/a/b.git", None),
    ],
)
def test_the_forge_is_read_from_origin(repository, kind, origin, expected):
    repository.git("remote", "add", "origin", origin)
    found = forge.of_origin(Git(repository.path), kind)
    assert (found and (found.url, found.project)) == expected


@pytest.mark.parametrize(
    "source",
    [
        "locum",
        "locum==1",
        "git+https://git.example/l.git@main",
        SOURCE.replace("//", "//a:b@"),
        "https://f.example/l.whl",
    ],
)
def test_a_source_that_can_change_is_refused_before_anything_is_written(repository, source):
    repository.commit()
    with pytest.raises(BadInput, match="one exact version"):
        initialise_for(repository.path, "gitlab", source, TODAY)
    assert (repository.git("status", "--short"), Path(os.environ["LOCUM_HOME"], "keys").exists()) == ("", False)


@pytest.mark.parametrize(
    ("record", "address"),
    [
        ({"url": "https://git.example/locum.git", "vcs_info": {"vcs": "git", "commit_id": "a" * 40}}, SOURCE),
        (
            {"url": "https://f.example/l.whl", "archive_info": {"hashes": {"sha256": "b" * 64}}},
            f"https://f.example/l.whl#sha256={'b' * 64}",
        ),
        ({"url": "ssh://git@git.example/locum.git", "vcs_info": {"vcs": "git", "commit_id": "a" * 40}}, None),
        ({"url": "file:///home/ada/locum", "dir_info": {}}, None),
    ],
)
def test_the_source_is_where_this_installation_came_from_if_a_runner_can_fetch_that(monkeypatch, record, address):
    monkeypatch.setattr(metadata.PathDistribution, "read_text", lambda *_: json.dumps(record))
    assert Source.find(None).address == address


@pytest.mark.slow
def test_the_install_script_installs_the_packed_copy_and_reads_nothing_of_the_projects(repository, tmp_path):
    repository.commit({"pip.py": "raise SystemExit(9)", "uv.toml": "broken", ".python-version": "2.7"})
    initialise_for(repository.path, "gitlab", None, clock.now().date())
    env = os.environ | {"TMPDIR": str(tmp_path), "PATH": f"{sys.base_prefix}/bin:{os.environ['PATH']}"}
    options = {"cwd": repository.path, "env": env, "capture_output": True, "text": True, "timeout": 900}
    done = subprocess.run(["sh", ".gitlab/locum/install.sh"], check=False, **options)
    assert done.returncode == 0, done.stderr
    installed = Path(done.stdout.strip(), "locum")
    assert installed.is_relative_to(tmp_path)
    subprocess.run([installed, "init", "--forge", "github"], check=True, **options)
    assert len(list(repository.path.glob(".github/locum/locum-*.whl"))) == 1


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("own", "before"),
    [
        ("", []),
        ("include:\n", []),
        ("include: []\n", []),
        ("include: a.yml # first\n", ["a.yml"]),
        ("include: [a.yml,\n  b.yml]\n", ["a.yml", "b.yml"]),
        ("include:\n- a.yml\n", ["a.yml"]),
        ("include:\n    # é\n    - local: a.yml\n", [{"local": "a.yml"}]),
        ("include: {local: a.yml}\n", [{"local": "a.yml"}]),
        ("include:\n  project: a/b\n  file:\n    - c.yml\n\n", [{"project": "a/b", "file": ["c.yml"]}]),
        ("\ufeffspec:\n  inputs: {}\n---\ninclude:\n  - a.yml\n", ["a.yml"]),
    ],
)
def test_the_include_joins_a_file_in_any_style_and_the_rest_stays(own, before, newline):
    rest = "# Ours\njob:\n  script: !reference [.a, script]".replace("\n", newline)
    edited = including.add((own.replace("\n", newline) + rest).encode(), "{local: ours.yml}").decode()
    assert rest in edited
    assert edited.count("\n") == edited.count(newline)
    assert list(yaml.load_all(edited, yaml.BaseLoader))[-1]["include"] == [{"local": "ours.yml"}, *before]


@pytest.mark.parametrize("own", ["job: [", "- a\n", "{job: {script: x}}", ".a: &a [x.yml]\ninclude: *a\n"])
def test_a_file_that_cannot_be_joined_safely_is_left_as_it_is(tmp_path, own):
    made = write(tmp_path, "gitlab", files={".gitlab-ci.yml": own})
    assert (tmp_path / ".gitlab-ci.yml").read_text() == own
    assert "Add this to its `include` list" in made.notices[0]


@pytest.mark.parametrize("own", [None, OWN_CI])
def test_a_second_run_changes_nothing(tmp_path, own):
    write(tmp_path, "gitlab", files=own and {".gitlab-ci.yml": own})
    assert {file.outcome for file in write(tmp_path, "gitlab").files} == {"current"}


def test_a_projects_own_pages_site_and_workflows_are_not_displaced(tmp_path):
    write(tmp_path, "gitlab", files={".gitlab-ci.yml": "pages:\n  script: make site\n"})
    assert "pages" not in documents(tmp_path / ".gitlab/locum/round.yml")[0]["locum-logbook"]
    write(tmp_path, "gitea", files={".github/workflows/ci.yml": ""})
    assert ((tmp_path / ".github/workflows/locum.yml").exists(), (tmp_path / ".gitea").exists()) == (True, False)
