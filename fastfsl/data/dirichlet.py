"""Unbalanced queries (Veilleux, Boudiaf, Piantanida and Ben Ayed, 2021)."""

import numpy as np
from numpy.typing import NDArray

ALPHA_RANGE = (0.01, 1e6)
_TINY = 1e-200


def shares(alpha: float, count: int, way: int, seed: int) -> NDArray[np.float64]:
    """[count, way], a symmetric Dirichlet draw an episode, whatever the count."""
    # Unlike NumPy's newer generators, this one is promised never to change.
    random = np.random.RandomState([seed & 0xFFFFFFFF, seed >> 32])
    weights = random.standard_gamma(alpha, (count, way)) + _TINY  # a small alpha underflows
    return np.asarray(weights / weights.sum(1, keepdims=True))


def apportion(
    shares: NDArray[np.float64], total: int, room: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Whole numbers [E, way] that sum to `total` along way, by largest remainder. What a class has
    no `room` [E, way] for goes to the others, by their shares."""
    full, quotas = np.zeros(shares.shape, bool), total * shares
    while (over := quotas > room).any():
        full |= over
        free, left = shares * ~full, total - (room * full).sum(1, keepdims=True)
        scale = left / np.maximum(free.sum(1, keepdims=True), _TINY**1.5)
        quotas = np.where(full, room, free * scale)
    counts = quotas.astype(np.int64)
    places = (counts - quotas).argsort(1, kind="stable").argsort(1)
    return np.asarray(counts + (places < total - counts.sum(1, keepdims=True)))
