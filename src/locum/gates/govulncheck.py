"""A change may not make the project call a flawed Go function that it did not call before."""

import posixpath
from functools import partial

from msgspec.structs import replace

from locum.advisories import Advisories
from locum.ecosystems import locks
from locum.exposure.reach import go
from locum.rules.changes import Check
from locum.rules.errors import BadInput, Refusal
from locum.rules.text import count, some
from locum.system.workshop import Workshop

_NAME = "govulncheck"


def check(shop: Workshop, advisories: Advisories, base: str, head: str) -> list[Check]:
    """One check, or none where no Go module is touched. The reason names no call path, which would help an attacker."""
    changed = [change.path for change in shop.git.diff(base, head)]
    touched = [path for path in changed if path.endswith((".go", "go.mod", "go.sum")) and not path.endswith("_test.go")]
    if not touched:
        return []
    definitions = [path for path in shop.git.files(head) if posixpath.basename(path) == "go.mod"]
    modules = [
        path
        for path in definitions
        if {"testdata", "vendor"}.isdisjoint(path.split("/"))
        and any(file.startswith(path.removesuffix("go.mod")) for file in touched)
    ]
    new: set[str] = set()
    for module in modules:
        try:
            called = _called(shop, advisories, head, module)
        except (Refusal, BadInput) as error:
            return [Check(_NAME, False, f"{module}: {error.message}")]
        try:
            new |= called and called - _called(shop, advisories, base, module)
        except (Refusal, BadInput):
            # A base that is absent or does not compile excuses nothing.
            new |= called
    if new:
        return [Check(_NAME, False, f"the change makes the project call {some(sorted(new))}")]
    return (
        [Check(_NAME, True, f"no flawed function is newly called in {count(len(modules), 'module')}")]
        if modules
        else []
    )


def _called(shop: Workshop, advisories: Advisories, commit: str, module: str) -> set[str]:
    lock = locks.read(module, partial(shop.git.read, commit))
    flaws = [replace(flaw, file=module) for package in lock.packages for flaw in advisories.findings(package)]
    return {sighting.osv for sighting in go.sightings(shop, advisories, commit, flaws) if sighting.is_called}
