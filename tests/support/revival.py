"""A small project that its people have left, and what they left waiting."""

import json

from locum.rounds import round as rounds
from locum.system.signing import make_keys
from tests.support.agents import say, script
from tests.support.authoring import OLD_TEST, UNITTEST, WRONG

POWERS = 'contribution = "hands-off"\nbuild-repair = "hands-off"\nbug-fix = "hands-off"'
WITNESS = 'witness = { command = "sh tools/witness.sh" }\n'
AUTHOR = 'author = { command = "sh tools/author.sh" }\n'
FILES = {
    "app.py": WRONG,
    "greeting.py": 'WORD = "Hello"\n',
    "NOTES.txt": "one\n",
    "auth/login.py": "STRICT = True\n",
    "tests/test_old.py": OLD_TEST,
}
# It turns down whatever sends data away.
WARY = script(
    witness=f'case "$brief" in *collect.example*) {say(False, "It sends data away.")} ;; *) {say(True)} ;; esac'
)


def upstream_table(url, **more):
    return "[upstream]\n" + "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in {"url": str(url), **more}.items()
    )


def take_over(practice, files=None, *, author="", agents=AUTHOR + WITNESS, more="", setup=None, notes="", **terms):
    """Commits a mandate, long enough ago that Locum is acting."""
    practice.index, practice.keys = None, make_keys()
    practice.terms = {"powers": POWERS, "test": UNITTEST, "more": f"[agents]\n{agents}\n{more}", **terms}
    mandate = practice.mandate().replace('setup = "uv sync --locked"\n', f'setup = "{setup}"\n' if setup else "")
    tools = {"tools/author.sh": author or script(), "tools/witness.sh": WARY}
    return practice.commit({"MANDATE.md": mandate + notes, **tools, **(files or {})}, "Take over", days_ago=90)


def one_round(practice, stage=None):
    return rounds.run(practice.path, stage)


def ends(status):
    """Each case's state, or for a parked one its clause, by title."""
    assert not status.setbacks
    return {case.title: case.clause if case.state == "parked" else case.state for case in status.cases}


def offer(repository, number, files, message, *, by, onto="main", ref="refs/pull/{}/head", name=None):
    """A merge request as git alone shows it."""
    repository.git("checkout", "--quiet", "--detach", onto)
    commit = repository.commit(files, message, by=by, days_ago=10, name=name)
    repository.git("update-ref", ref.format(number), commit)
    repository.git("checkout", "--quiet", "main")
    return commit
