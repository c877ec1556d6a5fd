"""What GitLab lets this token do, and why it will not merge."""

from msgspec import UNSET

from locum.forges.hosts.common import Undecided
from locum.forges.hosts.gitlab import replies
from locum.forges.hosts.protocol import Blocked, Standing
from locum.forges.protocol import LEDGER
from locum.system.forge_api import Api, segment

_DEVELOPER, _OWNER = 30, 50
# `not_open` is also what it says while a merge is under way.
_WORKING = {"unchecked", "checking", "preparing", "approvals_syncing", "ci_still_running", "not_open"}
_NEXT_STEPS = {
    "ci_still_running": "Its pipeline is still running.",
    "ci_must_pass": "Its pipeline must pass first.",
    "conflict": "It conflicts with its target.",
    "need_rebase": "It is behind its target.",
    "discussions_not_resolved": "Resolve its threads.",
    "draft_status": "Mark it as ready.",
    "not_approved": "Approve it.",
    "requested_changes": "A reviewer has asked for changes; they must approve it.",
    "status_checks_must_pass": "Its external status checks must pass first.",
    "security_policy_violations": "It breaks a security policy; look at the policy's note on it.",
    "merge_request_blocked": "Merge the request that blocks it.",
}
_CANNOT_ENFORCE = (
    "GitLab's approval names no commit, so approve with a comment that does.",
    "A merge request cannot be confidential.",
    "A maintainer can edit anybody's note, and an owner can backdate one.",
    "GitLab can require a whole pipeline but no job by name, and a merge request can change its own pipeline.",
    "A schedule stops when its owner is blocked or removed.",
)
_MERGE_GAP = (
    "A merge commit pins only its source, so the target can move at the last moment. Choose fast-forward merge."
)


def blocker(status: str) -> Blocked | None:
    """A status that GitLab adds later blocks too."""
    if status == "mergeable":
        return None
    reason = f"GitLab will not merge yet ({status}). {_NEXT_STEPS.get(status, 'Look at the merge request.')}"
    return (Undecided if status in _WORKING else Blocked)(reason, passing=True)


def merge_problem(project: replies.Project) -> str | None:
    if project.squash_option == "always":
        return "The project squashes every merge. Under Merge requests in its settings, stop requiring that."
    return None


def read_standing(api: Api, root: str, branch: str) -> Standing:
    user, project = api.get("/user", replies.User), api.get(root, replies.Project)
    token = api.find("/personal_access_tokens/self", replies.Token, absent=(400, 401, 403, 404))
    default = api.get(f"{root}/repository/branches/{segment(branch)}", replies.Ref)
    ledger = api.find(f"{root}/repository/branches/{segment(LEDGER)}", replies.Ref)
    rule = api.find(f"{root}/protected_branches/{segment(branch)}", replies.Protection, absent=(403, 404))
    role = max((access.access_level or 0 for access in project.permissions.values() if access), default=0)
    needs = {
        "the scope api": not token or "api" in token.scopes,
        "the Developer role": (user.is_admin or role >= _DEVELOPER) and not project.archived,
        f"the right to merge into {branch}": not rule
        or any(_admits(to, user, role) for to in rule.merge_access_levels),
        "issues, which are switched off": project.issues_enabled,
        "merge requests, which are switched off": project.merge_requests_enabled,
    }
    return Standing(
        account=user.account,
        lacks=tuple(need for need, met in needs.items() if not met),
        is_admin=user.is_admin or role >= _OWNER,
        expires=token.expires_at if token else None,
        public=project.visibility == "public",
        protected=default.protected,
        force_pushes=rule.allow_force_push if rule else None if default.protected else True,
        ledger_protected=ledger.protected if ledger else None,
        required_checks=None,
        merge_problem=merge_problem(project),
        cannot_enforce=_CANNOT_ENFORCE + ((_MERGE_GAP,) if project.merge_method == "merge" else ()),
        pipeline_file=None if project.ci_config_path is UNSET else project.ci_config_path or ".gitlab-ci.yml",
    )


def _admits(access: replies.Access, user: replies.User, role: int) -> bool:
    if access.user_id:
        return access.user_id == user.id
    # The members of a group are not known here, and level 0 is "no one".
    return bool(access.group_id) or 0 < (access.access_level or 0) <= role
