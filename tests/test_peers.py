"""The field's other methods, against their rules in float64."""

import functools

import numpy as np
import peer_oracles
import pytest
import samples
import torch

from fastfsl import PTMAP, TIM, Dataset, Episodes, Features, Support, evaluate, load
from fastfsl.methods.ranges import as_range
from fastfsl.methods.registry import METHODS, resolve

CASES = {
    "simpleshot": {},
    "logistic": {},
    "logistic weakly penalised": {"C": 100},
    "ridge": {},
    "ridge weakly penalised": {"ridge": 0.01},
    "bdcspn": {},
    "laplacianshot": {},
    "laplacianshot with more neighbours": {"knn": 6, "smoothing": 0.3},
    "tim": {},
    "tim by Adam": {"solver": "gd", "steps": 30, "lr": 3e-3},
    "ptmap": {},
    "softkmeans": {},
}
PEERS = [name for name in CASES if " " not in name]


def oracle(case, data, episodes):
    x, base = data.novel.x.double().numpy(), data.base.x.double().mean(0).numpy()
    y, rule = np.arange(episodes.way).repeat(episodes.shot), getattr(peer_oracles, case.split()[0])
    pairs = zip(episodes.support.flatten(1).numpy(), episodes.query.numpy(), strict=True)
    return np.array([rule(x[s], y, x[q], base, **CASES[case]) for s, q in pairs])


@functools.cache
def solved(case, way, shot, width):
    data = samples.dataset(width)
    episodes = Episodes.sample(data.novel, 3, way=way, shot=shot, query=7)
    return data, episodes, oracle(case, data, episodes)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("way", "shot", "width"), [(5, 1, 133), (3, 4, 61), (4, 6, 9)])
@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_scores_are_those_of_the_rule(case, way, shot, width, backend):
    data, episodes, expected = solved(case, way, shot, width)
    method = resolve(case.split()[0], **CASES[case])
    state = method.prepare(data.base)
    x = method.transform(state, data.novel.x.clone())
    y = torch.arange(way).repeat_interleave(shot)
    support = Support(x, episodes.support.flatten(1), y, way, backend=backend)
    found = method.scores(state, support, x[episodes.query]).numpy()
    # A number of the query's own, and a factor, change no prediction.
    found, expected = (s - s.mean(2, keepdims=True) for s in (found, expected))
    found, expected = (s / np.linalg.norm(s) for s in (found, expected))
    # Our logistic fit stops short of the optimum, and the authors' Sinkhorn short of its own.
    assert np.linalg.norm(found - expected) < {"logistic": 5e-3, "ptmap": 2e-3}.get(
        method.name, 5e-4
    )


@pytest.mark.parametrize("case", PEERS)
def test_every_engine_predicts_as_the_rule(engine, case):
    data, episodes, expected = solved(case, 3, 4, 61)
    found = engine.evaluate(data, case, episodes=episodes)
    np.testing.assert_array_equal(found.predictions, expected.argmax(2))
    assert found.backend.startswith(engine.backend)


@pytest.mark.parametrize("case", PEERS)
def test_on_real_features(bank, case):
    data = load(bank)
    episodes = Episodes.sample(data.novel, 6, shot=2)
    found = evaluate(data, case, episodes=episodes).predictions.numpy()
    assert (found == oracle(case, data, episodes).argmax(2)).mean() >= 0.995


@pytest.mark.parametrize("name", PEERS)
def test_an_episode_does_not_depend_on_its_batch(name):
    data = samples.dataset(133)
    few, many = (evaluate(data, name, episodes=count).predictions for count in (3, 40))
    assert torch.equal(few, many[:3])


@pytest.mark.parametrize("name", PEERS)
def test_the_ends_of_every_range_run(name):
    data = samples.dataset(50)
    for setting, span in METHODS[name].ranges.items():
        span = as_range(resolve(name), setting, span)
        for end in (span.low, span.high):
            method = resolve(name, **{setting: end})
            assert evaluate(data, method, way=3, shot=5, episodes=4).accuracy > 0.4


@pytest.mark.parametrize("name", PEERS)
def test_identical_rows_give_finite_scores(name):
    method, x = resolve(name), torch.ones(12, 30)
    x = method.transform(method.prepare(None), x)
    support = Support(x, torch.arange(4)[None], torch.arange(4) % 2, 2)
    assert method.scores(None, support, x[None, 4:]).isfinite().all()


def test_ptmap_gives_each_class_its_share_however_sure_the_queries_are():
    x = torch.eye(40)[[0, 1] + [0] * 5 + [1]] + 0.2 * torch.rand(8, 40, generator=torch.Generator())
    support = Support(x, torch.arange(2)[None], torch.arange(2), 2)
    labels = PTMAP(steps=0).scores(None, support, x[None, 2:])
    assert labels.sum(1).flatten().tolist() == pytest.approx([3, 3], abs=1e-3)


def test_a_large_offset_costs_a_centring_method_nothing():
    novel = samples.dataset(133).novel
    moved = Dataset(Features(novel.x + 300, novel.y))
    first, second = (evaluate(d, "softkmeans", episodes=20).predictions for d in (novel, moved))
    assert (first == second).float().mean() > 0.995


def test_adam_is_torch_alone_and_says_so():
    method = TIM(solver="gd", steps=2)
    assert evaluate(samples.dataset(133), method, episodes=2).backend.startswith("torch")
    with pytest.raises(ValueError, match="written in torch"):
        evaluate(samples.dataset(133), method, episodes=2, backend="native")
    with pytest.raises(ValueError, match="solver must be adm or gd"):
        TIM(solver="adam")


@pytest.mark.parametrize("width", [9, 61])
def test_ridge_on_tiny_features(width):
    data = samples.dataset(width, change=lambda x: x * 1e-5)
    result = evaluate(data, "ridge", shot=4, episodes=5)
    expected = oracle("ridge", data, result.episodes).argmax(2)
    assert (result.predictions.numpy() == expected).mean() > 0.99
