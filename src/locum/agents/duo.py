"""A GitLab Duo flow as an agent. It only reads; its answer is fetched by the run's id, and Locum makes its edits."""

import math
import re
import time
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from locum.agents import briefs
from locum.agents.catalog import Catalog
from locum.agents.protocol import EDITORS, Job, Outcome, last_object, read_answer
from locum.agents.tools import Mistake, Tools
from locum.rules.errors import BadInput, Outage, Refusal
from locum.rules.mandate import Agent, Mandate
from locum.rules.text import some
from locum.system import forge_api
from locum.system.forge_api import Api, Limited, segment

MAX_GOAL = 16_384
_RUNS = "/ai/duo_workflows/workflows"
_READ_GITLAB = 2
_POLL = 10
# A new run can be missing for a minute, and its answer can trail its end by as much.
_LAG = 6
_GOING = ("created", "running")
_QUERY = """query($id: AiDuoWorkflowsWorkflowID!) { duoWorkflowWorkflows(workflowId: $id) {
nodes { statusName latestCheckpoint { duoMessages { messageType content } } } } }"""


class _Id(Struct):
    id: int | str


class _Message(Struct, rename="camel"):
    message_type: str | None = None
    content: str | None = None


class _Checkpoint(Struct, rename="camel"):
    duo_messages: list[_Message] | None = None


class _Run(Struct, rename="camel"):
    status_name: str
    latest_checkpoint: _Checkpoint | None = None

    @property
    def messages(self) -> list[_Message]:
        found = self.latest_checkpoint.duo_messages if self.latest_checkpoint else None
        return [message for message in found or () if (message.content or "").strip()]


class _Runs(Struct):
    nodes: list[_Run]


class _Traced(Struct):
    message_type: str | None = None


class _Edit(Struct, forbid_unknown_fields=True):
    path: str
    new: str
    old: str | None = None


def require_settings(mandate: Mandate, agent: Agent, clause: str) -> None:
    if not (mandate.forge and mandate.forge.kind == "gitlab"):
        raise Refusal(clause, f'{clause} is a Duo flow, which needs a [forge] with kind = "gitlab"', provisional=True)
    if not agent.key:
        message = f"{clause} is a Duo flow, so its `key` must name the variable that holds a GitLab token"
        raise Refusal(clause, message, provisional=True)


def run(job: Job) -> Outcome:
    require_settings(job.shop.mandate, job.agent, job.clause)
    try:
        catalog = Catalog(job.shop.mandate.forge, job.key.value, job.agent.key or "")
        if len(goal := _goal(job, catalog)) > MAX_GOAL:
            trouble = f"has a brief of {len(goal)} characters, and GitLab takes {MAX_GOAL}"
            return Outcome(ending="cap", trouble=trouble, detail="A `model` or `command` agent has no such limit.")
        started = catalog.api.create(
            _RUNS,
            _Id,
            project_id=str(catalog.project.id),
            ai_catalog_item_consumer_id=catalog.consumer(job.agent.duo or ""),
            goal=goal,
            start_workflow=True,
            allow_agent_to_request_user=False,
            agent_privileges=[_READ_GITLAB],
            pre_approved_agent_privileges=[_READ_GITLAB],
        )
    except Limited as error:
        return Outcome(ending="rate-limit", trouble="met GitLab's rate limit", detail=error.message, passing=True)
    except (Outage, BadInput) as error:
        # Each is mended on GitLab and not by a commit, so the case stays open.
        detail = f"{error.message}\n{error.hint}".strip()
        return Outcome(ending="failed", trouble="could not be started on GitLab", detail=detail, passing=True)
    number, outcome = segment(str(started.id)), None
    try:
        outcome = _await(job, catalog.api, number)
    finally:
        if not (outcome and outcome.answer):
            # A run that nobody waits for would go on spending credits. One that has ended refuses this.
            with suppress(Outage, BadInput):
                catalog.api.call("PATCH", f"{_RUNS}/{number}", json={"status_event": "stop"})
    return replace(outcome, session=number, tool_calls=_tool_calls(catalog.api, number))


def _goal(job: Job, catalog: Catalog) -> str:
    commit = _known_commit(job, catalog)
    goal = f"Your job: {job.role}\nThe project's id: {catalog.project.id}\nThe commit: {commit}\n\n{job.brief}"
    patches = re.split(r"(?m)^(?=diff --git )", job.shop.git.patch(commit, job.checkout.snapshot()))
    shown: list[str] = []
    left_out: list[str] = []
    # The small ones are the pinned tests and manifests; the large ones are lock files.
    room = MAX_GOAL - len(goal) - 2000
    for patch in sorted(filter(None, patches), key=len):
        room -= len(fenced := briefs.fenced("a change on top of the commit", patch))
        if room >= 0:
            shown.append(fenced)
        else:
            left_out.append(patch.partition("\n")[0].rpartition(" b/")[2][:100])
    if left_out:
        shown.append(briefs.fenced("files whose changes are too long to show", some(left_out, 15)))
    if left_out and job.role == "witness":
        raise Refusal(job.clause, "the change's base is not on GitLab, and a witness is shown all or nothing")
    return "\n\n".join([goal, *shown])


