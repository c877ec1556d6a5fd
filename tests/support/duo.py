"""A stand-in for GitLab's Flows API and AI Catalog, made from GitLab's documentation and source. No model runs."""

import json
import re
import subprocess

from locum.rules.forge import Forge
from locum.rules.mandate import Agent
from locum.system import forge_api
from tests.support.hosts_front import Front, Reply

PROJECT = "gid://gitlab/Project/7"
RUNS = "/api/v4/ai/duo_workflows/workflows"
MISSING = None


def step(status, *messages):
    """What one look at a run shows. A message is its type and content."""
    rows = [{"messageType": kind, "content": content} for kind, content in messages]
    return {"statusName": status, "latestCheckpoint": {"duoMessages": rows} if rows else None}


def finished(text):
    return step("finished", ("tool", "Read app.py"), ("agent", text))


def answering(ok, reason="Because.", **more):
    return finished("I have read it.\n" + json.dumps({"ok": ok, "reason": reason, **more}))


RUNNING = step("running")


class Duo:
    """A run shows its `steps` in turn, and the last one repeats. `script` may choose them by the goal."""

    def __init__(self, repository, patch):
        self.repository, self.front = repository, Front(self._answer)
        self.forge = Forge(kind="gitlab", url=self.front.url, project="acme/shop")
        self.token, self.tools, self.may_enable = "duo-token-0123456789", [], True
        self.items, self.enabled, self.runs, self.mutations, self.waits = {}, [], [], [], []
        patch.setenv("DUO_TOKEN", self.token)
        patch.setattr(forge_api, "pause", self.waits.append)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.front.stop()

    def add(self, name, project=PROJECT, kind="FLOW", **version):
        gid = f"gid://gitlab/Ai::Catalog::Item/{len(self.items) + 1}"
        self.items[gid] = {"id": gid, "name": name, "kind": kind, "project": {"id": project}, "latestVersion": version}
        return gid

    def agent(self, *steps, key="DUO_TOKEN", **settings):
        self.script = lambda _: steps
        if not self.enabled:
            self.enabled += [self.add(name) for name in ("Nightly", "Reviewer", "Locum author")]
        return Agent(duo="Locum author", key=key, **settings)

    def _answer(self, call):
        if call.headers.get("authorization") != f"Bearer {self.token}":
            return Reply(401, {"message": "401 Unauthorized"})
        if call.path == "/api/graphql":
            return Reply(200, self._graphql(call.json["query"], call.json["variables"]))
        if call.path == "/api/v4/projects/acme%2Fshop":
            return Reply(200, {"id": 7, "path_with_namespace": "acme/shop", "default_branch": "main"})
        if found := re.fullmatch(r"/api/v4/projects/7/repository/commits/(\w+)", call.path):
            command = ["git", "rev-list", "main"]
            commits = subprocess.check_output(command, cwd=self.repository.path, text=True).split()
            commit = commits[0] if found[1] == "main" else found[1]
            return Reply(200, {"id": commit}) if commit in commits else Reply(404, {"message": "404 Commit Not Found"})
        if (call.method, call.path) == ("POST", RUNS):
            if len(call.json["goal"]) > 16_384 or not 0 < call.json["ai_catalog_item_consumer_id"] <= len(self.enabled):
                return Reply(400, {"message": "400 Bad request"})
            self.runs.append(call.json | {"steps": list(self.script(call.json["goal"])), "stopped": False})
            return Reply(201, {"id": len(self.runs), "status": "created"})
        if not (found := re.fullmatch(rf"{RUNS}/(\d+)(/trace.jsonl)?", call.path)):
            return Reply(404, {"message": "404 Not Found"})
        number, trace = found.groups()
        run = self.runs[int(number) - 1]
        if trace:
            rows = ((run["steps"][0] or RUNNING)["latestCheckpoint"] or {}).get("duoMessages", [])
            lines = (json.dumps({"message_type": row["messageType"], "content": row["content"]}) for row in rows)
            return Reply(200, "\n".join(lines).encode())
        run["stopped"] = (call.method, call.json) == ("PATCH", {"status_event": "stop"})
        return Reply(200, {})

    def _graphql(self, query, variables):
        assert set(re.findall(r"\$(\w+):", query)) == set(variables)
        assert query.count("{") == query.count("}")
        root = re.search(r"\{ (\w+)", query)[1]
        if query.startswith("mutation"):
            self.mutations.append(root)
            return {"data": {root: {"errors": []} | self._mutate(root, variables["input"])}}
        if root == "duoWorkflowWorkflows":
            steps = self.runs[int(variables["id"].removeprefix("gid://gitlab/Ai::DuoWorkflows::Workflow/")) - 1][
                "steps"
            ]
            shown = steps.pop(0) if len(steps) > 1 else steps[0]
            return {"data": {root: {"nodes": [shown]}}} if shown else {"errors": [{"message": "Workflow not found"}]}
        if root == "aiCatalogItems":
            kind = re.search(r"itemTypes: \[(\w+)", query)[1]
            rows = [
                item for item in self.items.values() if variables["search"] in item["name"] and item["kind"] == kind
            ]
        elif root == "aiCatalogBuiltInTools":
            rows = [
                {"id": f"gid://gitlab/Ai::Catalog::BuiltInTool/{n}", "name": name} for n, name in enumerate(self.tools)
            ]
        else:
            assert (root, variables["project"]) == ("aiCatalogConfiguredItems", PROJECT)
            consumer = "gid://gitlab/Ai::Catalog::ItemConsumer"
            rows = [{"id": f"{consumer}/{n}", "item": self.items[item]} for n, item in enumerate(self.enabled, 1)]
        end = int(variables["after"] or 0) + 2
        more = {"hasNextPage": end < len(rows), "endCursor": str(end)}
        return {"data": {root: {"nodes": rows[end - 2 : end], "pageInfo": more}}}

    def _mutate(self, root, given):
        if root == "aiCatalogItemConsumerCreate":
            self.enabled += [given["itemId"]] * self.may_enable
            return {} if self.may_enable else {"errors": ["You have insufficient permissions"]}
        assert given["release"]
        kind = "FLOW" if "Flow" in root else "AGENT"
        version = {key: given[key] for key in ("definition", "systemPrompt") if key in given}
        if kind == "AGENT":
            tools = [{"id": gid, "name": self.tools[int(gid.rpartition("/")[2])]} for gid in given["tools"]]
            version["tools"] = {"nodes": tools}
        if root.endswith("Create"):
            assert given["public"] is False
        item = self.items[given.get("id") or self.add(given["name"], given["projectId"], kind)]
        item["latestVersion"] = version
        return {"item": item}
