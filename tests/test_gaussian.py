import numpy as np
import oracles
import pytest
import torch
from scipy import stats

from fastfsl.ops import sample_gaussian


def covariances(rng, batch, d, rank):
    factor = rng.normal(size=(batch, rank, d)) / rank**0.5
    return (factor.transpose(0, 2, 1) @ factor).astype(np.float32)


def standard_normals(seed, number, draw, d):
    """Box and Muller's method on the oracle's Philox."""
    key = (seed % 2**32, seed >> 32)
    words = np.ravel([oracles.philox((draw, g, number, 1), key) for g in range(-(-d // 4))])
    uniform = ((words >> 9) + 0.5) / 2**23
    point = np.sqrt(-2 * np.log(uniform[::2])) * np.exp(2j * np.pi * uniform[1::2])
    return np.c_[point.real, point.imag].ravel()[:d]


@pytest.mark.parametrize(("d", "count"), [(1, 130), (7, 257), (64, 5), (333, 3)])
def test_draws_are_philox_normals_times_the_cholesky_factor(engine, rng, d, count):
    mean, covariance = rng.normal(size=(2, d)).astype(np.float32), covariances(rng, 2, d, 3 * d)
    seed = 2**40 + 3
    draws = engine(sample_gaussian, mean, covariance, count, seed)
    for b in range(2):
        z = np.array([standard_normals(seed, b, j, d) for j in range(count)])
        expected = mean[b] + z @ np.linalg.cholesky(covariance[b].astype(np.float64)).T
        np.testing.assert_allclose(draws[b], expected, atol=2e-5)


@pytest.mark.parametrize(("d", "rank"), [(1, 1), (7, 20), (7, 2), (40, 39), (40, 13)])
def test_mean_and_covariance(engine, rng, d, rank):
    count = 20_000
    mean, covariance = rng.normal(size=(2, d)).astype(np.float32), covariances(rng, 2, d, rank)
    draws = engine(sample_gaussian, mean, covariance, count)
    for x, centre, expected in zip(draws, mean, covariance, strict=True):
        deviation = np.sqrt(expected.diagonal())
        assert (np.abs(x.mean(0) - centre) < 4.5 * deviation / count**0.5).all()
        bound = 5 * np.outer(deviation, deviation) * (2 / count) ** 0.5
        assert (np.abs(np.cov(x.T) - expected) < bound).all()
        assert stats.kstest((x[:, -1] - centre[-1]) / deviation[-1], "norm").pvalue > 1e-3


@pytest.mark.parametrize(("d", "rank"), [(7, 1), (64, 30), (333, 100)])
def test_singular_draws_stay_in_their_subspace_on_every_backend(engine, rng, d, rank):
    mean, covariance = np.zeros((1, d), np.float32), covariances(rng, 1, d, rank)
    draws = engine(sample_gaussian, mean, covariance, 20)
    null = np.linalg.eigh(covariance[0].astype(np.float64))[1][:, : d - rank]
    assert np.abs(draws @ null).max() < 1e-4
    twin = sample_gaussian(mean, covariance, 20, backend="torch")
    np.testing.assert_allclose(draws, twin, atol=1e-4)


def test_columns_of_very_different_scale_and_of_none(engine):
    deviation = np.array([1e4, 0, 1e-5, 1], np.float32)
    draws = engine(sample_gaussian, np.zeros((1, 4), np.float32), np.diag(deviation**2)[None], 2000)
    np.testing.assert_allclose(draws[0].std(0), deviation, rtol=0.06)


def test_zero_covariance_gives_the_mean(engine):
    draws = engine(sample_gaussian, torch.full((1, 3), 2.0), torch.zeros(1, 3, 3), 4)
    np.testing.assert_array_equal(draws, np.full((1, 4, 3), 2))


def test_a_draw_ignores_the_count_and_follows_the_seed(kernels, rng):
    mean, covariance = np.zeros((3, 9), np.float32), covariances(rng, 3, 9, 20)
    many = kernels(sample_gaussian, mean, covariance, 300, 5)
    few = kernels(sample_gaussian, mean[:2], covariance[:2], 7, 5)
    np.testing.assert_array_equal(few, many[:2, :7])
    assert not np.isin(kernels(sample_gaussian, mean, covariance, 7, 6), many).any()
    assert kernels(sample_gaussian, mean, covariance, 0).shape == (3, 0, 9)


def test_an_indefinite_covariance_is_refused(engine):
    covariance = torch.tensor([[[1.0, 0], [0, 1]], [[1, 2], [2, 1]]])
    with pytest.raises(ValueError, match=r"covariance\[1\] is not positive semi-definite"):
        engine(sample_gaussian, torch.zeros(2, 2), covariance, 3)


def test_a_cholesky_factor_is_not_taken_for_a_covariance():
    with pytest.raises(ValueError, match=r"covariance\[0\] is not symmetric"):
        sample_gaussian(torch.zeros(1, 2), torch.tensor([[[1, 0], [0.5, 1]]]), 3)


def test_shapes_must_agree():
    with pytest.raises(ValueError, match=r"needs a covariance of shape \[2, 3, 3\]"):
        sample_gaussian(torch.zeros(2, 3), torch.zeros(1, 3, 3), 3)
