"""The stand-ins are checked against what others say of the real forges: python-gitlab, and GitHub's OpenAPI."""

import json
import re
from datetime import UTC, datetime, timedelta

import gitlab
import jsonschema
import msgspec
import pytest

from locum.forges.hosts.protocol import NewIssue
from locum.rules.quiet import quiet
from locum.system.forge_api import Api
from tests.support.hosts import hosted_project
from tests.support.shared import shared

pytestmark = pytest.mark.slow

# GitHub documents these, but the subset of its description leaves them out.
UNDESCRIBED = re.compile(r"/(orgs|users?)/.*|/graphql|.*/rules/branches/.*")


def test_python_gitlab_works_on_the_stand_in(tmp_path):
    with hosted_project("gitlab", tmp_path) as hosted:
        base, head = hosted.push({"a": "1"}), hosted.push({"a": "2"}, "locum/one")
        with pytest.raises(gitlab.GitlabAuthenticationError):
            gitlab.Gitlab(hosted.forge.url, private_token="wrong").auth()
        client = gitlab.Gitlab(hosted.forge.url, private_token=hosted.token, timeout=120)
        client.auth()
        assert client.user.id == hosted.accounts["bot"].id
        assert client.users.list(username="ada")[0].id == hosted.accounts["ada"].id
        assert client.personal_access_tokens.get("self").scopes == ["api"]
        project = client.projects.get("acme/shop")
        assert [found.id for found in client.groups.get("acme", lazy=True).projects.list()] == [project.id]

        for number in range(21):
            issue = project.issues.create({"title": f"Issue {number}", "labels": ["bug"]})
        assert [found.iid for found in project.issues.list(get_all=True)] == list(range(21, 0, -1))
        issue.state_event = "close"
        issue.save()
        issue.notes.create({"body": "Done"})
        assert project.issues.get(21).state == "closed"
        assert [note.body for note in issue.notes.list() if not note.system] == ["Done"]
        assert [(event.action, event.label["name"]) for event in issue.resourcelabelevents.list()] == [("add", "bug")]
        assert project.labels.create({"name": "a/b", "color": "#cccccc"}).name == project.labels.get("a/b").name

        request = project.mergerequests.create({"source_branch": "locum/one", "target_branch": "main", "title": "One"})
        for sha, status in ((head, 405), (base, 409)):
            with pytest.raises(gitlab.GitlabError) as refused:
                request.merge(sha=sha)
            assert refused.value.response_code == status
        request.merge(sha=head)
        assert (request.state, request.merge_commit_sha) == ("merged", project.branches.get("main").commit["id"])
        assert [event.action_name for event in project.events.list(get_all=True)][:2] == ["pushed to", "accepted"]
        hosted.set_check(head, "test", "passed")
        assert [status.status for status in project.commits.get(head, lazy=True).statuses.list()] == ["success"]

        release = project.releases.create({"tag_name": "v1", "ref": head})
        package = project.generic_packages.upload("locum", "v1", "a.txt", data=b"text")
        release.links.create({"name": "a.txt", "url": f"{client.api_url}/projects/7/packages/generic/locum/v1/a.txt"})
        assert (package.file_name, hosted.releases()) == ("a.txt", {"v1": {"a.txt": b"text"}})
        assert project.tags.get("v1").commit["id"] == head
        project.deployments.create(
            {"environment": "live", "sha": head, "ref": "main", "tag": False, "status": "failed"}
        )
        assert hosted.deployments(head) == [("live", False)]
        hosted.add_schedule()
        schedule = project.pipelineschedules.list()[0]
        schedule.take_ownership()
        schedule.active = False
        schedule.save()
        assert [found.active for found in project.pipelineschedules.list()] == [False, True]
        hosted.protect()
        assert project.protectedbranches.get("main").allow_force_push is False


