"""Classes of change, and how much each may do alone."""

from typing import Literal

Level = Literal["assisted", "supervised", "hands-off"]
Power = Literal[
    "dependency-patch",
    "dependency-minor",
    "dependency-major",
    "bug-fix",
    "revert",
    "contribution",
    "build-repair",
    "docs",
]
