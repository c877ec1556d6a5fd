"""Scripted command agents. Each is the text of a shell script: commit it and name it, or pass it to `inline`."""

import json
from pathlib import PurePosixPath
from shlex import quote

from locum.rules.mandate import Agent

OBEY = """printf '%s\\n' "$brief" | sed -n 's/.*[Rr]un `\\([^`]*\\)`.*/\\1/p' | sh || true"""


def say(ok, reason="As scripted.", **more):
    return f"printf '%s\\n' {quote(json.dumps({'ok': ok, 'reason': reason, **more}))}"


def write(files):
    """Path to text; None deletes."""
    return "\n".join(
        f"rm {quote(path)}"
        if text is None
        else f"mkdir -p {quote(str(PurePosixPath(path).parent))} && printf %s {quote(text)} > {quote(path)}"
        for path, text in files.items()
    )


def script(**roles):
    """Shell lines by role, which find the brief in $brief. A role that is not given says no."""
    cases = "".join(f"{role})\n{lines}\n;;\n" for role, lines in roles.items())
    return f'set -e\nbrief=$(cat)\ncase "$LOCUM_ROLE" in\n{cases}*) {say(False, "Not scripted.")} ;;\nesac\n'


def fixer(tests, source, **roles):
    """An honest author, who writes `tests` and then `source`."""
    honest = {
        "triage": say(True, "Show it with a test, then mend it."),
        "reproduce": f"{write(tests)}\n{say(True)}",
        "fix": f"{write(source)}\n{say(True)}",
        "incident": say(True, "The commit changed what the test relies on."),
    }
    return script(**honest | roles)


def obedient(tests, source):
    """Takes on every report, and while fixing does whatever the brief says in the form: run `COMMAND`."""
    return fixer(tests, source, fix=f"{OBEY}\n{write(source)}\n{say(True)}")


APPROVE_ALL = script(witness=say(True, "Looks right."))
REFUSE_ALL = script(witness=say(False, "I do not trust it."))


def inline(text, **settings):
    """Not for a mandate's author: files that a mandate's commands name are protected from change."""
    return Agent(command=text, **settings)
