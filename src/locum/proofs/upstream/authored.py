"""Where upstream has no test of a flaw, the author agent may write one. It is held to the same red and green."""

import difflib
import re

from locum import agents
from locum.agents.briefs import fenced
from locum.proofs.upstream.bench import Bench
from locum.proofs.upstream.ties import Flaw
from locum.proofs.upstream.trial import Trial, cases
from locum.proofs.upstream.values import NoProof, Proof
from locum.rules.errors import LocumError
from locum.rules.usage import Meter
from locum.system.checkout import checked_out

_MOST_TEXT = 30_000
# Any two releases differ in these, whatever they fix.
_PEEKS = re.compile(rb"(?i)version|metadata|pkg_resources|inspect|__file__|__code__|hasattr|BuildInfo|go\.mod")


def prove(bench: Bench, trial: Trial, flaw: Flaw, commit: str, meter: Meter) -> Proof | None:
    """The agent could write any name or id, so only the code that its test runs can tie it to the flaw."""
    pair, shop, agent = trial.pair, bench.shop, bench.shop.mandate.agents.author
    fixing = {symbol for fix in flaw.sure_commits if not fix.broad for symbol in fix.symbols}
    symbols = sorted(one for one in pair.changed_symbols(pair.old, pair.new) if one in fixing or flaw.names(one))
    if not agent or not symbols:
        return None
    path = pair.test_path(symbols[0])
    name = path.rpartition("/")[2]
    released = pair.new
    try:
        with checked_out(shop.git, commit) as checkout:
            answer = agents.ask(shop, agent, "reproduce", _brief(trial, flaw, symbols, path), checkout, meter)
        written = [edit.new_blob for edit in answer.edits if edit.path == name and edit.new_mode.startswith("100")]
        source = shop.git.read_many(written)[0] if written else None
        if not answer.ok or not source or _PEEKS.search(source):
            return None
        pair.new = {**released, path: source}
        bench.start_clock()
        found = pair.reds(pair.changed_tests(released, pair.new))
    except (LocumError, NoProof):
        return None
    finally:
        pair.new = released
    tied = [red for reds in found.values() for red in reds if not red.weak and set(red.calls) & set(symbols)]
    if not tied:
        return None
    reason = f"{trial.turned(tied)}; the author agent wrote it, and it runs changed code that the advisory names"
    return Proof(id=flaw.ids[0], proof="advisory", tests=cases(tied), tied_by="author", reason=reason)


def _brief(trial: Trial, flaw: Flaw, symbols: list[str], path: str) -> str:
    move, changes = trial.move, ""
    for file in sorted({symbol.rpartition(":")[0] for symbol in symbols}):
        old, new = (side.get(file, b"").decode(errors="replace") for side in (trial.pair.old, trial.pair.new))
        changes += "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), file, file, n=12))
    return (
        f"The bug is {flaw.ids[0]}, in the dependency {move.package} and not in this project. Write one file, "
        f"`{path.rpartition('/')[2]}`, at the top of this checkout. It will be run as `{path}` of that package, "
        f"and must fail on {move.old} and pass on {move.new}. Neither is installed here, so answer yes once it is "
        f"written.\n\n{fenced('the advisory', flaw.text[:_MOST_TEXT])}\n\n"
        f"{fenced('what the new release changed', changes[:_MOST_TEXT])}"
    )