def _known_commit(job: Job, catalog: Catalog) -> str:
    """A step of a batch, or a drill's copy, stands on a commit that GitLab has never seen."""
    commits = f"/projects/{catalog.project.id}/repository/commits"
    if catalog.api.find(f"{commits}/{job.checkout.commit}", _Id):
        return job.checkout.commit
    tip = str(catalog.api.get(f"{commits}/{segment(catalog.project.default_branch)}", _Id).id)
    if not job.shop.git.resolve(tip):
        raise Outage(f"{catalog.project.default_branch} has moved on GitLab since this round read it")
    return tip


def _await(job: Job, api: Api, number: str) -> Outcome:
    deadline, status = time.monotonic() + job.seconds, "created"
    misses = lags = 0
    for _ in range(1 + math.ceil(job.seconds / _POLL)):
        try:
            found = _look(api, number)
        except (Outage, BadInput) as error:
            if (misses := misses + 1) > _LAG:
                return Outcome(ending="failed", trouble="was lost on GitLab", detail=error.message, passing=True)
        else:
            misses, status = 0, found.status_name.lower()
            lags += status == "finished"
            if outcome := _judge(job, status, found.messages, patient=lags <= _LAG):
                return outcome
        if (left := deadline - time.monotonic()) <= 0:
            break
        forge_api.pause(min(_POLL, left))
    if status == "created":
        return Outcome(ending="failed", trouble="found no runner on GitLab in time", passing=True)
    return Outcome(ending="timeout", trouble="was stopped at its time limit")


def _look(api: Api, number: str) -> _Run:
    runs = api.graphql(_QUERY, dict[str, _Runs | None], id=f"gid://gitlab/Ai::DuoWorkflows::Workflow/{number}")
    if not (found := runs.get("duoWorkflowWorkflows")) or len(found.nodes) != 1:
        raise Outage(f"{api.host} does not show the run {number}")
    return found.nodes[0]


def _judge(job: Job, status: str, messages: list[_Message], *, patient: bool) -> Outcome | None:
    """None while there is reason to wait."""
    last = messages[-1] if messages else _Message()
    # Hidden before it is cut, or the cut could leave most of the key behind.
    detail = job.key.hidden(last.content or "")
    if status in _GOING:
        too_many = sum(message.message_type == "tool" for message in messages) > job.agent.turns
        return Outcome(ending="cap", trouble="was stopped at its limit of turns") if too_many else None
    # Only the agent's own last word: a tool's output may hold a line that looks like an answer.
    outcome, edits = _read(last.content or "") if last.message_type == "agent" else (None, [])
    # A no stands however the run ends. Otherwise a crash would buy a refused change a second hearing.
    if outcome and outcome.ending == "gave-up":
        return outcome
    if status != "finished":
        trouble = {"failed": "failed on GitLab", "stopped": "was stopped on GitLab"}.get(status, "waited for a person")
        return Outcome(ending="failed", trouble=trouble, detail=detail, passing=status == "failed")
    if outcome:
        return _apply(job, edits) or outcome
    trouble = 'did not end with a line {"ok": ..., "reason": ...}'
    return None if patient else Outcome(ending="junk", trouble=trouble, detail=detail)


def _read(text: str) -> tuple[Outcome | None, list[_Edit]]:
    fields = last_object(text)
    try:
        edits = msgspec.convert(fields.pop("edits", []), list[_Edit])
    except msgspec.ValidationError:
        return None, []
    outcome = read_answer(fields)
    # What a model says of its own use is no measure of it.
    return outcome and Outcome(ending=outcome.ending, answer=outcome.answer), edits


def _apply(job: Job, edits: list[_Edit]) -> Outcome | None:
    """An outcome only if they cannot be made."""
    tools = Tools(job)
    for edit in edits:
        try:
            if job.role not in EDITORS:
                raise Mistake("this job changes nothing")
            if edit.old is None:
                tools.write_file(edit.path, edit.new)
            else:
                tools.replace_text(edit.path, edit.old, edit.new)
        except (Mistake, OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            return Outcome(ending="junk", trouble="gave an edit that cannot be made", detail=f"{edit.path}: {cause}")
    return None


def _tool_calls(api: Api, number: str) -> int | None:
    """The trace is the only account of a run's use, and it has no counts of tokens."""
    with suppress(Outage, BadInput, ValueError):
        trace = msgspec.json.Decoder(_Traced).decode_lines(api.call("GET", f"{_RUNS}/{number}/trace.jsonl").body)
        return sum(entry.message_type == "tool" for entry in trace)
    return None
