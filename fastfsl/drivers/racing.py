"""Decides whether one method beats another from as few paired episodes as will do."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

FIRST_BLOCK = 128
_GROWTH = 1.5
INDIFFERENCE = 0.001  # a gain this near the threshold may be decided either way
# Every block is another chance to be wrong. With this, 96% of decisions are right even when the
# gain is only INDIFFERENCE away; one look would need 1.64.
_DEVIATIONS = 2.5
# With the 30,000 that end a search, 200 proposals then score 400,000 episodes at most.
_EPISODES_A_PROPOSAL = 1850
_RESERVED_A_PROPOSAL = 1000


def allowance(total: int, proposals: int, done: int) -> int:
    """How many episodes a search may have scored once the proposal after `done` is decided. What
    one leaves unspent goes to the next, and some is always kept for those to come."""
    whole = _EPISODES_A_PROPOSAL * max(proposals, 200) * max(total, 10_000) // 10_000
    return whole - _RESERVED_A_PROPOSAL * (proposals - done - 1)


def race(
    gains: Callable[[int], NDArray[np.float64]], total: int, threshold: float, most: int
) -> tuple[bool, bool]:
    """Whether the mean gain over `total` episodes is above `threshold`, and whether that is sure.

    `gains(n)` gives those of the first n. It stops once the interval is clear of the threshold, or
    passes it by no more than INDIFFERENCE; or, unsure, rather than go past `most` episodes.
    """
    count = min(FIRST_BLOCK, total)
    while True:
        seen = gains(count)
        margin = float(seen.mean()) - threshold
        # What is estimated is the mean of all `total`, so only the unseen ones are in doubt.
        error = float(seen.std()) * math.sqrt(1 / count - 1 / total)
        sure = _DEVIATIONS * error <= abs(margin) + INDIFFERENCE
        count = min(int(count * _GROWTH), total)
        if sure or count > most:
            return margin > 0, sure
