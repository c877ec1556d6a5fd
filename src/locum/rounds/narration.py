"""Ledger entries in words."""

from locum.rules import community, forge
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
        case ev.Released() | ev.Tripped() | community.Examined() | community.Surveyed():
            return sentence(event)
    return None


def sentence(event: ev.Event) -> str:
    if isinstance(event, ev.Act):
        return f"{event.by} {_deed(event)} ({event.route})" + (f": {event.reason}" if event.reason else "")
    return _casework(event) or _effect(event) or _surroundings(event)


def ending(intent: ev.Releasing, result: ev.Released) -> str:
    """A release's result, for a reader who has not seen its beginning."""
    what = f"The {intent.purpose} of {some(intent.cases) or intent.commit[:10]}"
    return f"{what} {_ENDINGS[result.verdict]}: {result.reason}"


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
        case ev.Held():
            return "put Locum on hold"
        case ev.Left():
            return "handed over"
        case ev.Declined():
            return "closed it for good"
        case ev.Deployed():
            return f"deployed {act.commit[:10]}"
        case ev.Stopped():
            return "stopped the service"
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
            spent += f", session {run.session}" if run.session else ""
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


def _surroundings(event: ev.Event) -> str:
    match event:
        case ev.Turned():
            return f"Locum is {event.stance}: {event.reason}"
        case forge.Stalled():
            return f"The forge would not merge it yet: {event.reason}"
        case community.Examined():
            found = "; ".join(f"[{part.part}] {part.outcome}: {part.reason}" for part in event.parts)
            doubts = (
                f". An agent doubts these notes of the steward's: {'; '.join(event.doubted)}" if event.doubted else ""
            )
            return f"Autopsy: {found}{doubts}"
        case community.Surveyed():
            return _survey(event)
    return ""


def _survey(look: community.Surveyed) -> str:
    place = "the upstream" if look.source == "upstream" else "the open merge requests"
    left = f"{count(look.reports, 'report')} and {count(look.requests, 'merge request')} still to take up"
    withheld = f"; not copied here, as bearing on security: {look.withheld} (`locum autopsy` lists them)"
    return f"Looked at {place}: {left}{withheld if look.withheld else ''}"
