"""GitLab's AI Catalog: finds a flow that is enabled in a project, and publishes flows and agents."""

from collections.abc import Iterator
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct

from locum.agents.flows import ChatAgent
from locum.rules.errors import BadInput, Outage
from locum.rules.forge import Forge
from locum.rules.text import one_line, some
from locum.system.forge_api import MAX_PAGES, Api, segment

T = TypeVar("T")
Change = Literal["created", "updated", "current"]


class Project(Struct):
    id: int
    path_with_namespace: str
    default_branch: str


class _More(Struct, rename="camel"):
    has_next_page: bool
    end_cursor: str | None


class _Page(Struct, Generic[T], rename="camel"):
    nodes: list[T]
    page_info: _More


class _Named(Struct):
    id: str
    name: str


class _Enabled(Struct):
    id: str
    item: _Named | None


class _Tools(Struct):
    nodes: list[_Named]


class _Version(Struct, rename="camel"):
    definition: str | None = None
    system_prompt: str | None = None
    tools: _Tools | None = None


class _Home(Struct):
    id: str


class _Item(_Named, rename="camel"):
    project: _Home | None
    latest_version: _Version | None


class _Payload(Struct):
    errors: list[str]
    item: _Named | None = None


_VERSION = """latestVersion { ... on AiCatalogFlowVersion { definition }
... on AiCatalogAgentVersion { systemPrompt tools { nodes { id name } } } }"""


class Catalog:
    """`variable` is the token's name in messages."""

    def __init__(self, forge: Forge | None, token: str, variable: str) -> None:
        if not forge or forge.kind != "gitlab":
            raise BadInput('Duo flows need a [forge] with kind = "gitlab"')
        self.api = Api(f"{forge.url.rstrip('/')}/api/v4", token, variable=variable)
        self.project = self.api.get(f"/projects/{segment(forge.project)}", Project)
        self._gid = f"gid://gitlab/Project/{self.project.id}"

    def consumer(self, flow: str) -> int:
        """The number by which a flow is started here. `flow` is its name, or that number."""
        enabled = [(each.id.rpartition("/")[2], each.item.name) for each in self._enabled() if each.item]
        found = [number for number, name in enabled if flow in (number, name)]
        if len(found) > 1:
            raise BadInput(f"several flows are named {flow}", f"Give one's number as `duo`: {some(found)}.")
        if not found:
            raise BadInput(
                f"no flow {flow} is enabled in {self.project.path_with_namespace}",
                "Run `locum flows --sync`, or enable it in the AI Catalog.",
            )
        return int(found[0])

    def publish(self, name: str, content: str | ChatAgent) -> tuple[str, Change]:
        """A flow's YAML or a chat agent, as a private item of this project. Gives the item's id."""
        kind = "Flow" if isinstance(content, str) else "Agent"
        arguments = f"search: $search, itemTypes: [{kind.upper()}]"
        fields = f"id name project {{ id }} {_VERSION}"
        items = self._each("aiCatalogItems", "$search: String", arguments, fields, _Item, search=name)
        # Anybody can publish an item of the same name.
        item = next((each for each in items if each.name == name and each.project == _Home(self._gid)), None)
        if item and item.latest_version and _is_same(item.latest_version, content):
            return item.id, "current"
        values = self._values(name, content) | {"release": True}
        if item:
            self._mutate(f"{kind}Update", name, values | {"id": item.id, "versionBump": "PATCH"})
            return item.id, "updated"
        made = self._mutate(f"{kind}Create", name, values | {"name": name, "projectId": self._gid, "public": False})
        if not made:
            raise Outage(f"{self.api.host} did not say that it made {name}")
        return made.id, "created"

    def enable(self, item: str, name: str) -> None:
        if not any(each.item and each.item.id == item for each in self._enabled()):
            self._mutate("ItemConsumerCreate", name, {"itemId": item, "target": {"projectId": self._gid}}, result="")

    def _values(self, name: str, content: str | ChatAgent) -> dict[str, Any]:
        if isinstance(content, str):
            return {
                "description": f"{name}: Locum starts it and reads its answer. It only reads.",
                "definition": content,
            }
        known = {tool.name: tool.id for tool in self._each("aiCatalogBuiltInTools", "", "", "id name", _Named)}
        if missing := [tool for tool in content.tools if tool not in known]:
            raise BadInput(f"{self.api.host} has no tool {some(missing)}", f"Take it out of the file of {name}.")
        tools = [known[tool] for tool in content.tools]
        return {"description": content.description, "systemPrompt": content.system_prompt, "tools": tools}

    def _enabled(self) -> Iterator[_Enabled]:
        declared, arguments = "$project: ProjectID!", "projectId: $project"
        fields = "id item { id name }"
        return self._each("aiCatalogConfiguredItems", declared, arguments, fields, _Enabled, project=self._gid)

    def _each(self, root: str, declared: str, arguments: str, fields: str, row: type[T], **given: str) -> Iterator[T]:
        selection = f"nodes {{ {fields} }} pageInfo {{ hasNextPage endCursor }}"
        query = f"query($after: String {declared}) {{ {root}(after: $after {arguments}) {{ {selection} }} }}"
        after = None
        for _ in range(MAX_PAGES):
            page = self.api.graphql(query, dict[str, _Page[row]], after=after, **given)[root]  # type: ignore[valid-type]
            yield from page.nodes
            if not page.page_info.has_next_page:
                return
            after = page.page_info.end_cursor
        raise Outage(f"{self.api.host} lists more than the limit of {MAX_PAGES} pages for {root}")

    def _mutate(self, what: str, name: str, values: dict[str, Any], result: str = "item { id name }") -> _Named | None:
        mutation = f"mutation($input: AiCatalog{what}Input!) {{ aiCatalog{what}(input: $input) {{ errors {result} }} }}"
        payload = self.api.graphql(mutation, dict[str, _Payload], input=values)[f"aiCatalog{what}"]
        if payload.errors:
            raise BadInput(
                f"{self.api.host} refused {name}: {one_line('; '.join(payload.errors), 300)}",
                "Publishing takes the Maintainer role. Enabling may take it in the top-level group too.",
            )
        return payload.item


def _is_same(version: _Version, content: str | ChatAgent) -> bool:
    if isinstance(content, str):
        return version.definition == content
    tools = {tool.name for tool in version.tools.nodes} if version.tools else set()
    return (version.system_prompt, tools) == (content.system_prompt, set(content.tools))
