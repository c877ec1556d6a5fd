"""The Duo files that `locum init --forge gitlab` writes, `locum flows`, and a bug fixed through flows."""

import json
from datetime import date
from typing import get_args

import jsonschema
import pytest
import yaml

from locum.agents import briefs, flows
from locum.rounds import cataloguing, doctor, people, pipelines
from locum.rounds.journal import Journal
from locum.rounds.pipelines.duo import CHAT_AGENT, FLOWS
from locum.rounds.pipelines.source import Source
from locum.rounds.round import Round
from locum.rounds.site import Site
from locum.rules.errors import BadInput
from locum.rules.forge import TOKEN
from locum.rules.usage import Role
from tests.support.advisories import publish
from tests.support.authoring import NEW_TEST, OLD_TEST, RIGHT, WRONG
from tests.support.duo import Duo, answering
from tests.support.pipelines import SOURCE
from tests.support.repository import ADA, a_mandate
from tests.support.shared import shared

AUTHOR, WITNESS, *_ = FLOWS
AGENTS = "[agents]\n" + "".join(
    f'{seat} = {{ duo = "Locum {seat}", key = "DUO_TOKEN" }}\n' for seat in ("author", "witness")
)


def write(top, **mandate):
    return pipelines.write(top, "gitlab", a_mandate(**mandate), None, Source(SOURCE), date(2027, 1, 4))


@pytest.fixture
def gitlab(practice, monkeypatch):
    with Duo(practice, monkeypatch) as duo:
        duo.tools = ["run_command", *flows.CHAT_TOOLS]
        monkeypatch.setenv(TOKEN, duo.token)
        table = f'[forge]\nkind = "gitlab"\nurl = "{duo.forge.url}"\nproject = "acme/shop"\n'
        practice.found(
            more=table + AGENTS, powers='bug-fix = "hands-off"', test="python3 -m unittest discover -s tests"
        )
        write(practice.path)
        yield duo


def with_origin(practice):
    origin = practice.path.with_name("acme") / "shop.git"
    practice.git("clone", "--quiet", "--bare", ".", origin)
    practice.git("remote", "add", "origin", origin)


def test_the_flows_pass_gitlabs_schema_hold_every_prompt_and_only_read(tmp_path):
    validator = jsonschema.Draft7Validator(json.loads(shared("schemas/gitlab-duo-flow_v2.schema.json").read_text()))
    tools = json.loads(shared("schemas/gitlab-duo-tools.json").read_text())
    write(tmp_path)
    said = ""
    for path in FLOWS:
        flow = yaml.safe_load(text := (tmp_path / path).read_text())
        validator.validate(flow | {"yaml_definition": text})
        assert flows.faults(text) == []
        assert ("user_rule" in text) == (path == AUTHOR)
        said += flow["prompts"][0]["prompt_template"]["system"]
    assert [role for role in get_args(Role) if briefs.prompts(role) not in said] == []
    assert {(tools[name]["read_only"], tools[name]["least_privilege"]) for name in flows.CHAT_TOOLS} == {
        (True, "read_only_gitlab")
    }


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("- gitlab_blob_search", "- run_command", "run_command is not one of the read-only tools"),
        ("- gitlab_blob_search", "- create_issue_note: {internal: true}", "create_issue_note is not"),
        ("to: end", "to: nowhere", "a route names nowhere"),
        ("to: end", "to: witness", "no route reaches end"),
        ("to: end", "condition: {input: x, routes: {a: end, b: gone}}", "a route names gone"),
        ("- from: witness", "- from: other", "no route leaves witness"),
        ("entry_point: witness", "inputs: []", "entry_point"),
        ("- prompt_id: witness", "- prompt_id: other", "which the flow lacks"),
        ("as: brief", "as: goal", "uses brief, which is not among its inputs"),
        ("{{ brief }}", "{{ brief", "cannot be read"),
        ("type: AgentComponent", "type: HumanInputComponent", "waits for a person"),
        ("routers:", "include: [{item_id: '1'}]\nrouters:", "other agents"),
        ("routers:", "#" * 40_000 + "\nrouters:", "larger than"),
        ("routers:", "routers: [", "cannot be read"),
    ],
    ids=lambda text: text[:20],
)
def test_what_the_schema_lets_through_is_caught(old, new, fault):
    assert fault in "\n".join(flows.faults(flows.definition("witness").replace(old, new)))


