"""Real public data that is kept beside the project."""

import os
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[3] / "shared"


def shared(path):
    if not (SHARED / path).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the public data in ../shared/{path}")
    return SHARED / path
