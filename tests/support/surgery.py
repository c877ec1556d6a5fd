"""A project under a mandate on any forge, with rounds run in this process."""

import itertools

from locum.forges.protocol import branch_of
from locum.gates import verdicts
from locum.rounds import verifying
from locum.rounds.journal import Journal
from locum.rounds.round import run
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules.changes import Change, Check, FileChange, Lead, Step
from locum.rules.forge import TOKEN, is_marked
from locum.system.signing import Signer
from tests.support.repository import ADA

POWERS = 'dependency-patch = "hands-off"\ndocs = "hands-off"\nbug-fix = "assisted"'


class Surgery:
    """Ada is the only maintainer, and her push of the project is the last that the forge has seen of her."""

    def __init__(self, practice, hosted, patch, *, index=None, forge=None, more="", token=None, **terms):
        self.practice, self.hosted, self._numbers = practice, hosted, itertools.count(1)
        terms = {
            "maintainers": [ADA, f"@{hosted.accounts['ada'].login}"],
            "silence": "0d",
            "powers": POWERS,
            "more": f"{hosted.table(**forge or {})}\n{more}",
        } | terms
        practice.furnish(index, **terms) if index else practice.found(**terms)
        practice.git("remote", "add", "origin", hosted.url)
        practice.git("push", "--quiet", hosted.url_for("ada"), "main")
        patch.setenv(TOKEN, token or hosted.token)

    def round(self, *, setbacks=False):
        result = run(self.practice.path)
        assert setbacks or not result.setbacks, result.setbacks
        return result

    def case(self, name):
        return next(case for case in self.round().cases if case.id == name)

    def journal(self):
        return Journal(Site.open(self.practice.path), writes=False).refresh()

    def verifies(self):
        return verifying.verify(self.practice.path).ok

    def offer(self, power="docs", *, case=None, title="Mend the manual", body=""):
        """A change with both keys really signed, without the cost of making and testing one. Gives its Step."""
        journal = Journal(Site.open(self.practice.path), writes=True, listens=True).refresh()
        git, state, name = journal.site.git, journal.state, case or f"bug-{next(self._numbers)}"
        file = FileChange(f"{name}.md", "000000", "100644", "", git.write_blob(b"Better.\n"))
        message = f"Mend it\n\nLocum-Case: {name}\n{journal.mark.trailer}\n"
        commit = git.commit(git.graft(state.head, [file]), state.head, message, journal.now)
        step = Step(case=name, commit=commit, title=title, powers=(power,), fingerprint=name)
        checks, seen = (Check("suite", True, title),), (Check("review", True, "it is sound"),)
        change = Change(base=state.head, mandate=state.digest, steps=(step,), checks=checks)
        key1 = verdicts.sign(Signer.load("ledger", state.mandate.keys.ledger), "key-1", change, checks)
        key2 = verdicts.sign(Signer.load("witness", state.mandate.keys.witness), "key-2", change, seen)
        keyed = ev.Keyed(change=change, key1=key1, key2=key2, witnessed=seen, shared_machine=True)
        lead = Lead(kind="bug", subject=name, name="bug", title=title, body=body)
        journal.note([keyed] if case else [ev.Opened(case=name, lead=lead), keyed])
        journal.attach(f"refs/heads/{branch_of(keyed)}", commit)
        journal.flush()
        return step

    def item(self, kind, case):
        return self.journal().state.board.posted[f"{kind}:{case}"].item

    def shown(self, item):
        return next(each for each in self.hosted.items(item.kind) if each.item == item)

    def notes(self, item):
        """Locum's own."""
        return [body for _, body in self.hosted.notes(item) if is_marked(body)]

    def holds(self, step):
        """Whether the default branch has this commit."""
        self.practice.git("fetch", "--quiet", self.hosted.url_for("ada"), "main")
        return step.commit in self.practice.git("rev-list", "FETCH_HEAD").split()
