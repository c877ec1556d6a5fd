"""Whatever happens in whatever order, judged against a plain model that shares no code with the rules."""

from datetime import date, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from locum.rules import events as ev
from locum.rules import merging, shipping
from tests.support.ledgers import RELEASE, START, Story, mandate_text
from tests.support.repository import ADA

CASES = st.sampled_from(["a", "b"])
GOOD = st.sampled_from([True, True, True, False])
HAPPENINGS = st.one_of(
    st.tuples(st.just("key"), CASES, GOOD, st.sampled_from([True, True, False, None]), st.sampled_from("xy")),
    st.tuples(st.just("approve"), CASES),
    st.tuples(st.just("park"), CASES),
    st.tuples(st.just("wait"), st.sampled_from([1, 31, 200])),
    st.tuples(st.sampled_from(["hold", "resume", "leave", "life", "push", "trip", "amend"])),
    st.just(("round",)),
    st.just(("round",)),
)


class World:
    def __init__(self, ceiling, silence):
        self.terms = {"ceiling": ceiling, "silence": f"{silence}d", "more": RELEASE}
        self.story, self.ceiling, self.silence = Story(**self.terms), ceiling, timedelta(days=silence)
        self.held = self.left = False
        self.life = START - timedelta(days=90)
        self.keyed, self.approved, self.acts = {}, set(), 0
        for name in "ab":
            self.story.open(name)

    def happen(self, what, *details):
        story = self.story
        case = story.state.cases.get(details[0]) if details else None
        match what:
            case "key" if not case.landing:
                keyed = story.key(case.id, passed=details[1], witnessed=details[2], fingerprint=details[3])
                self.keyed[case.id] = (keyed.change.head, *details[1:])
            case "approve" if case.phase in ("keyed", "merged"):
                story.approve(case.id, "production" if case.landing else "merge")
                self.approved.add((case.id, case.step.commit if case.landing else case.step.fingerprint))
            case "park" if not case.landing:
                story.tell(ev.Parked(case=case.id, clause="suite", reason=""))
                self.keyed.pop(case.id, None)
            case "wait":
                story.wait(*details)
            case "push":
                story.push()
                self.keyed = {}
            case "amend":
                story.tell(ev.MandateAccepted(commit="", text=mandate_text(**self.terms) + next(story.ids)))
                self.keyed = {}
            case "round":
                self.round()
            case _:
                self.steer(what)

    def steer(self, what):
        story = self.story
        match what:
            case "hold" | "trip":
                story.tell(ev.Held(by=ADA) if what == "hold" else ev.Tripped(case="t", commits=("c",), reason="r"))
                self.held = True
            case "resume":
                story.tell(ev.Resumed(by=ADA))
                self.held = False
            case "leave":
                story.tell(ev.Left(by=ADA))
                self.left = True
            case "life":
                story.tell(ev.Seen(head=story.state.head, tips={}, life=story.now, who=ADA))
                self.life, self.left = story.now, False

    def may(self, approved, needs_person):
        if self.held or self.story.now.date() > date(2030, 6, 30):
            return False
        return approved or (not needs_person and (self.left or self.story.now - self.life >= self.silence))

    def round(self):
        story = self.story
        allowed = {
            head
            for name, (head, passed, witnessed, fingerprint) in self.keyed.items()
            if passed and witnessed is not False
            if self.may((name, fingerprint) in self.approved, self.ceiling == "assisted" or witnessed is None)
        }
        keyed = merging.next_merge(story.state, story.now)
        assert keyed.change.head in allowed if keyed else not allowed
        if keyed:
            story.merge(keyed)
            self.keyed = {}
        if point := shipping.next_release(story.state, shipping.plan(story.state, story.line, story.now), story.now):
            for name in point.cases:
                assert self.may(
                    (name, story.state.cases[name].step.commit) in self.approved, self.ceiling != "hands-off"
                )
            story.release(point)


@settings(max_examples=600)
@given(
    st.sampled_from(["assisted", "supervised", "hands-off"]),
    st.sampled_from([0, 30]),
    st.lists(HAPPENINGS, min_size=8, max_size=30),
)
def test_nothing_merges_without_both_keys_on_that_commit_and_nothing_moves_without_authority(ceiling, silence, events):
    world = World(ceiling, silence)
    for event in events:
        world.happen(*event)
    world.round()
