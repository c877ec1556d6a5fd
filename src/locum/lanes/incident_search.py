"""Which commit to test next, in looking for the one that broke a test. Commits are numbered back from 0, the newest."""

from collections.abc import Callable
from typing import Literal

Colour = Literal["red", "green", "unknown"]

MAX_RUNS = 30


def suspects(commits: int, colour_at: Callable[[int], Colour]) -> range:
    """Commit 0 is red. Gives the commits from the oldest red one to just after a green one; none if none is green.

    There is more than one where commits between the two cannot tell, or the runs are used up.
    """
    seen: dict[int, Colour] = {0: "red"}
    while True:
        green = min((number for number, colour in seen.items() if colour == "green"), default=commits)
        red = max(number for number, colour in seen.items() if colour == "red" and number < green)
        untried = [number for number in range(red + 1, green) if number not in seen]
        if not untried or len(seen) > MAX_RUNS:
            return range(red, green) if green < commits else range(0)
        number = untried[len(untried) // 2] if green < commits else _further_back(seen, red, untried)
        seen[number] = colour_at(number)


def _further_back(seen: dict[int, Colour], red: int, untried: list[int]) -> int:
    # Before the code under test was written, no commit can tell. The green ones lie just this side of that.
    unknown = min((number for number in seen if number > red), default=0)
    if unknown > red + 1:
        return (red + unknown) // 2
    # Most breakages are recent, and old commits are slow to set up, so the steps start small and double.
    return min(2 * max(seen) or 1, untried[-1]) if untried[-1] > max(seen) else untried[0]