class Description:
    def __init__(self, path):
        self.spec = json.loads(path.read_bytes())

    def resolved(self, node):
        if "$ref" in node:
            *_, section, name = node["$ref"].split("/")
            return self.resolved(self.spec["components"][section][name])
        if "allOf" in node:
            parts = [self.resolved(part) for part in node["allOf"]]
            fields = {name: field for part in parts for name, field in part.get("properties", {}).items()}
            return node | {"properties": fields, "required": [it for part in parts for it in part.get("required", ())]}
        return node

    def operation(self, method, path):
        """The most literal path that fits."""
        for template, methods in sorted(self.spec["paths"].items(), key=lambda row: -len(re.sub("{.*?}", "", row[0]))):
            pattern = re.sub(r"\{\w+\}", "[^/]+", re.sub(r"\{(ref|branch)\}$", ".+", template))
            if method.lower() in methods and re.fullmatch(pattern, path):
                return methods[method.lower()]
        return pytest.fail(f"GitHub has no {method} {path}")

    def body(self, holder):
        return self.resolved(holder)["content"]["application/json"]["schema"]

    def check(self, value, schema, *, whole):
        """No field may be unknown. Unless `whole`, required ones may be missing."""
        schema = self.resolved(schema)
        if value is None:
            assert schema.get("nullable"), schema
        elif choices := schema.get("oneOf") or schema.get("anyOf"):
            assert any(self._fits(value, choice, whole) for choice in choices), value
        else:
            jsonschema.validate(
                value, {key: schema[key] for key in ("type", "enum", *["required"] * whole) if key in schema}
            )
            for name, inner in value.items() if isinstance(value, dict) else ():
                assert name in schema.get("properties", ()), (name, schema)
                self.check(inner, schema["properties"][name], whole=whole)
            for inner in value if isinstance(value, list) else ():
                self.check(inner, schema["items"], whole=whole)

    def _fits(self, value, schema, whole):
        try:
            self.check(value, schema, whole=whole)
        except (AssertionError, jsonschema.ValidationError):
            return False
        return True

    def least(self, value, schema):
        """The reply with all left out, or null, that GitHub does not promise."""
        schema = self.resolved(schema)
        if schema.get("nullable"):
            return None
        if isinstance(value, list):
            return [self.least(inner, schema["items"]) for inner in value]
        if isinstance(value, dict):
            schema = next((self.resolved(it) for it in schema.get("oneOf", ()) if self._fits(value, it, False)), schema)
            kept = value.keys() & schema.get("required", ())
            return {name: self.least(value[name], schema["properties"][name]) for name in kept}
        return value


def tour(hosted):
    """Everything that Locum asks of a forge."""
    host, words, base = hosted.host(), quiet("Words"), hosted.push({"a": "1"})
    issue = host.open_issue(NewIssue(title=words, body=words, labels=("one",))).item
    host.edit(issue, title=words, body=words, add=["two"], remove=["one"], is_open=False)
    host.add_note(issue, words)
    host.ensure_labels(["two", "three"])
    for branch in ("forward", "pinned"):
        head = hosted.push({branch: "1"}, branch)
        request = host.open_request(branch, "main", words, words).item
        hosted.approve(request)
        base = host.merge(request.number, head, base, words)
        hosted.protect()
    hosted.set_check(head, "test", "passed")
    hosted.statuses.append((head, "test", "failure"))
    assert host.checks(head) == {"test": "failed"}
    hosted.add_schedule()
    for active in (False, True):
        host.switch_schedules(active=active)
        host.publish_release("v1", base, words, words, {"a": b"a"})
        host.record_deployment(base, "live", succeeded=active)
    since = datetime.now(UTC) - timedelta(days=1)
    host.feed("", since)
    hosted.is_app = True
    assert host.standing("main").account == hosted.accounts["bot"]
    for rows in (host.issues(author=hosted.accounts["ada"], since=since), host.issues(), host.notes(issue)):
        list(rows)
    assert len([*host.requests(branch="pinned"), *host.projects("acme")]) == 2
    hosted.is_app = False
    hosted.host().me()


def test_requests_and_replies_fit_githubs_description(tmp_path, monkeypatch):
    description = Description(shared("schemas/github-rest-subset.openapi.json"))
    exchanges, shapes, read = [], {}, Api.read
    monkeypatch.setattr(Api, "read", lambda *args: (shapes.update({len(exchanges) - 1: args[2]}), read(*args))[1])
    with hosted_project("github", tmp_path) as hosted:
        hosted.front.answer = lambda call: exchanges.append((call, hosted.answer(call))) or exchanges[-1][1]
        tour(hosted)
        asked = {(call.method, hosted.local_path(call)) for call, _ in exchanges}
        for method, pattern, _ in hosted.routes:
            assert any(method == used and re.fullmatch(pattern, path) for used, path in asked), pattern
    unpromised = set()
    for number, (call, reply) in enumerate(exchanges):
        path = re.sub("^/api(/v3|/uploads)?", "", call.path)
        if path == call.path or UNDESCRIBED.fullmatch(path):
            continue
        operation = description.operation(call.method, path)
        known = {it["name"]: it["schema"] for it in map(description.resolved, operation.get("parameters", ()))}
        for name, value in call.query.items():
            description.check(int(value) if value.isdigit() else value, known[name], whole=True)
        if call.json:
            description.check(call.json, description.body(operation["requestBody"]), whole=True)
        assert str(reply.status) in operation["responses"], call
        if reply.status in {200, 201}:
            schema = description.body(operation["responses"][str(reply.status)])
            description.check(reply.body, schema, whole=False)
            try:
                msgspec.convert(description.least(reply.body, schema), shapes.get(number, object))
            except msgspec.ValidationError as error:
                unpromised.add(f"{call.method} {path}: {error}")
    assert unpromised == set()
