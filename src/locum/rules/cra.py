"""A manufacturer's duty to report exploited flaws, under the Cyber Resilience Act."""

from locum.rules.sections import Section


class Manufacturer(Section, frozen=True, kw_only=True):
    name: str
