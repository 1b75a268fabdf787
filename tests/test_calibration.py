"""DC and PSDC: the law of their draws, the pool behind them, and the fit on top."""

import numpy as np
import oracles
import pytest
import samples
import torch

from fastfsl import DC, PSDC, Dataset, Episodes, Features, Support, evaluate
from fastfsl.ops import pool


def prepared(engine, data, method, episodes):
    """The state, and the transformed bank's Support."""
    device = engine.put(torch.zeros(1)).device
    state = method.prepare(data.base.to(device))
    bank = method.transform(state, engine.put(data.novel.x))
    y = engine.put(np.repeat(np.arange(episodes.way), episodes.shot))
    index = engine.put(episodes.support.flatten(1))
    return state, Support(bank, index, y, episodes.way, backend=engine.backend)


@pytest.mark.parametrize(
    ("method", "base_rows"),
    [
        (DC(samples=8000), 3),
        (PSDC(samples=12000), 40),
        (PSDC(beta=1, k=6, alpha=0, samples=8001, prototypes=False), 2),
    ],
)
def test_draws_follow_the_papers_law(engine, method, base_rows):
    data = Dataset(samples.dataset(7).novel, Features(*samples.blobs(5, 6, base_rows, 7)))
    episodes = Episodes.sample(data.novel, 1, way=2, shot=2)
    state, support = prepared(engine, data, method, episodes)
    x, y = method.generate(state, support)
    x, y = (x[0] @ state.classes.basis.T).cpu().numpy(), y[0].cpu().numpy()

    anchors, labels = oracles.power(data.novel.x[episodes.support[0]], method.beta), [0, 0, 1, 1]
    prototypes, anchors = anchors.mean(1), anchors.reshape(4, 7)
    if isinstance(method, PSDC) and method.prototypes:
        anchors, labels = np.r_[anchors, prototypes], [*labels, 0, 1]
    np.testing.assert_allclose(x[: len(anchors)], anchors, atol=1e-5)
    np.testing.assert_array_equal(y, np.r_[labels, np.repeat(labels, 4000)])
    base = oracles.by_class(data.base.x, data.base.y)
    means, k = np.array([rows.mean(0) for rows in base]), method.k
    for anchor, draws in zip(anchors, np.split(x[len(anchors) :], len(anchors)), strict=True):
        near = np.argsort(np.linalg.norm(means - anchor, axis=1))[:k]
        covariance = sum(np.cov(base[i].T) for i in near) / (k + isinstance(method, PSDC))
        covariance += method.alpha
        deviation = np.sqrt(covariance.diagonal())
        gap = draws.mean(0) - (anchor + means[near].sum(0)) / (k + 1)
        assert (np.abs(gap) < 4.5 * deviation / 4000**0.5).all()
        bound = 4.5 * np.outer(deviation, deviation) * (2 / 4000) ** 0.5
        assert (np.abs(np.cov(draws.T) - covariance) < bound).all()


def test_no_pool_row_is_used_twice_in_an_episode(engine):
    # With one base class and k = 1, rows that shared a draw would differ by their centres alone.
    data = Dataset(samples.dataset().novel, Features(*samples.blobs(5, 1, 40, 20)))
    method = DC(k=1, alpha=0, samples=200)
    state, support = prepared(engine, data, method, Episodes.sample(data.novel, 2, shot=2))
    x = method.generate(state, support)[0].cpu()
    centres = (x[:, :10] + state.classes.means.cpu()) / 2
    for noise in (x[:, 10:] - centres.repeat_interleave(100, 1)).abs():
        assert torch.pdist(noise).min() > 0.1


@pytest.mark.parametrize(
    ("method", "way", "shot", "width"),
    [
        (PSDC(samples=120), 3, 3, 20),
        (DC(samples=90, k=6, C=0.1), 2, 1, 7),
        (PSDC(samples=0), 7, 2, 70),
        (DC(samples=50, k=1, beta=1.3), 3, 1, 1),
    ],
)
def test_the_fit_is_the_optimum_of_the_generated_rows(engine, method, way, shot, width):
    data = samples.dataset(width)
    episodes = Episodes.sample(data.novel, 3, way=way, shot=shot)
    state, support = prepared(engine, data, method, episodes)
    rows, labels = (t.cpu().numpy() for t in method.generate(state, support))
    head = method.fit(state, support)
    for x, y, weight in zip(rows, labels, head.weight.cpu().numpy(), strict=True):
        assert oracles.relative_error(weight, oracles.logistic(x, y, method.C)[0]) < 0.03
    by_head = head.scores(support.bank[engine.put(episodes.query)]).argmax(2).cpu()
    assert (engine.evaluate(data, method, episodes=episodes).predictions == by_head).all()


def test_backends_see_the_same_draws(kernels):
    data, method = samples.dataset(33), PSDC(samples=70)
    episodes = Episodes.sample(data.novel, 2, shot=2)
    found, expected = (
        method.generate(state, support)[0].cpu() @ state.classes.basis.T.cpu()
        for engine in (kernels, type(kernels)("torch"))
        for state, support in [prepared(engine, data, method, episodes)]
    )
    assert oracles.relative_error(found, expected) < 3e-3


def test_results_ignore_the_pools_budget(kernels, monkeypatch):
    method, task = PSDC(samples=40), {"episodes": 6, "way": 3, "shot": 2}
    expected = kernels.evaluate(samples.dataset(), method, **task).predictions
    for budget in (0, 12 * 128 * 64):
        monkeypatch.setattr(pool, "BUDGET_BYTES", budget)
        assert torch.equal(
            kernels.evaluate(samples.dataset(), method, **task).predictions, expected
        )


def test_a_short_run_fills_little_of_the_pool():
    data = Dataset(samples.dataset().novel, Features(*samples.blobs(5, 200, 5, 20)))
    evaluate(data, "psdc", episodes=1, device="cpu")
    _, made = data.base._cache["pool"]
    assert 0 < (made.slots >= 0).sum() <= 10 * (750 // 128 + 2)


def test_sharing_draws_adds_little_to_the_spread_over_seeds():
    data = samples.dataset()
    episodes = Episodes.sample(data.novel, 1500)
    results = [evaluate(data, PSDC(samples=60), episodes=episodes, seed=s) for s in range(8)]
    scores = np.array([result.per_episode for result in results])
    if_independent = np.sqrt(scores.var(0, ddof=1).mean() / 1500)
    assert scores.mean(1).std(ddof=1) < 2 * if_independent
