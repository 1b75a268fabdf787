import numpy as np
import oracles
import pytest
import torch

from fastfsl.ops import fit_logistic, logistic


def problem(rng, n, d, classes, apart=2.0):
    y = rng.permutation(np.arange(n) % classes)
    return apart * rng.normal(size=(classes, d))[y] / d**0.5 + rng.normal(size=(n, d)), y


def assert_optimal(engine, x, y, C=1.0):
    x = x.astype(np.float32)
    (weight,), (bias,) = engine(fit_logistic, x[None], y[None], C)
    best_weight, best_bias = oracles.logistic(x, y, C)
    x = x.astype(np.float64)
    assert oracles.relative_error(weight, best_weight) < 1.5 * logistic.TOLERANCE
    scores, best = x @ weight.T + bias, x @ best_weight.T + best_bias
    assert oracles.relative_error(scores, best) < 1.5 * logistic.TOLERANCE


@pytest.mark.parametrize(
    ("n", "d", "classes"),
    [(2, 1, 2), (40, 1, 3), (5, 7, 5), (203, 7, 2), (25, 333, 5), (300, 333, 4), (400, 33, 21)],
)
def test_matches_scikit_learn(engine, rng, n, d, classes):
    assert_optimal(engine, *problem(rng, n, d, classes))


@pytest.mark.parametrize("C", [1e-4, 0.1, 1e3])
@pytest.mark.parametrize("apart", [1, 8])
def test_strengths(engine, rng, C, apart):
    assert_optimal(engine, *problem(rng, 300, 12, 3, apart), C)


AWKWARD = {
    "offset": lambda x: x + 1000,
    "large": lambda x: x * 1000,
    "small": lambda x: x / 1000,
    "mixed scales": lambda x: x * np.geomspace(1e-2, 1e3, x.shape[1]),
    "correlated": lambda x: x + 20 * x[:, :1],
    "low rank": lambda x: x + 30 * x[:, :3] @ np.sin(np.arange(30).reshape(3, 10) ** 2),
    "constant column": lambda x: np.c_[x, np.full(len(x), 3)],
    "repeated columns": lambda x: np.c_[x, x],
    "sparse": lambda x: np.where(x > 1.5, x, 0),
}


@pytest.mark.parametrize("apart", [1, 6])
@pytest.mark.parametrize("change", AWKWARD)
def test_awkward_features(engine, rng, change, apart):
    x, y = problem(rng, 250, 10, 4, apart)
    assert_optimal(engine, AWKWARD[change](x), y)


@pytest.mark.parametrize("scale", [0.01, 1, 30])
def test_unequal_classes(engine, rng, scale):
    y = np.repeat(np.arange(4), [1, 3, 30, 300])
    assert_optimal(engine, scale * (rng.normal(size=(4, 6))[y] + rng.normal(size=(334, 6))), y)


@pytest.mark.parametrize("scale", [100, 1000])
def test_separable_classes_of_large_features_never_stall(engine, rng, scale):
    # Rows that sat out a round can come back all on the wrong side, with no curvature left.
    count = 3 if engine.emulated else 100
    x, y = map(np.stack, zip(*(problem(rng, 250, 10, 4, 6) for _ in range(count)), strict=True))
    x = (scale * x).astype(np.float32)
    weight, bias = engine(fit_logistic, x, y)
    assert ((x @ weight.transpose(0, 2, 1) + bias[:, None]).argmax(2) == y).mean(1).min() > 0.97


def test_identical_rows_leave_only_the_class_frequencies(engine):
    y = np.repeat([0, 1], [150, 50])[None]
    weight, bias = engine(fit_logistic, np.ones((1, 200, 3), np.float32), y)
    np.testing.assert_allclose(weight, 0, atol=1e-6)
    np.testing.assert_allclose(bias[0, 0] - bias[0, 1], np.log(3), rtol=1e-3)


def test_episodes_are_independent(engine, rng):
    x, y = map(np.stack, zip(*(problem(rng, 150, 9, 3, a) for a in (9, 1, 4, 0)), strict=True))
    x = x.astype(np.float32)
    together = engine(fit_logistic, x, y)[0]
    for e in range(4):
        alone = engine(fit_logistic, x[e : e + 1], y[e : e + 1])[0][0]
        assert oracles.relative_error(together[e], alone) <= 1e-3 * (engine.backend == "torch")


def test_running_out_of_steps_warns(engine, rng, monkeypatch):
    solver = logistic.Solver
    monkeypatch.setattr(logistic, "Solver", lambda *given: solver(*given, max_steps=1))
    x, y = problem(rng, 100, 9, 3)
    with pytest.warns(RuntimeWarning, match="1 of 1 logistic fits did not converge"):
        engine(fit_logistic, x[None].astype(np.float32), y[None], 100.0)


@pytest.mark.parametrize(
    ("y", "C", "message"),
    [
        ([[0, 1, 1, 1], [0, 0, 0, 0]], 1, "Episode 1 has no row of class 1"),
        ([[0, 1, -1, 1]] * 2, 1, "label -1"),
        ([[0, 1, 10**10, 1]] * 2, 1, "label 10000000000"),
        ([[0.0, 1, 0, 1]] * 2, 1, "whole numbers"),
        ([[0, 1, 0]] * 2, 1, r"needs y \[2, 4\]"),
        ([[0, 1, 0, 1]] * 2, 0, "C must be between"),
    ],
)
def test_bad_input(y, C, message):
    with pytest.raises(ValueError, match=message):
        fit_logistic(torch.zeros(2, 4, 3), torch.tensor(y), C)
