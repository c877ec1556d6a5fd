"""The ledger's entries sorted by what they tell of, in one pass. Confidential ones are never opened."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

import msgspec
from msgspec import Struct

from locum.rules import events as ev
from locum.rules.rollouts import Rollout


class Release(Struct, frozen=True):
    entry: int
    at: datetime
    intent: ev.Releasing
    result: ev.Released

    @property
    def rollout(self) -> Rollout | None:
        """A package's release has none, nor has one that was called off."""
        return msgspec.convert(self.result.evidence, Rollout) if self.result.evidence else None

    @property
    def passed_as_drill(self) -> bool:
        return bool((rollout := self.rollout) and rollout.drill and rollout.drill.passed)


class Chronicle:
    def __init__(self, entries: Iterable[ev.Entry]) -> None:
        self.entries: list[ev.Entry] = []
        self.stories: dict[str, list[ev.Entry]] = defaultdict(list)
        self.releases: list[Release] = []
        self.releases_of: dict[str, list[Release]] = defaultdict(list)
        self.acts: list[ev.Entry] = []
        self.signs_of_life: list[datetime] = []
        self._batches: dict[str, list[str]] = {}
        self._releasing: ev.Releasing | None = None
        self._tripwires: list[str] = []
        for entry in entries:
            self._file(entry)
            for case in self._cases(entry.event):
                self.stories[case].append(entry)

    def _file(self, entry: ev.Entry) -> None:
        self.entries.append(entry)
        event = entry.event
        if life := getattr(event, "life", None):
            self.signs_of_life.append(life)
        match event:
            case ev.Released() if self._releasing:
                self.releases.append(release := Release(entry.number, entry.at, self._releasing, event))
                for case in self._releasing.cases:
                    self.releases_of[case].append(release)
            case ev.Act():
                self.acts.append(entry)

    def _cases(self, event: ev.Event) -> Iterable[str]:
        match event:
            case ev.Keyed():
                return self._batches.setdefault(event.change.head, [step.case for step in event.change.steps])
            case ev.Releasing():
                self._releasing = event
                return event.cases
            case ev.Released():
                return self._releasing.cases if self._releasing else ()
            case ev.Tripped():
                self._tripwires.append(event.case)
            case ev.Resumed():
                lifted, self._tripwires = self._tripwires, []
                return lifted
            case ev.Seen():
                return ()
        if case := getattr(event, "case", ""):
            return (case,)
        return self._batches.get(getattr(event, "head", ""), ())
