"""Makes a repository with a large, really signed ledger: python -m benchmarks.ledgers FOLDER ENTRIES"""

import sys
from datetime import timedelta
from pathlib import Path

from locum.rules import events as ev
from tests.support.signed import SignedHistory

PER_CASE = 6
_YEARS = timedelta(days=3 * 365)


def large(entries):
    """Three years of upgrades that went live. One case in 200 is parked, and one in 500 is closed."""
    history = SignedHistory(days_ago=_YEARS.days + 32)
    history.take_over()
    began, number = history.now, 0
    while len(history.chain.lines) < entries:
        history.now = began + _YEARS * (len(history.chain.lines) / entries)
        number += 1
        case = f"package{number % 400}-{number // 400 + 1}"
        if number % 200 == 0:
            history.open(case, fixed="2.0.0")
            history.tell(ev.Parked(case=case, clause="powers.dependency-major", reason="the fix is a major upgrade"))
        elif number % 500 == 1:
            history.open(case)
            history.tell(ev.Closed(case=case, reason="the default branch no longer has these flaws"))
        else:
            history.fix(case, takes=timedelta(seconds=40 + number * 7919 % 600))
    return history


if __name__ == "__main__":
    made = large(int(sys.argv[2]))
    made.save(Path(sys.argv[1]).absolute())
    made.ledger.save("ledger")
    made.witness.save("witness")
    print(f"{len(made.chain.lines)} entries; the keys are in LOCUM_HOME")