def test_the_notes_come_from_the_mandate_and_a_projects_own_stay_untouched(tmp_path):
    never = {"logins": ("src/auth/**", "*.pem", "!demo.pem")}
    write(tmp_path, never=never)
    assert "- To test: `uv run --no-sync pytest`\n" in (notes := (tmp_path / "AGENTS.md").read_text())
    assert "(never.logins): `src/auth/**`, `*.pem`" in notes
    review = yaml.safe_load((tmp_path / ".gitlab/duo/mr-review-instructions.yaml").read_text())["instructions"]
    assert {"src/auth/**/*", "**/*.pem", "!**/demo.pem"} <= set(review[1]["fileFilters"])
    (tmp_path / "AGENTS.md").write_text("Ours\n")
    again = write(tmp_path, never=never)
    assert ((tmp_path / "AGENTS.md").read_text(), "own AGENTS.md" in again.notices[0]) == ("Ours\n", True)
    assert {file.outcome for file in again.files} == {"current"}


@pytest.mark.slow
def test_sync_publishes_only_what_changed_and_nothing_that_is_faulty(practice, gitlab):
    with_origin(practice)
    strangers = gitlab.add("Locum witness", "gid://gitlab/Project/666", definition="theirs")

    def sync():
        return [item.catalog for item in cataloguing.review(practice.path, sync=True).items]

    def seated():
        return [sign.passed for sign in doctor.examine(practice.path).checks if sign.name.endswith(" agent")]

    gitlab.may_enable = False
    with pytest.raises(BadInput, match="refused Locum author: You have insufficient"):
        sync()
    gitlab.may_enable = True
    assert (sync(), len(gitlab.enabled), strangers in gitlab.enabled) == (["current"] * 5, 5, False)
    gitlab.mutations.clear()
    for path in (WITNESS, CHAT_AGENT):
        practice.write({path: (practice.path / path).read_text().replace("You ", "Now you ", 1)})
    assert sync() == ["current", "updated", "current", "current", "updated"]
    practice.write({CHAT_AGENT: (practice.path / CHAT_AGENT).read_text().replace("get_issue", "run_command")})
    assert "run_command is not one of" in practice.locum("flows", "--sync", expect=1).stdout
    assert gitlab.mutations == ["aiCatalogFlowUpdate", "aiCatalogAgentUpdate"]
    assert gitlab.items[strangers]["latestVersion"] == {"definition": "theirs"}
    assert seated() == [True, True]
    del gitlab.enabled[1:]
    assert seated() == [True, False]


@pytest.mark.slow
def test_a_report_gets_both_keys_through_flows_alone(practice, gitlab):
    mandate = practice.mandate().replace('setup = "uv sync --locked"\n', "")
    practice.commit({"MANDATE.md": mandate, "app.py": WRONG, "tests/test_old.py": OLD_TEST}, days_ago=90)
    publish()
    gitlab.enabled += [gitlab.add(name) for name in FLOWS.values()]
    edits = {"reproduce": [{"path": "tests/test_new.py", "new": NEW_TEST}], "fix": [{"path": "app.py", "new": RIGHT}]}
    gitlab.script = lambda goal: [answering(True, edits=edits.get(goal.split()[2], []))]
    journal = Journal(Site.open(practice.path), writes=True)
    journal.update(lambda: people.file_report(journal, ADA, "double(3) is 5", "", {}))
    Round(journal, journal.site.handoff).merge_all(scanning=False)
    jobs = [(run["goal"].split()[2], run["ai_catalog_item_consumer_id"]) for run in gitlab.runs]
    assert jobs == [("triage", 1), ("reproduce", 1), ("fix", 1), ("witness", 2)]
    assert "+++ b/tests/test_new.py" in gitlab.runs[2]["goal"]
    (keyed,) = journal.state.keyed.values()
    assert (journal.site.git.read(keyed.change.head, "app.py").decode(), bool(keyed.key2)) == (RIGHT, True)
    assert [event["run"]["session"] for event in practice.events("agent-ran")] == ["1", "2", "3", "4"]
