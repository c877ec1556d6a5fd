"""What this process has used so far, counted where it happens, for the carbon bill."""

import threading
from collections import Counter
from typing import Literal

Kind = Literal["network-bytes", "suite-runs", "suite-milliseconds"]

_totals: Counter[str] = Counter()
_lock = threading.Lock()


def add(kind: Kind, amount: int) -> None:
    with _lock:
        _totals[kind] += amount


def totals() -> Counter[str]:
    with _lock:
        return _totals.copy()
