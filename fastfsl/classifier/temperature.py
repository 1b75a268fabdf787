"""Temperature scaling: one number that the scores are divided by, so that their softmax is right
as often as it claims. It changes no prediction."""

import numpy as np
from numpy.typing import NDArray

# Bounds on the logits' mean distance from the top one. The least keeps the classes in order.
_FLATTEST, _SHARPEST = 0.01, 1e6
_TOLERANCE = 1e-4
_MOST_STEPS = 100
# Fitted to one-shot episodes of the feature banks, clda's temperature is 0.07 to 0.12 of the margin.
_SHARE_OF_MARGIN = 0.1


def fit_temperature(scores: NDArray[np.float64], truth: NDArray[np.int64]) -> float:
    """The one at which the mean confidence on held-out `scores` [m, way] is their accuracy.

    That is counted with one more right and one more wrong, since a few rows that are all right
    are no proof of certainty, and would drive the temperature to zero.
    """
    target = (np.count_nonzero(scores.argmax(1) == truth) + 1) / (len(truth) + 2) * len(truth)
    gaps = np.ascontiguousarray(scores.T)  # NumPy is slow along a short last axis
    gaps = gaps - gaps.max(0)
    if (spread := -float(gaps.mean())) == 0:
        return 1.0
    gaps /= spread
    # Confidence rises with the sharpness: Newton's steps, kept within a bracket.
    low, high, sharpness = _FLATTEST, _SHARPEST, 2.0
    for _ in range(_MOST_STEPS):
        weights = np.exp(sharpness * gaps)
        confidence = 1 / weights.sum(0)
        slope = -float((weights * gaps).sum(0) @ confidence**2)
        step = (target - float(confidence.sum())) / max(slope, 1e-100)
        low, high = (sharpness, high) if step > 0 else (low, sharpness)
        if min(abs(step), high - low) < _TOLERANCE * sharpness:
            break
        sharpness = sharpness + step if low < sharpness + step < high else (low * high) ** 0.5
    return spread / sharpness


def guess_temperature(scores: NDArray[np.float64]) -> float:
    """From the `scores` of rows that were fitted, where none can be held out. They give the
    method's scale, but say nothing of how often it is right."""
    margins = (scores.max(1, keepdims=True) - scores).sum(1) / (scores.shape[1] - 1)
    return _SHARE_OF_MARGIN * float(margins.mean()) or 1.0
