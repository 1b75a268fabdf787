import numpy as np
import oracles
import pytest
import torch

from fastfsl import FSLDA, Support
from fastfsl.ops import shrinkage_precision
from fastfsl.ops.readout import Outputs

# way, shot, d. With way 3, shot 12, ν = 33 is just under, at and over d.
SHAPES = [(2, 1, 1), (2, 4, 1), (3, 2, 7), (5, 1, 7), (5, 9, 7), (5, 5, 333), (3, 12, 34)]
SHAPES += [(3, 12, 33), (3, 12, 32), (19, 3, 64), (4, 40, 100)]


@pytest.mark.parametrize(("way", "shot", "d"), SHAPES)
def test_precision(engine, rng, way, shot, d):
    support = (3 + rng.normal(size=(2, way, shot, d))).astype(np.float32)
    for found, rows in zip(engine(shrinkage_precision, support), support, strict=True):
        np.testing.assert_allclose(found, oracles.precision(rows), atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("d", [5, 34, 60])
def test_no_floor_is_the_papers_formula(engine, rng, d):
    support = rng.normal(size=(1, 3, 12, d)).astype(np.float32)
    found = engine(shrinkage_precision, support, floor=0)[0]
    assert oracles.relative_error(found, oracles.precision(support[0], floor=0)) < 1e-4


@pytest.mark.parametrize("column", [lambda x: 7, lambda x: x[..., 0] - 2 * x[..., 1]])
def test_no_floor_refuses_a_singular_covariance(engine, rng, column):
    support = rng.normal(size=(1, 3, 12, 5)).astype(np.float32)
    support[..., 3] = column(support)
    with pytest.raises(ValueError, match=r"singular.*floor > 0"):
        engine(shrinkage_precision, support, floor=0)


def solve(engine, x, y, queries):
    """Everything the fused op can write, for one episode whose first rows are its support."""
    bank, way = engine.put(x), int(y.max()) + 1
    rows = engine.put(np.arange(len(x), dtype=np.int32)[None])
    support = Support(bank, rows[:, : len(y)], engine.put(y), way, backend=engine.backend)
    outputs = Outputs(
        bank,
        rows[:, len(y) :].contiguous(),
        scores=bank.new_empty(1, queries, way),
        predictions=bank.new_empty(1, queries, dtype=torch.int16),
    )
    FSLDA().solve(None, support, outputs)
    by_head = FSLDA().fit(None, support).scores(bank[None, len(y) :])
    return [t[0].cpu().numpy() for t in (outputs.scores, outputs.predictions, by_head)]


def centred(scores):
    return scores - scores.mean(1, keepdims=True)


@pytest.mark.parametrize(("way", "shot", "d"), SHAPES)
def test_fused_lda(engine, rng, way, shot, d):
    x = rng.normal(size=(way * shot + 131, d)).astype(np.float32)
    scores, predictions, by_head = solve(engine, x, np.repeat(np.arange(way), shot), 131)
    support = x[: way * shot].astype(np.float64).reshape(way, shot, d)
    expected = oracles.lda_scores(support.mean(1), oracles.precision(support), x[way * shot :])
    assert oracles.relative_error(centred(scores), centred(expected)) < 1e-4
    assert oracles.relative_error(by_head, scores) < 1e-4
    np.testing.assert_array_equal(predictions, scores.argmax(1))


@pytest.mark.parametrize("d", [4, 40])
def test_unequal_classes_in_any_order(engine, rng, d):
    y = rng.permutation(np.repeat(np.arange(3), [1, 9, 4]))
    x = rng.normal(size=(24, d)).astype(np.float32)
    means = np.stack([rows.mean(0) for rows in oracles.by_class(x[:14], y)])
    z, ridge = x[:14] - means[y], max(d - 11, 0.4 * d)
    inverse = (11 + ridge) * np.linalg.inv(z.T @ z + ridge * np.eye(d))
    expected = oracles.lda_scores(means, inverse, x[14:])
    assert oracles.relative_error(centred(solve(engine, x, y, 10)[0]), centred(expected)) < 1e-4


@pytest.mark.parametrize("d", [8, 64])
@pytest.mark.parametrize(("offset", "scale"), [(1e4, 1), (0, 1e3), (0, 1e9), (0, 1e-6)])
def test_offsets_and_scales(engine, rng, d, offset, scale):
    x = (offset + scale * rng.normal(size=(60, d))).astype(np.float32)
    x[2] = x[1] = x[0]
    wide = x.astype(np.float64) - offset
    support = wide[:20].reshape(4, 5, d)
    z = (support - support.mean(1, keepdims=True)).reshape(20, d)
    _, values, vectors = np.linalg.svd(z)  # an inverse would fail at these scales, even in float64
    values = np.pad(np.where(values > 1e-9 * values[0], values, 0), (0, d - len(values)))
    ridge = max(d - 16, 0.4 * d)
    inverse = vectors.T * ((16 + ridge) / (values**2 + ridge)) @ vectors
    expected = oracles.lda_scores(support.mean(1), inverse, wide[20:])
    scores = solve(engine, x, np.repeat(np.arange(4), 5), 40)[0]
    assert oracles.relative_error(centred(scores), centred(expected)) < 3e-3


def test_ties_go_to_the_lower_class(engine):
    predictions = solve(engine, np.ones((9, 3), np.float32), np.arange(4), 5)[1]
    np.testing.assert_array_equal(predictions, 0)
