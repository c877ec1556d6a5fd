"""Proof that an upgrade fixes a flaw: upstream's own new tests fail on the old release and pass on the new."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import msgspec

from locum.advisories import Advisories
from locum.ecosystems import archives, locks
from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.registries.pypi import Index
from locum.proofs.upstream import authored, history, selection
from locum.proofs.upstream.bench import Bench, Pair
from locum.proofs.upstream.go import GoPair
from locum.proofs.upstream.python import PythonPair
from locum.proofs.upstream.repository import Upstream, linked_commits, linked_repositories
from locum.proofs.upstream.ties import Flaw, Lead
from locum.proofs.upstream.trial import Trial, folder_within, inside
from locum.proofs.upstream.values import NoProof, Proof
from locum.rules.dependencies import Finding, Move, Package
from locum.rules.errors import LocumError
from locum.rules.text import one_line
from locum.rules.usage import Meter
from locum.system import folders, progress
from locum.system.workshop import Workshop

__all__ = ["Proof", "prove"]


def prove(
    shop: Workshop,
    advisories: Advisories,
    move: Move,
    flaws: Sequence[Finding],
    *,
    meter: Meter | None = None,
    commit: str | None = None,
) -> list[Proof]:
    """One Proof for each flaw, in order. Whatever stands in the way gives `none`, and its reason.

    `commit` is the trusted base: its lock names the index, and with a `meter` the author agent may work on it.
    """
    try:
        with opened(None) as upstream:
            return attempt(shop, advisories, move, flaws, upstream, meter=meter, commit=commit)
    except LocumError as error:
        return _none(flaws, error.message)


@contextmanager
def opened(given: str | None) -> Iterator[Upstream]:
    with folders.scratch("upstream") as folder:
        yield Upstream(folder, given)


def attempt(
    shop: Workshop,
    advisories: Advisories,
    move: Move,
    flaws: Sequence[Finding],
    upstream: Upstream,
    *,
    meter: Meter | None = None,
    commit: str | None = None,
) -> list[Proof]:
    """As `prove`, but an outage is raised."""
    if not (flaws and move.old and move.new):
        return _none(flaws, "there are not two releases to compare")
    if move.ecosystem not in ("PyPI", "Go") or (move.ecosystem == "Go" and "." not in move.package):
        return _none(flaws, "only the tests of Python packages and Go modules are run")
    left = {name for one in advisories.findings(Package(move.ecosystem, move.package, move.new)) for name in one.ids}
    known = advisories.findings(Package(move.ecosystem, move.package, move.old))
    asked = {name for one in flaws for name in one.ids}
    fixed = [one for one in (*flaws, *(one for one in known if asked.isdisjoint(one.ids))) if left.isdisjoint(one.ids)]
    every = {one.ids: _flaw(advisories, move, one.ids) for one in fixed}
    wanted = [every[one.ids] for one in flaws if one.ids in every]
    proofs = {proof.id: proof for proof in _none(flaws, f"{move.new} is still affected")}
    try:
        with ExitStack() as stack, progress.step(f"Proving {move}"):
            bench = Bench(shop, stack)
            if wanted:
                versions = move.old, move.new
                pair: Pair
                if move.ecosystem == "Go":
                    pair = GoPair(bench, move.package, versions)
                else:
                    index = _index(bench, commit, flaws[0])
                    pair = PythonPair(bench, index, move.package, versions, wheels_do=not upstream.off)
                    _read_tags(pair, move.package, versions, list(every.values()), upstream)
                trial = Trial(pair, move, list(every.values()))
                proofs |= {proof.id: proof for proof in _judge(trial, wanted, upstream)}
                for flaw in wanted:
                    if meter and commit and proofs[flaw.ids[0]].proof != "advisory":
                        proofs[flaw.ids[0]] = authored.prove(bench, trial, flaw, commit, meter) or proofs[flaw.ids[0]]
    except (NoProof, msgspec.DecodeError, RecursionError) as error:
        return _none(flaws, str(error))
    return list(proofs.values())


def _judge(trial: Trial, wanted: Sequence[Flaw], upstream: Upstream) -> list[Proof]:
    """The likely tests come first. The rest are run only while a flaw has no test of its own."""
    for flaw in wanted if trial.tests else ():
        trial.read_commits(flaw, upstream)
    likely = [test for test in trial.tests if any(flaw.suggests(test) for flaw in wanted)]
    if len({test.path for test in trial.tests} - {test.path for test in likely}) > 2 or any(f.commits for f in wanted):
        trial.run(likely)
    if any(trial.proof(flaw).proof != "advisory" for flaw in wanted):
        trial.run(list(dict.fromkeys([*likely, *trial.tests])))
    return [trial.proof(flaw) for flaw in wanted]


def _read_tags(
    pair: PythonPair, package: str, versions: tuple[str, str], flaws: Sequence[Flaw], upstream: Upstream
) -> None:
    """Adds what a source archive left out, which may be the suite, its data or its requirements, and unlinked fixes."""
    records = [record for flaw in flaws for record in flaw.records]
    links = "\n".join([pair.metadata, *(link.url for record in records for link in record.references)])
    urls = [url for url, _ in linked_commits(records)] + linked_repositories(links)
    sources = tuple(f"/{path}" for path in pair.new if selection.is_source(path))
    for tags in upstream.tags(urls, package, versions):
        # An advisory can link another project, which has a tag of the same number.
        if any(f"/{path}".endswith(sources) for path in tags.new):
            folder = folder_within(tags.new, pair.new)
            pair.old, pair.new = (
                {**tags.read({path: blob for path, blob in inside(folder, tree).items() if path not in has}), **has}
                for tree, has in ((tags.old, pair.old), (tags.new, pair.new))
            )
            for flaw in flaws:
                flaw.add_leads(tags.url, history.related(flaw, tags.url, tags.commits))
            return


def _index(bench: Bench, commit: str | None, flaw: Finding) -> Index:
    package = Package(flaw.ecosystem, flaw.package, flaw.version)
    if not commit or not locks.is_lock(flaw.file):
        return archives.index_of(bench.shop, Folder(bench.git, bench.empty, "uv.lock"), package)
    lock = Folder(bench.shop.git, commit, flaw.file)
    locked = (one for one in lock.locked.packages if one.name == flaw.package)
    return archives.index_of(bench.shop, lock, next(locked, package))


def _flaw(advisories: Advisories, move: Move, ids: tuple[str, ...]) -> Flaw:
    records = {record.id: record for name in ids for record in advisories.records(name, move.ecosystem)}.values()
    leads = {commit[:7]: Lead(url, commit) for url, commit in linked_commits(records)}
    return Flaw(move.package, ids, list(records), leads)


def _none(flaws: Sequence[Finding], reason: str) -> list[Proof]:
    return [Proof(id=flaw.ids[0], proof="none", reason=one_line(reason, 400)) for flaw in flaws]
