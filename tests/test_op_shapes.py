"""The kernels at seeded random shapes and strides, against float64 oracles."""

import numpy as np
import oracles
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax

from fastfsl import ops

pytestmark = pytest.mark.usefixtures("one_thread")
seeded = settings(
    max_examples=15,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],  # an engine keeps no state
)
# To either side of a pack, a tile or the padded width.
LENGTHS = st.integers(1, 40) | st.sampled_from([15, 16, 17, 31, 32, 33, 63, 64, 65])
FEW = st.integers(1, 3)


def normal(data, *shape):
    return np.random.default_rng(data.draw(st.integers(0, 999))).normal(size=shape).astype("f4")


def strided(data, engine, values):
    """The values as a view, with any order of axes, steps and offset, of memory that is
    otherwise NaN, or -1 for integers."""
    values = engine.put(values)
    order = data.draw(st.permutations(range(values.dim())))
    steps = [data.draw(st.sampled_from([1, 1, 2, 3])) for _ in order]
    strides, size, offset = [0] * len(order), 1, data.draw(st.integers(0, 5))
    for axis, step in zip(order, steps, strict=True):
        strides[axis] = size * step
        size *= step * max(values.shape[axis], 1)
    memory = values.new_full((offset + size,), torch.nan if values.is_floating_point() else -1)
    return memory.as_strided(values.shape, strides, offset).copy_(values)


@seeded
@given(st.data(), st.just(0) | LENGTHS, LENGTHS, LENGTHS)
def test_topk(kernels, data, n, m, d):
    points, centres, k = normal(data, n, d), normal(data, m, d) + 1, data.draw(st.integers(1, m))
    views = strided(data, kernels, points), strided(data, kernels, centres)
    distances, indices = kernels(ops.topk_nearest, *views, k)
    every = cdist(points, centres)
    np.testing.assert_allclose(distances, np.sort(every)[:, :k], atol=1e-4)
    np.testing.assert_allclose(distances, np.take_along_axis(every, indices, 1), atol=1e-4)
    assert all(len(set(row)) == k for row in indices.tolist())


@seeded
@given(st.data(), st.integers(0, 3), LENGTHS, LENGTHS, st.booleans())
def test_gram(kernels, data, episodes, rows, d, centred):
    x = normal(data, episodes, rows, d)
    found = kernels(ops.gram_matrix, strided(data, kernels, x), centred=centred)
    z = x - centred * x.mean(1, np.float64, keepdims=True)
    np.testing.assert_allclose(found, z @ z.swapaxes(1, 2), atol=1e-4)


@seeded
@given(st.data(), FEW, st.integers(1, 7), st.integers(1, 9), LENGTHS)
def test_precision(kernels, data, episodes, way, shot, d):
    support = normal(data, episodes, way, shot, d)
    found = kernels(ops.shrinkage_precision, strided(data, kernels, support))
    np.testing.assert_allclose(found, [*map(oracles.precision, support)], atol=1e-4)


@seeded
@given(st.data(), FEW, LENGTHS, st.sampled_from([0, 1, 7, 127, 128, 129]))
def test_gaussian(kernels, data, batch, d, count):
    mean, root = normal(data, batch, d), normal(data, batch, d, d)
    covariance = root @ root.swapaxes(1, 2) / d + np.eye(d, dtype="f4")
    views = strided(data, kernels, mean), strided(data, kernels, covariance)
    found = kernels(ops.sample_gaussian, *views, count)
    unit = torch.eye(d).expand(batch, d, d)
    z = ops.sample_gaussian(torch.zeros(batch, d), unit, count, backend="torch").numpy()
    upper = np.linalg.cholesky(covariance.astype("f8")).swapaxes(1, 2)
    np.testing.assert_allclose(found, mean[:, None] + z @ upper, atol=1e-3)


@settings(seeded, max_examples=8)
@given(st.data(), st.integers(1, 2), st.integers(2, 9), LENGTHS, LENGTHS)
def test_logistic(kernels, data, episodes, classes, more_rows, d):
    x = normal(data, episodes, classes + more_rows, d)
    y = (np.arange(x.shape[1]) + np.arange(episodes)[:, None]) % classes
    found = kernels(ops.fit_logistic, strided(data, kernels, x), strided(data, kernels, y))
    for rows, labels, *head in zip(x, y, *found, strict=True):
        own, best = (softmax(rows @ w.T + b, 1) for w, b in (head, oracles.logistic(rows, labels)))
        np.testing.assert_allclose(own, best, atol=0.03)
