"""Any coding program as an agent: a brief on standard input, edits in the checkout, an answer on the last line."""

import os
import re

from locum.agents import briefs
from locum.agents.protocol import EDITORS, Job, Outcome, read_last_line
from locum.rules import scope
from locum.rules.errors import Refusal

_BUSY = re.compile(r"rate[ _-]?limit|too many requests|overloaded|quota exceeded|service unavailable")
_STEERING = ("protected.judges", "protected.agent-instructions")


def check_script(job: Job, tree: str) -> None:
    """The program gets the key, so neither a change nor the project's setup may have rewritten what steers it."""
    for change in job.shop.git.diff(job.checkout.commit, tree):
        if not change.added and scope.forbidding_clause(job.shop.mandate, change.path) in _STEERING:
            raise Refusal(job.clause, f"{change.path} steers the agent, and differs from the default branch's")


def run(job: Job) -> Outcome:
    agent = job.agent
    done = job.shop.sandbox.run(
        job.checkout,
        agent.command or "",
        cwd=".",
        network=True,
        hosts=agent.hosts,
        env={"LOCUM_ROLE": job.role, **({agent.key: job.key.value} if agent.key else {})},
        stdin=f"{briefs.instructions(job.role, 'answer-by-line')}\n{job.brief}\n".encode(),
        read_only=job.role not in EDITORS,
        seconds=job.seconds,
    )
    # Hidden before it is cut, or the cut could leave most of the key behind.
    detail = job.key.hidden(f"{done.stdout}\n{done.stderr}".strip())
    if done.stopped_by:
        return Outcome(ending="timeout" if done.stopped_by == "time" else "cap", trouble=done.ending, detail=detail)
    outcome = read_last_line(done.stdout)
    # A no stands however the program ends. Otherwise a crash would buy a refused change a second hearing.
    if outcome and (done.ok or outcome.ending == "gave-up"):
        return outcome
    if done.ok:
        return Outcome(ending="junk", trouble='did not end with a line {"ok": ..., "reason": ...}', detail=detail)
    # Words that the program may only have repeated from a report must not keep it running round after round.
    busy = any(words not in job.brief.lower() for words in _BUSY.findall(done.tail(500).lower()))
    if busy or done.status == os.EX_TEMPFAIL:
        return Outcome(ending="rate-limit", trouble="found its provider busy", detail=detail, passing=True)
    return Outcome(ending="failed", trouble=done.ending, detail=detail, passing=done.network_failed)
