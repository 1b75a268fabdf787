import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from fastfsl.ops import topk_nearest


@pytest.mark.parametrize(
    ("n", "m", "d", "k"),
    [(1, 1, 1, 1), (5, 9, 1, 9), (61, 64, 7, 2), (13, 131, 333, 131), (70, 300, 32, 17)],
)
def test_matches_scipy(engine, rng, n, m, d, k):
    points, centres = (rng.normal(size=(rows, d)).astype(np.float32) for rows in (n, m))
    distances, indices = engine(topk_nearest, points, centres, k)
    exact = cdist(points, centres)
    np.testing.assert_allclose(distances, np.sort(exact)[:, :k], rtol=1e-5)
    np.testing.assert_allclose(distances, np.take_along_axis(exact, indices, 1), rtol=1e-5)
    assert all(len(set(row)) == k for row in indices)


@pytest.mark.parametrize("k", [1, 7, 200])
def test_ties_go_to_the_lower_index(engine, rng, k):
    points, centres = rng.integers(3, size=(20, 3)), rng.integers(3, size=(200, 3))
    expected = np.argsort(cdist(points, centres), kind="stable")[:, :k]
    np.testing.assert_array_equal(engine(topk_nearest, points, centres, k)[1], expected)


def test_a_large_offset_costs_no_digits(engine, rng):
    centres = (1e4 + rng.normal(size=(30, 50))).astype(np.float32)
    distances, indices = engine(topk_nearest, centres, centres, 2)
    np.testing.assert_array_equal(indices[:, 0], np.arange(30))
    np.testing.assert_allclose(distances, np.sort(cdist(centres, centres))[:, :2], rtol=1e-5)


def test_no_points(engine):
    distances, indices = engine(topk_nearest, torch.zeros(0, 3), torch.zeros(4, 3), 2)
    assert distances.shape == indices.shape == (0, 2)


@pytest.mark.parametrize(
    ("centres", "k", "message"),
    [
        (torch.zeros(4, 3), 5, "k=5 is more than the 4 centres"),
        (torch.zeros(4, 3), 0, "k must be at least 1"),
        (torch.zeros(4, 3), 1.5, "k must be a whole number"),
        (torch.zeros(4, 2), 1, "width 3, but centres have width 2"),
        (torch.zeros(4), 1, r"shape \[m, d\], but has \[4\]"),
    ],
)
def test_bad_input(centres, k, message):
    with pytest.raises(ValueError, match=message):
        topk_nearest(torch.zeros(2, 3), centres, k)
