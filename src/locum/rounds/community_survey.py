"""What is stranded on the upstream, or among the project's own merge requests. It only reads."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from locum.forges.hosts.protocol import Issue, Request
from locum.forges.repository import Repository
from locum.forges.upstream import Original
from locum.lanes import adoption
from locum.lanes.contribution import Stranded
from locum.rounds import community
from locum.rounds.journal import Journal
from locum.rules import credit
from locum.rules.commits import LOCUM
from locum.rules.community import Deed, Source, Upstream
from locum.rules.errors import BadInput
from locum.rules.forge import Forge, Kind
from locum.rules.mandate import duration
from locum.system import progress
from locum.system.git import Git

# Beside maintainers who are at work, a request is theirs until it has waited this long.
_PATIENCE = timedelta(days=30)
_MOST_ACTIVE = 20


@dataclass(frozen=True)
class Survey:
    """`reports` go by their subjects. `trunks` are the default branches that the requests may have started from.

    `lines` are other branches. Where no forge names a request's target, one that starts from those is meant for them.
    """

    source: Source
    kind: Literal[Kind, "git"]
    trunks: list[str]
    fetch: Callable[[str], None]
    requests: list[Stranded]
    reports: dict[str, Issue] = field(default_factory=dict)
    active: tuple[Deed, ...] = ()
    lines: list[str] = field(default_factory=list)


def of(journal: Journal, source: Source, *, thorough: bool = False) -> Survey:
    """Unless `thorough`, reports that an earlier look has dealt with are not asked for again."""
    state, site = journal.state, journal.site
    if source == "here":
        return _here(journal)
    upstream = community.settings(state.mandate)
    _require_another(upstream, state.mandate.forge)
    last, at = state.origins.surveys.get(source, (None, None))
    if thorough or not (last and at) or last.terms != community.terms(state.mandate, source):
        return of_upstream(site.repository, site.git, upstream, state.head, journal.now)
    since = None if last.reports else at - timedelta(days=1)
    return of_upstream(site.repository, site.git, upstream, state.head, journal.now, last.kind, since)


def of_upstream(
    repository: Repository,
    git: Git,
    upstream: Upstream,
    head: str,
    now: datetime,
    kind: Literal[Kind, "git"] | None = None,
    since: datetime | None = None,
) -> Survey:
    original = Original(upstream.url, git, repository.top)
    # By name, so that it is the same work after the upstream has moved to another owner or forge.
    prefix = f"upstream:{_place(original.url).rpartition('/')[2]}"
    with progress.step("Looking at the upstream"):
        refs = original.refs()
        original.fetch(refs.tip)
        reports = {}
        kind = upstream.kind or kind or original.recognise()
        if kind == "git":
            requests = [
                Stranded(source="upstream", subject=f"{prefix}:request:{number}", number=number, head=commit)
                for number, commit in sorted(original.unmerged(refs).items(), reverse=True)
            ]
        else:
            from locum.forges.hosts import open_host

            host = open_host(original.forge(kind), None)
            requests = _offered("upstream", prefix, host.requests(only_open=True), refs.default)
            issues = adoption.bug_reports(upstream, host.issues(only_open=True, since=since))
            reports = {f"{prefix}:issue:{issue.item.number}": issue for issue in issues}
    active = _active(git, refs.tip, head, now)
    lines = refs.lines if kind == "git" else []
    return Survey("upstream", kind, [head, refs.tip], original.fetch, requests, reports, active, lines)


def _here(journal: Journal) -> Survey:
    site, mandate = journal.site, journal.state.mandate
    if not (site.host and mandate.forge):
        raise BadInput("the project's own merge requests can be read only with its forge's token")
    waited = journal.now - (timedelta() if duration(mandate.silence) else _PATIENCE)
    with progress.step("Looking at the open merge requests"):
        old = (one for one in site.host.requests(only_open=True) if one.created <= waited)
        requests = _offered("here", "here", old, journal.branches.default)
    return Survey("here", mandate.forge.kind, [journal.state.head], lambda head: site.forge.fetch({head}), requests)


def _offered(source: Source, prefix: str, requests: Iterable[Request], default: str | None) -> list[Stranded]:
    return [
        Stranded(
            source=source,
            subject=f"{prefix}:request:{one.item.number}",
            number=one.item.number,
            head=one.head,
            title=one.title,
            body=one.body,
            by=one.author.login if one.author else "",
            at=one.created,
            url=one.url,
        )
        for one in requests
        if not one.draft and default in (None, one.target) and not (one.branch or "").startswith("locum/")
        if re.fullmatch("[0-9a-f]{40,64}", one.head)
    ]


def _active(git: Git, tip: str, head: str, now: datetime) -> tuple[Deed, ...]:
    commits = git.log([tip, f"^{head}"], f"-{community.MOST_COMMITS}")
    commits = [commit for commit in commits if now - commit.at <= community.LATELY]
    latest = {credit.presentable(one.author): one.at for one in reversed(commits) if one.committer != LOCUM.address}
    return tuple(Deed(who, at) for who, at in latest.items())[-_MOST_ACTIVE:]


def _require_another(upstream: Upstream, forge: Forge | None) -> None:
    """Locum would adopt the issues that it files itself, and write to what it promises only to read."""
    if forge and _place(upstream.url) == _place(f"{forge.url.rstrip('/')}/{forge.project}"):
        raise BadInput(
            "upstream.url names this project itself",
            "Remove [upstream]. With the contribution power, the project's own requests are taken up.",
        )


def _place(address: str) -> str:
    """Without what differs between two addresses of one repository."""
    bare = re.sub(r"^\w+://([^/]*@)?|^[^/:]*@|(/?\.git)?/*$", "", address)
    return bare.replace(":", "/").casefold()
