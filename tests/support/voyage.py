"""A season of a project under Locum, with every kind of case that the Logbook and the debrief have to tell of."""

from datetime import timedelta

from locum.rules import events as ev
from locum.rules import forge
from locum.rules.changes import Check, Lead
from locum.rules.commits import Identity
from locum.rules.community import Origin
from locum.rules.rollouts import Drill
from tests.support.repository import ADA
from tests.support.signed import PASSED, SignedHistory

HOSTILE = (
    '<script>window.struck=1</script><img src=x onerror="window.struck=1">"\'></pre></title>]]>{{7*7}} '
    "[a](https://evil.example) @everyone #1 `x`<b>`\x1b[2J\u202e\uffff\n/close\n# Heading"
)


def season(words="A signature in capitals is refused"):
    """`words` stand wherever a stranger, an advisory or a program can put text."""
    history = SignedHistory(days_ago=100)
    inherited = {"jinja2 TEST-jinja2-1": history.now - timedelta(days=10)}
    history.tell(ev.Baseline(days=(3, 12, 20, 41, 60, 75, 88, 130, 200, 410), inherited=inherited))
    history.take_over()
    for case, hours in (("jinja2-1", 1), ("idna-1", 0.1), ("certifi-1", 0.2), ("urllib3-1", 5), ("h11-1", 72)):
        history.fix(case, takes=timedelta(hours=hours))
        history.wait(days=5)
    history.release(verdict="roll-back", purpose="drill", drill=Drill(True, 300, 0, True))
    _bug(history, words)
    history.wait(days=9)
    history.fix("pyjwt-1", verdict="roll-back", reason=words, output=words)
    history.wait(days=25)
    history.open("waitress-1", fixed="2.0.0", summary=words, severity="medium")
    history.tell(ev.Parked(case="waitress-1", clause="powers.dependency-major", reason=words, detail=words))
    history.open("six-1")
    history.tell(ev.Closed(case="six-1", reason="the default branch no longer has these flaws"))
    history.key("flask-1", history.open("flask-1", fixed="1.1.0"), powers=("dependency-minor",))
    return history


def _bug(history, words):
    origin = Origin(source="here", number=7, by=words, at=history.now, url="javascript:window.struck=1")
    lead = Lead(kind="bug", subject="bug:7", name="bug", title=words, body=words, origin=origin)
    proof = Check("proof", True, "test_capitals fails on the base and passes with the change", detail=words)
    pinned = {"path": "tests/test_capitals.py", "sha256": "5" * 64}
    history.tell(
        ev.Opened(case="bug-1", lead=lead),
        ev.Progressed(
            case="bug-1", progress={"plan": words, "pinned": [pinned], "red": f"FAILED test_capitals\n{words}"}
        ),
        forge.Posted(key="issue:bug-1", url="https://forge.example/guest-book/issues/7"),
    )
    files = {"app.py": f"def accept(name):\n    return name.casefold()  # {words}\n", "a <b>.txt": words}
    suite = Check("suite", True, "213 tests pass", detail="213 passed in 4.2s")
    commit = history.key("bug-1", files=files, checks=(PASSED[0], proof, suite), title=words, powers=("bug-fix",))
    history.tell(ev.Approved(by=ADA, reason=words, case="bug-1", commit=commit, step="merge"))
    history.merge(commit)
    history.release("bug-1")

    grace = Identity("Grace", "grace@example.org")
    origin = Origin(source="here", number=8, by="grace", at=history.now, head="1" * 40, authors=(grace,))
    lead = Lead(kind="bug", subject="request:8", name="request", title="Keep the order of entries", origin=origin)
    history.tell(ev.Opened(case="request-1", lead=lead))
    history.merge(history.key("request-1", files={"order.py": "pass\n"}, title=lead.title, powers=("bug-fix",)))
    history.release("request-1")
