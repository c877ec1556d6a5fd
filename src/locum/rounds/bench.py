"""Where a lane's draft becomes a commit and meets key 1. Rounds, trials and replays all use it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from locum.advisories import Advisories
from locum.ecosystems import tools
from locum.gates import dependencies, key1
from locum.gates.suite import Suites
from locum.lanes import upgrade
from locum.rules import credit
from locum.rules.changes import Change, Check, Draft, Lead, Revert, Step, require
from locum.rules.commits import Mark
from locum.rules.community import Origin
from locum.rules.errors import Refusal
from locum.rules.quiet import quiet
from locum.rules.text import one_line
from locum.system.workshop import Workshop


def claim_of(lead: Lead, recipe: object, *, undoing: bool = False) -> key1.Claim:
    match lead.kind:
        case "upgrade":
            return "upgrade" if recipe else "adapted-upgrade"
        case "incident" if isinstance(recipe, Revert):
            return "undo" if undoing else "revert"
        case "release" | "build-repair":
            return lead.kind
        case "contribution":
            return "contributed-fix" if lead.origin and lead.origin.needs_proof else "contribution"
    return "bug-fix"


@dataclass(frozen=True)
class Piece:
    """A draft, committed and inspected."""

    draft: Draft
    claim: key1.Claim
    parent: str
    step: Step
    inspection: key1.Inspection


@dataclass
class Bench:
    shop: Workshop
    advisories: Advisories
    digest: str = ""
    mark: Mark | None = None
    suites: Suites = field(init=False)
    _stale: dict[tuple[str, str], Refusal] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self.suites = Suites(self.shop)

    def upgrade(self, lead: Lead, base: str) -> Draft:
        """A lock that is stale for one package is so for all, and finding that out can take minutes."""
        key = lead.flaws[0].file, base
        if key in self._stale:
            raise self._stale[key]
        try:
            return upgrade.author(self.shop, self.advisories, lead, base)
        except Refusal as refusal:
            if refusal.clause == "stale-lock":
                self._stale[key] = refusal
            raise

    def commit(self, case: str, draft: Draft, claim: key1.Claim, parent: str, origin: Origin | None = None) -> Piece:
        """Raises Refusal if the diff is out of scope."""
        shop = self.shop
        trailers = [f"Locum-Case: {case}", self.mark.trailer] if self.mark else []
        trailers += credit.trailers(origin, draft.author)
        parts = (quiet(one_line(draft.title)), quiet(draft.body.strip()), "".join(f"{line}\n" for line in trailers))
        commit = shop.git.commit(draft.tree, parent, "\n\n".join(filter(None, parts)), shop.now, author=draft.author)
        found = key1.inspect(shop.git, shop.mandate, self.advisories, parent, commit, claim, draft.fixes, origin)
        require(found.checks)
        if claim in key1.WIDE_CLAIMS and found.moves:
            # The upgrade lane vets a release before it chooses it. These were chosen by somebody else.
            require([dependencies.releases(shop.mandate, shop.git, commit, found.moves, shop.now)])
        step = Step(
            case=case,
            commit=commit,
            title=one_line(draft.title),
            powers=found.powers,
            fingerprint=found.fingerprint,
            recipe=draft.recipe,
            moves=found.moves,
            fixes=tuple(replace(flaw, reach_evidence=()) for flaw in draft.fixes),
        )
        return Piece(draft, claim, parent, step, found)

    def require_working(self, part: str, base: str) -> None:
        """Raises what key 1 would, of any change to this part, before one is made for nothing."""
        tools.warm(self.shop, base, [self.shop.mandate.parts[part]])
        require(self.suites.of_base(part, base))

    def gate(self, pieces: Sequence[Piece]) -> Change:
        """Key 1 on a line of pieces, as one change. Only pure upgrades are ever more than one."""
        first, last = pieces[0], pieces[-1]
        base = first.parent
        tools.warm(self.shop, base, self.suites.affected(base, last.step.commit).values())
        if first.claim == "undo" and isinstance(first.step.recipe, Revert):
            base = self.shop.git.log([first.step.recipe.commit], "-1")[0].parents[0]
        exercised = key1.exercise(
            self.suites,
            self.advisories,
            base,
            last.step.commit,
            first.claim,
            touches_code=first.inspection.touches_code,
        )
        checks = [self._of(piece, check, len(pieces)) for piece in pieces for check in piece.inspection.checks]
        # A passing suite's output is kept only as the green half of a proof.
        proved = any(check.name == "proof" for check in exercised)
        checks += [
            replace(check, detail=check.detail[-1500:] if proved else "")
            if check.passed and check.name == "suite"
            else check
            for check in exercised
        ]
        return Change(
            base=first.parent, mandate=self.digest, steps=tuple(piece.step for piece in pieces), checks=tuple(checks)
        )

    @staticmethod
    def _of(piece: Piece, check: Check, batch: int) -> Check:
        return replace(check, reason=f"{piece.step.case}: {check.reason}") if batch > 1 else check

    def sound_prefix(self, pieces: Sequence[Piece]) -> tuple[Change | None, Change]:
        """For a batch that fails: the longest start of it that passes, and the shortest that fails."""
        good, low, high = None, 0, len(pieces)
        bad = self.gate(pieces)
        while high - low > 1:
            middle = (low + high) // 2
            if (change := self.gate(pieces[:middle])).passed:
                good, low = change, middle
            else:
                bad, high = change, middle
        return good, bad
