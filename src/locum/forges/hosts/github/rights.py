"""What GitHub lets this token do, and why it will not merge."""

import re
from datetime import date
from urllib.parse import quote

from msgspec import Struct, field

from locum.forges.hosts.common import Undecided
from locum.forges.hosts.github import replies
from locum.forges.hosts.protocol import Blocked, Standing
from locum.forges.protocol import LEDGER
from locum.rules.forge import Account
from locum.system.forge_api import Api

_NEXT_STEPS = {
    "blocked": "A required check or review is missing, or a thread is not resolved.",
    "behind": "It is behind its target.",
    "dirty": "It conflicts with its target.",
    "draft": "Mark it as ready.",
}
_CANNOT_ENFORCE = (
    "GitHub has no confidential issues, so Locum files none.",
    "Anyone who can push can report any check as passed.",
    "Anyone who can push can edit anybody's comment, and GitHub does not say who did.",
    "Where a branch takes only pull requests, the merge pins only its source, so the target can move at the last "
    "moment. Require branches to be up to date.",
    "In a public repository, schedules stop after 60 days without activity.",
    "A fine-grained or app token is not told its permissions, so a missing one shows only when it is needed.",
)


class _Checks(Struct):
    contexts: list[str] = []


class _Switch(Struct):
    enabled: bool = False


class _Protection(Struct):
    enabled: bool = True
    required_status_checks: _Checks | None = None
    allow_force_pushes: _Switch = field(default_factory=_Switch)
    required_linear_history: _Switch = field(default_factory=_Switch)


class _Branch(Struct):
    protected: bool
    protection: _Protection


class _Context(Struct):
    context: str


class _Parameters(Struct):
    required_status_checks: list[_Context] = []


class _Rule(Struct):
    type: str
    parameters: _Parameters = field(default_factory=_Parameters)


def blocker(state: str) -> Blocked | None:
    """`unstable` is about checks that the branch does not require."""
    if state in {"clean", "unstable", "has_hooks"}:
        return None
    reason = f"GitHub will not merge yet ({state}). {_NEXT_STEPS.get(state, 'Look at the pull request.')}"
    return (Undecided if state == "unknown" else Blocked)(reason, passing=True)


def read_standing(api: Api, root: str, branch: str, account: Account) -> Standing:
    reply = api.call("GET", root)
    project, headers = api.read(reply, replies.Repository), reply.headers
    default = api.get(f"{root}/branches/{quote(branch)}", _Branch)
    ledger = api.find(f"{root}/branches/{LEDGER}", _Branch)
    classic = api.find(f"{root}/branches/{quote(branch)}/protection", _Protection, absent=(403, 404))
    rules = api.find(f"{root}/rules/branches/{quote(branch)}", list[_Rule], absent=(403, 404), per_page=100) or []
    kinds, rights = {rule.type for rule in rules}, project.permissions or replies.Rights()
    scopes = set(re.findall(r"[\w:]+", headers.get("x-oauth-scopes", "repo")))
    needs = {
        "the scope repo": "repo" in scopes or ("public_repo" in scopes and not project.private),
        # An app is told that it has no rights, whatever it has.
        "write access to the repository": (rights.push or account.login.endswith("[bot]")) and not project.archived,
        "issues, which are switched off": project.has_issues,
    }
    force_pushes = None if default.protected and default.protection.enabled else True
    if classic or "non_fast_forward" in kinds:
        force_pushes = "non_fast_forward" not in kinds and bool(classic and classic.allow_force_pushes.enabled)
    checks = [*(default.protection.required_status_checks or _Checks()).contexts]
    checks += [check.context for rule in rules for check in rule.parameters.required_status_checks]
    linear = "required_linear_history" in kinds or (classic and classic.required_linear_history.enabled)
    problem = None
    if "merge_queue" in kinds:
        problem = f"{branch} has a merge queue, which Locum does not use. Let its account bypass the queue."
    elif default.protected and (linear or not project.allow_merge_commit):
        problem = f"Pull requests can only be squashed or rebased. Allow merge commits, or let Locum push to {branch}."
    expiry = re.match(r"\d{4}-\d\d-\d\d", headers.get("github-authentication-token-expiration", ""))
    return Standing(
        account=account,
        lacks=tuple(need for need, met in needs.items() if not met),
        is_admin=rights.admin,
        # An app's token lasts an hour, and each job gets a new one.
        expires=date.fromisoformat(expiry[0]) if expiry and not account.login.endswith("[bot]") else None,
        public=not project.private,
        protected=default.protected,
        force_pushes=force_pushes,
        ledger_protected=ledger.protected if ledger else None,
        required_checks=tuple(dict.fromkeys(checks)),
        merge_problem=problem,
        cannot_enforce=_CANNOT_ENFORCE,
    )
