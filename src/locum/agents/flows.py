"""GitLab Duo flows and a chat agent, made from the same prompts as the other back ends, and a check of a flow."""

from collections.abc import Iterator
from typing import Any

import jinja2
import jinja2.meta
import msgspec
import yaml
from msgspec import Struct, field

from locum.agents.briefs import prompts
from locum.rules.text import one_line

# The repository alone: a comment is a way for a stranger to reach the witness.
TOOLS = ("get_repository_file", "get_repository_files", "list_repository_tree", "gitlab_blob_search")
CHAT_TOOLS = (*TOOLS, "list_commits", "list_issues", "get_issue", "list_issue_notes", "get_merge_request")
SEATS = {
    "author": ("triage", "reproduce", "fix", "medic", "port", "autopsy", "incident"),
    "witness": ("witness",),
    "analyst": ("analyst", "incident"),
    "scribe": ("scribe",),
}
# GitLab stores 64 KiB, in which each prompt counts twice.
_MAX_BYTES = 30 << 10
_SEVERAL = "Several jobs follow. The brief's first line names yours; ignore the others.\n"


def definition(seat: str) -> str:
    """One flow for a seat, since each flow has to be enabled and gets a service account of its own."""
    jobs = SEATS[seat]
    system = [prompts("common"), *[_SEVERAL] * (len(jobs) > 1), prompts(*jobs, "answer-by-flow")]
    inputs: list[dict[str, object]] = [{"from": "context:goal", "as": "brief"}]
    if seat == "author":
        system += [prompts("edit-by-flow"), "# The maintainers' notes (AGENTS.md)\n\n{{ notes }}\n"]
        inputs.append({"from": "context:inputs.user_rule", "as": "notes", "optional": True})
    component = {
        "name": seat,
        "type": "AgentComponent",
        "prompt_id": seat,
        "inputs": inputs,
        "toolset": list(TOOLS),
        "ui_log_events": ["on_agent_final_answer", "on_tool_execution_success", "on_tool_execution_failed"],
    }
    template = {"system": "\n".join(system), "user": "{{ brief }}", "placeholder": "history"}
    prompt = {"prompt_id": seat, "name": seat, "unit_primitives": [], "params": {"timeout": 180}}
    return as_yaml(
        {
            "version": "v1",
            "environment": "ambient",
            "coding_environment": "none",
            "components": [component],
            "prompts": [prompt | {"prompt_template": template}],
            "routers": [{"from": seat, "to": "end"}],
            "flow": {"entry_point": seat},
        }
    )


class ChatAgent(Struct, frozen=True, forbid_unknown_fields=True):
    description: str
    system_prompt: str
    tools: tuple[str, ...]


def chat_agent() -> str:
    about = "Says what Locum may do in this project, what it has done and what waits for a person."
    return as_yaml(msgspec.to_builtins(ChatAgent(about, prompts("chat"), CHAT_TOOLS)))


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def as_yaml(document: object) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=120)


class _Input(Struct):
    name: str = field(name="as")


class _Component(Struct):
    name: str
    type: str
    prompt_id: str = ""
    tool_name: str = ""
    inputs: list[str | _Input] = field(default_factory=lambda: ["context:goal"])
    toolset: list[str | dict[str, Any]] = []
    subagents: list[Any] = []


class _Prompt(Struct):
    prompt_id: str
    prompt_template: dict[str, str]


class _Condition(Struct):
    routes: dict[str, str]


class _Router(Struct):
    source: str = field(name="from")
    to: str = ""
    condition: _Condition | None = None


class _Start(Struct):
    entry_point: str


class _Flow(Struct):
    components: list[_Component]
    routers: list[_Router]
    flow: _Start
    prompts: list[_Prompt] = []
    include: list[Any] = []


def faults(text: str, *, chat: bool = False) -> list[str]:
    """What GitLab's schema lets through and a run would not survive, and any tool not known to be safe."""
    try:
        if chat:
            return list(_strange_tools(read_chat_agent(text).tools, CHAT_TOOLS))
        flow = msgspec.convert(yaml.safe_load(text), _Flow)
        found = [*_in_routes(flow), *(fault for each in flow.components for fault in _in_component(flow, each))]
    except (yaml.YAMLError, msgspec.ValidationError, jinja2.TemplateSyntaxError, RecursionError) as error:
        return [f"it cannot be read: {one_line(str(error))}"]
    if flow.include or any(each.subagents for each in flow.components):
        found.append("it calls on other agents, whose tools cannot be checked")
    if len(text.encode()) > _MAX_BYTES:
        found.append(f"it is larger than {_MAX_BYTES >> 10} KiB")
    return found


def read_chat_agent(text: str) -> ChatAgent:
    return msgspec.convert(yaml.safe_load(text), ChatAgent)


def _strange_tools(tools: tuple[str, ...], known: tuple[str, ...]) -> Iterator[str]:
    return (
        f"{one_line(tool)} is not one of the read-only tools {', '.join(known)}" for tool in tools if tool not in known
    )


def _in_component(flow: _Flow, component: _Component) -> Iterator[str]:
    # An entry may be a table that forces a tool's arguments.
    tools = [name for entry in component.toolset for name in ([entry] if isinstance(entry, str) else entry)]
    yield from _strange_tools((*tools, *filter(None, [component.tool_name])), TOOLS)
    if component.type == "HumanInputComponent":
        yield f"{component.name} waits for a person, and nobody is there"
    if not component.prompt_id:
        return
    if not (prompt := next((each for each in flow.prompts if each.prompt_id == component.prompt_id), None)):
        yield f"{component.name} uses the prompt {component.prompt_id}, which the flow lacks"
        return
    given = {
        each.replace(":", ".").rpartition(".")[2] if isinstance(each, str) else each.name for each in component.inputs
    }
    template = jinja2.Environment(autoescape=True).parse("\n".join(prompt.prompt_template.values()))
    for name in sorted(jinja2.meta.find_undeclared_variables(template) - given):
        yield f"the prompt of {component.name} uses {name}, which is not among its inputs"


def _in_routes(flow: _Flow) -> Iterator[str]:
    names = {each.name for each in flow.components}
    onward = {
        each.source: set(each.condition.routes.values()) if each.condition else {each.to} for each in flow.routers
    }
    named = {flow.flow.entry_point, *onward, *(name for targets in onward.values() for name in targets)}
    yield from (
        f"a route names {name or 'nothing'}, which is no component" for name in sorted(named - names - {"end", "abort"})
    )
    yield from (f"no route leaves {name}" for name in sorted(names - set(onward)))
    reached, ahead = set[str](), {flow.flow.entry_point}
    while ahead:
        reached |= ahead
        ahead = {name for source in ahead for name in onward.get(source, ())} - reached
    yield from (f"no route reaches {name}" for name in sorted({*names, "end"} - reached))
