"""Ledger entries in words."""

from locum.rules import events as ev
from locum.rules.state import State
from locum.rules.text import count, some

_ENDINGS = {
    "promote": "went live",
    "roll-back": "was rolled back",
    "inconclusive": "was inconclusive",
    "called-off": "was called off",
}


def headline(state: State, event: ev.Event) -> str | None:
    """What a round reports having done. Intents and bookkeeping are left out."""
    match event:
        case ev.Parked() | ev.Deferred() | ev.Closed() | ev.Reverted():
            return f"{event.case}: {sentence(event)}"
        case ev.Merged():
            steps = state.keyed[event.head].change.steps
            return "Merged " + some([f"{step.case} ({step.commit[:10]})" for step in steps], 10)
        case ev.Released() | ev.Tripped():
            return sentence(event)
    return None


def sentence(event: ev.Event) -> str:
    if isinstance(event, ev.Act):
        return f"{event.by} {_deed(event)} ({event.route})" + (f": {event.reason}" if event.reason else "")
    return _casework(event) or _effect(event)


def _deed(act: ev.Act) -> str:
    match act:
        case ev.Approved():
            return f"approved {act.commit[:10]} for {act.step}"
        case ev.Retried():
            return "granted a fresh hearing"
        case ev.Reported():
            return "reported it"
        case ev.Resumed():
            return "lifted the hold"
    return str(act.__struct_config__.tag)


def _casework(event: ev.Event) -> str:
    match event:
        case ev.Opened():
            return f"Opened: {event.lead.title}"
        case ev.Parked():
            return f"Parked under {event.clause}: {event.reason}"
        case ev.Deferred():
            return f"Put off until {event.until:%Y-%m-%d %H:%M} UTC: {event.reason}"
        case ev.Closed():
            return f"Closed: {event.reason}"
        case ev.Reverted():
            return f"Reverted by {event.commit[:10]}"
        case ev.Tripped():
            return f"Tripwire: {event.reason}"
        case ev.AgentRan(run=run):
            tokens = "" if run.input_tokens is None else f", {run.input_tokens + (run.output_tokens or 0):,} tokens"
            spent = f"{run.model or run.backend}, {run.milliseconds / 1000:.1f} s{tokens}"
            return f"The {run.role} agent ran ({spent}): {run.ending}"
    return ""


def _effect(event: ev.Event) -> str:
    match event:
        case ev.Keyed(change=change):
            keys = "Both keys turned" if event.key2 else "Key 1 turned"
            batch = f", a batch of {count(len(change.steps), 'commit')}" if len(change.steps) > 1 else ""
            machine = "; the stages shared a machine" if event.shared_machine else ""
            return f"{keys} on {change.head[:10]} (base {change.base[:10]}{batch}{machine})"
        case ev.Merged():
            return f"Merged {event.head[:10]}: {event.why}"
        case ev.NotMerged():
            return f"Not merged: {event.reason}"
        case ev.Releasing():
            return f"Began releasing {event.commit[:10]}"
        case ev.Released():
            return f"The release {_ENDINGS[event.verdict]}: {event.reason}"
    return ""
