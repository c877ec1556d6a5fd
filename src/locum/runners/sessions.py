"""Reads what Locum's own reporters write: a line when a runner starts, one for each result, and one at its end."""

from collections import defaultdict

import msgspec
from msgspec.structs import replace

from locum.runners.entries import Entry, Session
from locum.system.checkout import Checkout


def read(checkout: Checkout) -> list[Session]:
    written = checkout.read_output("sessions.jsonl") or b""
    last: dict[str, Session] = {}
    tests: defaultdict[str, dict[tuple[str, int], Entry]] = defaultdict(dict)
    for line in msgspec.json.Decoder(Session).decode_lines(written.rpartition(b"\n")[0]):
        last[line.id] = line
        tests[line.id].update(((entry.name, entry.number), entry) for entry in line.tests)
    return [replace(session, tests=tuple(tests[session.id].values())) for session in last.values()]
