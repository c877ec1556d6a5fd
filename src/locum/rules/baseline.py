"""How quickly people fixed flawed dependencies before Locum, as the ledger remembers it."""

from datetime import datetime

from locum.rules.records import Record


class Baseline(Record, frozen=True, kw_only=True, tag="baseline"):
    """`days` has one figure for each flaw that was fixed. `inherited` says since when each other one has waited.

    Its keys are a package and an advisory's id, with a space between them.
    """

    days: tuple[float, ...]
    inherited: dict[str, datetime]
