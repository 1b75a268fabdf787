"""The search and its early stopping, on functions whose answers are known."""

import math

import numpy as np
import pytest

from fastfsl import Range
from fastfsl.drivers import racing
from fastfsl.drivers.annealing import Cooling, anneal


def by(accuracy):
    return lambda first, second, threshold: accuracy(**first) - accuracy(**second) > threshold


def test_it_crosses_valleys_to_the_optimum_of_a_bumpy_function():
    def bumpy(x, k):  # a local peak at every whole x, and the highest at x = 7, k = 3
        return 0.01 * math.cos(2 * math.pi * x) - 0.002 * abs(x - 7) - 0.003 * abs(k - 3)

    ranges, cooling = (
        {"x": Range(0, 10), "k": Range(1, 10, whole=True)},
        Cooling(600, 0.01, 1e-4, 1),
    )
    ends = [list(anneal({"x": 1, "k": 9}, ranges, cooling, by(bumpy), s))[-1] for s in range(40)]
    assert sum(abs(end.best["x"] - 7) < 0.1 and end.best["k"] == 3 for end in ends) >= 38


@pytest.mark.parametrize("loss", [0.002, 0.01, 0.03])
def test_worse_moves_are_accepted_at_the_metropolis_rate(loss):
    moves = anneal(
        {"x": 0.5}, {"x": Range(0, 1)}, Cooling(4000, 0.01, 0.01, 1), lambda *a: -loss > a[2], 0
    )
    rate = np.mean([move.accepted for move in moves])
    assert rate == pytest.approx(math.exp(-loss / 0.01), abs=0.02)


def test_the_best_seen_is_kept_while_the_walk_goes_on():
    moves = list(
        anneal({"x": 0.5}, {"x": Range(0, 99)}, Cooling(50, 1e6, 1e6, 1), by(lambda x: x), 0)
    )
    assert all(move.accepted for move in moves)
    highest = np.maximum.accumulate([0.5, *(move.proposed["x"] for move in moves)])[1:]
    assert [move.best["x"] for move in moves] == highest.tolist()


def test_cooling_is_geometric():
    found = [Cooling(6, 0.01, 1e-4, 2).at(proposal) for proposal in range(6)]
    np.testing.assert_allclose(found, [0.01, 0.01, 1e-3, 1e-3, 1e-4, 1e-4])


@pytest.mark.parametrize(
    "span",
    [
        Range(0, 1),
        Range(1, 2, whole=True),
        Range(6, 1500, True, True),
        Range(1e-9, 1e3, log=True),
        Range(-3e-7, -2e-7),
        Range(1000, 1000.5, log=True),
    ],
)
def test_a_step_always_moves_stays_in_range_and_reaches_both_ends(span, rng):
    seen = [span.clip(span.low)]
    for share in rng.normal(size=500) * rng.choice([0, 1e-6, 0.4], 500):
        seen.append(span.moved(seen[-1], float(share)))
    assert np.diff(seen).all()
    assert (min(seen[1:]), max(seen)) == (span.low, span.high)
    assert all(isinstance(value, int if span.whole else float) for value in seen)


def race(gains, threshold, most=10**9):
    """The decision, whether it is sure, and the episodes that it took."""
    asked = []
    found = racing.race(lambda n: asked.append(n) or gains[:n], len(gains), threshold, most)
    return *found, asked[-1]


@pytest.mark.parametrize("spread", [0.01, 0.03, 0.06])
def test_early_stopping_decides_as_a_full_run_does_even_at_a_tenth_of_a_point(spread, rng):
    right, counts = [], []
    for margin in rng.choice([-0.00101, 0.00101], 3000):
        gains = np.round(75 * spread * rng.standard_normal(10_000, np.float32)) / 75.0
        above, _, count = race(gains, gains.mean() - margin)
        right.append(above == (margin > 0))
        counts.append(count)
    assert np.mean(right) >= 0.95
    assert np.mean(counts) < 10_000 * spread / 0.1


def test_a_clear_case_takes_one_block_a_short_run_is_exact_and_a_cut_one_says_so(rng):
    gains = rng.normal(0.05, 0.03, 10_000)
    assert race(gains, 0) == (True, True, racing.FIRST_BLOCK)
    for offset in (-1e-9, 1e-9):
        assert race(gains[:50], gains[:50].mean() + offset) == (offset < 0, True, 50)
    assert race(gains, gains[:192].mean() + 1e-9, most=200) == (False, False, 192)
