"""Merge requests that nobody merged. Each lands as one commit: its author's own if it applies, or else a port."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from locum.agents import briefs
from locum.lanes import contribution_history, roles
from locum.rules import credit, intake, scope
from locum.rules.changes import Draft, FileChange, Lead, require
from locum.rules.community import Origin, Source
from locum.rules.errors import Refusal
from locum.rules.mandate import Mandate
from locum.rules.text import inert, one_line, some
from locum.rules.usage import Meter
from locum.system.git import Git
from locum.system.workshop import Workshop

MAX_FILES = 300
MAX_PORTED = 200_000
_MOST_COMMITS = 250
_MOST_AUTHORS = 10
_FIX = re.compile(
    r"\b(?:(?:bug|hot)?fix(?:e[sd]|ing)?|bug|regression)\b(?!\W+(?:\w+ )?(?:typos?|lint|spelling))", re.IGNORECASE
)


class Stranded(Struct, frozen=True, kw_only=True):
    """A merge request. Where only git tells of it, all but `number` and `head` is read from its commits."""

    source: Source
    subject: str
    number: int
    head: str
    title: str = ""
    body: str = ""
    by: str = ""
    at: datetime | None = None
    url: str = ""


def builds_on(git: Git, head: str, trunks: Sequence[str], lines: Sequence[str]) -> bool:
    """Whether it holds commits that are on one of these other branches, and not on a trunk."""
    own = [head, *(f"^{trunk}" for trunk in trunks)]
    return bool(lines) and len(git.log(own)) != len(git.log([*own, *(f"^{line}" for line in lines)]))


def lead_for(git: Git, mandate: Mandate, request: Stranded, trunks: Sequence[str]) -> Lead:
    """`trunks` are the default branches, here and upstream. What they hold is no part of the request."""
    fork = git.attempt("merge-base", request.head, *trunks).stdout.decode().strip()
    commits = git.log([request.head, *(f"^{trunk}" for trunk in trunks)], "--no-merges", f"-{_MOST_COMMITS}")[::-1]
    commits = commits or git.log([request.head], "-1")
    people = [credit.presentable(commit.author) for commit in commits]
    by_address = {who.address.casefold(): who for who in people}
    counted = Counter(who.address.casefold() for who in people).most_common(_MOST_AUTHORS)
    authors = tuple(by_address[address] for address, _ in counted)

    title = one_line(request.title or commits[0].subject, intake.MAX_TITLE) or f"Merge request {request.number}"
    said = "\n\n".join([request.body, *(commit.message.strip() for commit in commits)]).strip()
    tests = [roles.is_test(mandate, change.path) for change in (git.diff(fork, request.head) if fork else ())]
    claims = [title, *(commit.subject for commit in commits), *re.findall(r"(?im)^\W*fix(?:e[sd])?\b.*", said)]
    origin = Origin(
        source=request.source,
        number=request.number,
        by=one_line(request.by, 100) or authors[0].name,
        at=request.at or commits[-1].at,
        url=one_line(request.url, 500),
        fork=fork,
        head=request.head,
        authors=authors,
        needs_proof=any(tests) and not all(tests) and any(map(_FIX.search, claims)),
    )
    ending = origin.url or "It was found by its git ref, which does not tell whether the maintainers declined it."
    body = f"{inert(said)[:20_000]}\n\n{_provenance(origin)} {ending}".strip()
    return Lead(
        kind="contribution", subject=request.subject, name="contribution", title=title, body=body, origin=origin
    )


def author(shop: Workshop, meter: Meter, lead: Lead, origin: Origin, base: str) -> Draft:
    git = shop.git
    if not origin.fork:
        raise Refusal("contribution.history", "it shares no history with the project")
    changes = git.diff(origin.fork, origin.head)
    if len(changes) > MAX_FILES:
        raise Refusal("contribution.size", f"it changes {len(changes)} files, and the limit is {MAX_FILES}")
    tree = git.transplant(origin.fork, origin.head, base)
    if how := contribution_history.taken_in(git, origin, changes, base, tree):
        raise Refusal("already-fixed", how)
    # Before any agent reads it.
    require([*scope.objections(shop.mandate, changes), scope.granted(shop.mandate, ["contribution"])])
    title, said = _message(git, lead, origin)
    if tree:
        return Draft(tree=tree, title=title, body=f"{said}\n\n{_provenance(origin)}", author=origin.authors[0])
    edits = _port(shop, meter, lead, origin, base)
    ported = one_line(f"It no longer applied, so an agent ported it to {some([edit.path for edit in edits])}.", 600)
    body = f"{said}\n\n{_provenance(origin)}\n{credit.disarmed(ported)}"
    return Draft(tree=git.graft(base, edits), title=title, body=body)


def _provenance(origin: Origin) -> str:
    where = " of the upstream" if origin.source == "upstream" else ""
    return f"Contributed by {credit.disarmed(origin.by)} in merge request {origin.number}{where}."


def _message(git: Git, lead: Lead, origin: Origin) -> tuple[str, str]:
    commits = git.log([origin.head, f"^{origin.fork}"], "--no-merges", f"-{_MOST_COMMITS}")[::-1]
    if len(commits) == 1 and commits[0].subject.strip():
        title, _, said = commits[0].message.partition("\n")
    else:
        title, said = lead.title, "\n".join(f"* {one_line(commit.subject)}" for commit in commits)
    return credit.disarmed(one_line(title, 150)), credit.disarmed(inert(said).strip()[:4000])


def _port(shop: Workshop, meter: Meter, lead: Lead, origin: Origin, base: str) -> tuple[FileChange, ...]:
    if not (agent := shop.mandate.agents.author):
        hint = "Add `author` under [agents] in MANDATE.md."
        raise Refusal("agents.author", "it no longer applies, and the mandate names no agent to port it", hint)
    patch = shop.git.patch(origin.fork, origin.head)
    if len(patch) > MAX_PORTED:
        raise Refusal("port.size", f"it no longer applies, and its diff is over the limit of {MAX_PORTED} characters")
    brief = [briefs.report(lead), briefs.fenced("the contribution, as it was written", patch)]
    # Whatever a program starts can read its environment, and this one is about to run a stranger's code.
    # A model's key stays in Locum's own process, out of the reach of the tests that it runs.
    if withheld := agent.key if agent.command else None:
        agents = replace(shop.mandate.agents, author=replace(agent, key=None))
        shop = dataclasses.replace(shop, mandate=replace(shop.mandate, agents=agents))
    try:
        edits = roles.write(shop, meter, "port", brief, base)
    except Refusal as refusal:
        if withheld:
            why = f"It ran without {withheld}, which a stranger's code must not see. A `model` author can port."
            refusal.hint = f"{why}\n\n{refusal.hint}"
        raise
    require(scope.objections(shop.mandate, edits))
    if not edits:
        raise Refusal("role.port", "the port run changed nothing")
    return edits
