"""Gathers the Logbook's values from the ledger and the branches. It needs no key."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from locum.evidence import carbon, figures, logbook
from locum.evidence.chronicle import Chronicle
from locum.evidence.debrief import Item
from locum.evidence.logbook import diffs
from locum.evidence.logbook.values import Book, Credit, Line, Page
from locum.rounds import explaining, narration, needs, status
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules.community import Surveyed
from locum.rules.state import State
from locum.system import progress

_DIFFS_AT_ONCE = 250
_NEWS = 50


class Published(Struct, frozen=True):
    index: str
    cases: int
    files: int
    changed: int


def publish(directory: Path, folder: Path) -> Published:
    journal = Journal(Site.open(directory), writes=False).refresh()
    state, chronicle = journal.state, explaining.chronicle_of(journal)
    views = status.views(journal, list(state.cases.values()))
    needed, bills = needs.of(journal, views), carbon.bills(chronicle.entries, state.mandate.carbon)
    book = Book(
        project=_name(journal),
        began=chronicle.entries[0].at if chronicle.entries else journal.now,
        identity=journal.chain.mark(1),
        mandate=state.mandate,
        figures=figures.compute(
            state,
            chronicle,
            journal.now,
            ledger=str(journal.chain.head) if journal.chain.head else None,
            cases=Counter(view.state for view in views),
            needs=len(needed),
            carbon=carbon.total(bill.grams for bill in bills.values()),
        ),
        needs=needed,
        cases=sorted(views, key=lambda view: _last_entry(chronicle, view.id), reverse=True),
        opened={case.id: case.opened for case in state.cases.values()},
        terms={case.id: [name for flaw in case.lead.flaws for name in flaw.ids] for case in state.cases.values()},
        releases=chronicle.releases,
        acts=[_line(entry, narration.sentence(entry.event)) for entry in reversed(chronicle.acts)],
        news=list(islice(_news(state, chronicle), _NEWS)),
        credits=_credits(state),
    )
    with progress.step("Writing the Logbook"):
        files, changed = logbook.write(folder, book, _pages(journal, chronicle, views, needed, bills))
    return Published(str(folder.absolute() / "index.html"), len(views), files, changed)


def _name(journal: Journal) -> str:
    """Only the last part of origin's address, for the rest may hold a token."""
    if forge := journal.state.mandate.forge:
        return forge.project
    repository = journal.site.repository
    place = (repository.origin or str(repository.top)).removesuffix("/").removesuffix("/.git")
    return place.replace(":", "/").rpartition("/")[2].rpartition("@")[2].removesuffix(".git")


def _last_entry(chronicle: Chronicle, case: str) -> int:
    story = chronicle.stories[case]
    # A case with no entry yet is one that this look has only just noticed.
    return story[-1].number if story else len(chronicle.entries) + 1


def _pages(
    journal: Journal,
    chronicle: Chronicle,
    views: Sequence[status.CaseView],
    needed: Sequence[Item],
    bills: dict[str, carbon.Bill],
) -> Iterator[Page]:
    state = journal.state
    unfixed = {flaw.case for flaw in figures.open_flaws(state, journal.now)}
    actions = {item.case: item.action for item in needed}
    undone_by = {case.undoes: case.id for case in state.cases.values() if case.undoes}
    told = explaining.explanations(journal, chronicle, views)
    while some := list(islice(told, _DIFFS_AT_ONCE)):
        patches = diffs.of_commits(journal.site.git, [each.case.commit for each in some if each.case.commit])
        for each in some:
            case = state.cases[each.case.id]
            related = {"Takes back": case.undoes, "Taken back in": undone_by.get(case.id)}
            yield Page(
                case=each.case,
                told=each,
                action=actions.get(case.id),
                opened=case.opened,
                keyed=case.keyed if each.case.commit else None,
                unfixed=case.id in unfixed,
                related={how: other for how, other in related.items() if other},
                diff=patches.get(each.case.commit or "", ()),
                releases=chronicle.releases_of[case.id],
                bill=bills.get(case.id),
            )


def _news(state: State, chronicle: Chronicle) -> Iterator[Line]:
    """Newest first."""
    releases = {release.entry: release.intent for release in chronicle.releases}
    for entry in reversed(chronicle.entries):
        match event := entry.event:
            case ev.Released() if intent := releases.get(entry.number):
                yield Line(entry.number, entry.at, narration.ending(intent, event), next(iter(intent.cases), ""))
            case ev.Merged():
                case = state.keyed[event.head].change.steps[0].case
                yield Line(entry.number, entry.at, narration.headline(state, event) or "", case)
            case ev.Opened():
                yield _line(entry, f"{event.case}: {narration.sentence(event)}")
            case Surveyed():
                # It may tell the world that there are unread security reports.
                continue
            case ev.Turned() | ev.Act():
                yield _line(entry, narration.sentence(event))
            case _ if text := narration.headline(state, event):
                yield _line(entry, text)


def _line(entry: ev.Entry, text: str) -> Line:
    return Line(entry.number, entry.at, text, getattr(entry.event, "case", ""))


def _credits(state: State) -> list[Credit]:
    """Busiest first."""
    people: dict[str, Credit] = {}
    for case in reversed(state.cases.values()):
        if case.phase in ("merged", "live"):
            for role, names in explaining.people_behind(case).items():
                for name in names:
                    credit = people.setdefault(name, Credit(name, [], []))
                    (credit.wrote if role == "author" else credit.reported).append(case.id)
    return sorted(people.values(), key=lambda credit: (-len(credit.wrote), -len(credit.reported)))
