"""A state built from events alone, for the pure rules."""

import itertools
from datetime import UTC, datetime, timedelta

from locum.rules import events as ev
from locum.rules.changes import Change, Check, Lead, Step
from locum.rules.commits import LOCUM, Commit, Identity
from locum.rules.shipping import Unreleased
from locum.rules.state import State
from locum.rules.verdicts import Envelope
from tests.support.repository import ADA

START = datetime(2030, 1, 1, tzinfo=UTC)
SEAL = Envelope("", b"", ())
PATCH = "dependency-patch"
RELEASE = '[release]\ntarget = "local"\nstart = "serve"'


def mandate_text(autonomy="granted", ceiling="hands-off", silence="30d", more=""):
    return (
        f'```toml\nversion = 1\nsteward = "{ADA}"\nmaintainers = ["{ADA}"]\nuntil = 2030-06-30\nsilence = "{silence}"\n'
        f'autonomy = "{autonomy}"\n[powers]\n{PATCH} = "{ceiling}"\n{more}\n'
        f'[keys]\nledger = "ed25519:{"A" * 43}="\nwitness = "ed25519:{"B" * 42}A="\n```\n'
    )


class Story:
    def __init__(self, **terms):
        self.ids = (f"{number:040x}" for number in itertools.count(1))
        self.now, self.line = START, []
        self.state = State.opened_by(ev.MandateAccepted(commit=next(self.ids), text=mandate_text(**terms)))
        self.tell(ev.Seen(head=self.state.head, tips={}, life=START - timedelta(days=90), who=ADA))

    def tell(self, *events):
        for event in events:
            self.state.apply(event, self.now)

    def wait(self, days):
        self.now += timedelta(days=days)

    def open(self, name):
        self.tell(ev.Opened(case=name, lead=Lead(kind="upgrade", subject=name, name=name, title=name)))

    def key(self, *names, passed=True, witnessed=True, fingerprint="same", **step):
        steps = [
            Step(
                **{
                    "case": name,
                    "commit": next(self.ids),
                    "title": name,
                    "powers": (PATCH,),
                    "fingerprint": fingerprint,
                }
                | step
            )
            for name in names
        ]
        change = Change(
            base=self.state.head, mandate=self.state.digest, steps=tuple(steps), checks=(Check("suite", passed, ""),)
        )
        checks = () if witnessed is None else (Check("rebuild", witnessed, ""),)
        keyed = ev.Keyed(change=change, key1=SEAL, key2=SEAL if checks else None, witnessed=checks, shared_machine=True)
        self.tell(keyed)
        return keyed

    def merge(self, keyed):
        self.tell(ev.Merged(head=keyed.change.head, why=""))
        for step in keyed.change.steps:
            self._extend(step.commit, LOCUM.address)

    def land(self, *names, **step):
        for name in names:
            if name not in self.state.cases:
                self.open(name)
        self.merge(self.key(*names, **step))

    def push(self, by=ADA, migration=None):
        self.tell(ev.Seen(head=next(self.ids), tips={}))
        self._extend(self.state.head, by, migration)

    def _extend(self, commit, by, migration=None):
        self.line.append(Unreleased(Commit(commit, (), Identity("", by), by, self.now, ""), migration))

    def approve(self, name, step="production"):
        self.tell(ev.Approved(by=ADA, case=name, commit=self.state.cases[name].step.commit, step=step))

    def release(self, point, verdict="promote", blamed=()):
        self.tell(
            ev.Releasing(commit=point.commit, cases=point.cases, purpose="release", holder="", lease=self.now),
            ev.Released(verdict=verdict, reason="", blamed=blamed),
        )
        if verdict == "promote":
            self.line = self.line[[item.commit.id for item in self.line].index(point.commit) + 1 :]
