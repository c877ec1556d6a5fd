"""What work cost, for the carbon bill."""

from locum.rules.records import Record
from locum.rules.sections import Section


class Carbon(Section, frozen=True, kw_only=True):
    pass


class Spent(Record, frozen=True, kw_only=True, tag="spent"):
    cases: tuple[str, ...]
    milliseconds: int


Event = Spent
