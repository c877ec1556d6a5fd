"""What every kind of ledger event has in common."""

from msgspec import Struct


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="type"):
    """Tags and field names are the ledger's format: add to them, never rename."""


class Act(Record, frozen=True, kw_only=True):
    """Something that a person did. Each is counted."""

    by: str
    reason: str = ""
    route: str = "command line"
