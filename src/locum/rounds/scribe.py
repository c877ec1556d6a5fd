"""The scribe puts a debrief into a few sentences. Figures come from the ledger alone, so prose with one is dropped."""

from msgspec.structs import replace

from locum import agents
from locum.agents.briefs import fenced
from locum.evidence.debrief import Debrief, figure_in, markdown
from locum.rounds.handoff import Note
from locum.rounds.journal import Journal
from locum.rounds.metering import metered
from locum.rules import events as ev
from locum.rules.errors import LocumError, Refusal
from locum.rules.mandate import Agent
from locum.rules.text import one_line
from locum.system.checkout import checked_out
from locum.system.signing import Signer

_LONGEST = 1500
_CLAUSE = "agents.scribe"


def introduce(journal: Journal, told: Debrief) -> Debrief:
    """Whatever becomes of the scribe, the debrief is whole."""
    if not (agent := journal.state.mandate.agents.scribe):
        return told
    try:
        prose = one_line(_ask(journal, agent, told), _LONGEST)
        if figure := figure_in(prose, journal.state.cases):
            raise Refusal(_CLAUSE, f"it wrote a figure ({one_line(figure, 40)}), and figures come only from the ledger")
    except LocumError as error:
        return replace(told, note=f"There is nothing from the scribe: {error.message}.")
    return replace(told, prose=prose)


def _ask(journal: Journal, agent: Agent, told: Debrief) -> str:
    state = journal.state
    # Every run is recorded and counts against the day's allowance. It also keeps a stranger's clone from starting one.
    try:
        Signer.load("ledger", state.mandate.keys.ledger)
    except LocumError as error:
        raise Refusal(_CLAUSE, "its run could not be recorded, because the ledger key is not here") from error
    if state.stance == "stood-down":
        raise Refusal(_CLAUSE, "no agent runs after the term")
    shop, notes = journal.site.workshop(state.mandate, builds=False), list[Note]()
    try:
        # The mandate's own commit: one that tripped the wire must not supply the agent's script.
        with metered(state, "", journal.now, notes) as meter, checked_out(shop.git, state.accepted.commit) as checkout:
            answer = agents.ask(shop, agent, "scribe", fenced("the debrief", markdown(told)), checkout, meter)
    finally:
        if runs := [note for note in notes if isinstance(note, ev.AgentRan)]:
            Journal(journal.site, writes=True).record(*runs)
    if not answer.ok:
        raise Refusal(_CLAUSE, "it declined")
    return answer.reason
