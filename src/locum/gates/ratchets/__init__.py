"""Checks that let old findings stand and new ones not, whatever a change says about itself."""

from locum.gates.ratchets import sast, scanners, secrets
from locum.rules.changes import Check
from locum.system.workshop import Workshop


def check(shop: Workshop, base: str, head: str) -> list[Check]:
    """`sast`, `secrets`, and one check for each of the mandate's scanners."""
    changes = shop.git.diff(base, head)
    return [
        sast.check(shop, changes),
        secrets.check(shop, base, head, changes),
        *scanners.check(shop, base, head, changes),
    ]
