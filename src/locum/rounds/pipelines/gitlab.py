"""The CI component for GitLab, and the pipelines that it starts."""

import re
from pathlib import Path

from locum.rounds.pipelines import including
from locum.rounds.pipelines.plan import Plan, Stages, render

_FOLDER = ".gitlab/locum"
_ROOT = ".gitlab-ci.yml"
_COMPONENT = f"{_FOLDER}/component.yml"
ENTRY = f"{_FOLDER}/entry.yml"
_APPROVAL = re.compile(r"locum approve \w[\w.+-]* [0-9a-f]+")


def plan(top: Path, stages: Stages) -> Plan:
    root = top / _ROOT
    own = root.read_bytes() if root.exists() else b""
    shared = bool(own.strip()) and own.split() != render("gitlab/root.yml").encode().split()
    said = re.sub(rb"(?m)(^|\s)#.*", b"", own)
    # A project has one Pages site.
    pages = not re.search(rb"(?m)^\s*pages\s*:|Pages/", said)

    made = Plan(folder=_FOLDER, extras=("sandlock",))
    names = ["component.yml", "job.yml", "round.yml", "scanners.yml", *["entry.yml"] * shared]
    made.files |= {f"{_FOLDER}/{name}": render(f"gitlab/{name}", stages=stages, pages=pages).encode() for name in names}
    made.files[".gitlab/security-policies/policy.yml"] = render("gitlab/policy.yml").encode()
    if not pages:
        made.notices.append("The project has a Pages site of its own, so the Logbook is kept as a job's artifact.")
    if not shared:
        (made.extended if root.exists() and not own.strip() else made.files)[_ROOT] = render("gitlab/root.yml").encode()
    elif _COMPONENT.encode() not in said:
        # One job for merge requests would give each a pipeline without the project's tests, and that one would count.
        kind = "merge-request" if re.search(rb"merge_request|MergeRequest", said, re.IGNORECASE) else "branch"
        # .post is the one late stage that every pipeline has.
        entry = f"{{local: {_COMPONENT}, inputs: {{stage: .post, pipelines: {kind}}}}}"
        if not root.is_symlink() and (extended := including.add(own, entry)):
            made.extended[_ROOT] = extended
        else:
            made.notices.append(f"{_ROOT} was left as it is. Add this to its `include` list: {entry}")
    if shared and re.search(rb"(?m)^spec\s*:", said):
        made.notices.append(f"Copy the `spec` header of {_ROOT} to {ENTRY}, and pass its inputs on there.")
    return made


def approvals(directory: Path) -> str:
    """A pipeline with one blocking job for each case that waits for an approval."""
    from locum.rounds.status import status

    cases = (case for case in status(directory).cases if _APPROVAL.fullmatch(case.action or ""))
    return render("gitlab/approvals.yml", waiting={case.id: case.commit for case in cases})
