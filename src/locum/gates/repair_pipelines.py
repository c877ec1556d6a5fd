"""That a repair of CI files stays away from Locum's own jobs, and from the secrets that they hold."""

import re
from collections.abc import Sequence

from locum.proofs import edits
from locum.rules import scope
from locum.rules.changes import Check, FileChange
from locum.rules.text import some
from locum.system.git import Git

# One line in a file that runs or includes Locum can override its jobs, so all of such a file is off limits.
_LOCUM = re.compile("locum", re.IGNORECASE)
_SECRETS = re.compile("secrets|environment|id[_-]token|include|pull_request_target", re.IGNORECASE)


def objections(git: Git, changes: Sequence[FileChange]) -> list[Check]:
    pipelines = edits.read(git, [one for one in changes if scope.matches(scope.PROTECTED["protected.ci"], one.path)])
    faults = {
        "holds or includes Locum's own jobs": [one.path for one in pipelines if _LOCUM.search(one.old + one.new)],
        "changes which secrets, environments or files a job gets": [one.path for one in pipelines if _reaches(one)],
    }
    return [Check("scope", False, f"{some(paths)} {what}", "protected.ci") for what, paths in faults.items() if paths]


def _reaches(edit: edits.Edit) -> bool:
    return any(map(_SECRETS.search, set(edit.old.splitlines()) ^ set(edit.new.splitlines())))
