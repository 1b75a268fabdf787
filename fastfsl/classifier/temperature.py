"""Temperature scaling: one number that the scores are divided by, so that their softmax is right
as often as it claims. It changes no prediction."""

import numpy as np
from numpy.typing import NDArray

from fastfsl.methods import FSLDA, CalibratedLDA, Method, Prototypes

# New classes are harder than base ones, which the method and often the backbone have seen. This
# much more temperature evens out the feature banks' over- and underconfidence at one shot.
NEW_CLASSES = 1.06
# Bounds on the logits' mean distance from the top one. The least keeps the classes in order.
_FLATTEST, _SHARPEST = 0.01, 1e6
_TOLERANCE = 1e-4
_MOST_STEPS = 100
# Near clda's best in one-shot episodes of the feature banks.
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
    return float(spread / sharpness)


def with_all_rows(method: Method, sizes: NDArray[np.int64], fits: int) -> float:
    """What the temperature of `fits` fits that left rows out is multiplied by, for the one that
    has all `sizes` rows. The noise of a mean of k rows makes it go as about 1 + 2 / k, for methods
    whose scores are distances to those means; the scale of others' grows with k."""
    if not isinstance(method, CalibratedLDA | FSLDA | Prototypes):
        return 1.0
    sizes = sizes[sizes > 1]
    fewer = sizes - np.maximum(1, sizes / fits)
    return float(np.average((1 + 2 / sizes) / (1 + 2 / fewer), weights=sizes))


def guess_temperature(scores: NDArray[np.float64]) -> float:
    """From the `scores` of rows that were fitted, where none can be held out. They give the
    method's scale, but say nothing of how often it is right."""
    margins = (scores.max(1, keepdims=True) - scores).sum(1) / (scores.shape[1] - 1)
    return _SHARE_OF_MARGIN * float(margins.mean()) or 1.0
