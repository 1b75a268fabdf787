import numpy as np
import oracles
import pytest
import samples
import torch

from fastfsl import Episodes, FineTune, Support, evaluate, load
from fastfsl.methods import finetune


def support_of(sizes, width, episodes=2, **more):
    x, labels = samples.blobs(0, len(sizes), episodes * max(sizes), width)
    rows = [np.flatnonzero(labels == f"c{c}").reshape(episodes, -1) for c in range(len(sizes))]
    index = np.concatenate([r[:, :size] for r, size in zip(rows, sizes, strict=True)], 1)
    y = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tensors = (torch.as_tensor(t).to(device) for t in (x, index, y))
    return Support(*tensors, len(sizes), backend="torch", **more)


def by_torch(method, x, y, weight, bias):
    layer = torch.nn.Linear(*weight.shape[::-1], dtype=torch.float64)
    layer.load_state_dict({"weight": weight, "bias": bias})
    settings = {name: getattr(method, name) for name in ("lr", "momentum", "weight_decay")}
    optimiser = torch.optim.SGD(layer.parameters(), **settings)
    x, y = x.cpu().double(), y.cpu()
    for _ in range(method.epochs):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(layer(x), y).backward()
        optimiser.step()
    return layer.weight.detach(), layer.bias.detach()


@pytest.mark.parametrize(
    ("method", "sizes", "width"),
    [
        (FineTune(2000, "random"), [5] * 5, 64),
        (FineTune(2000, "fslda"), [30] * 5, 129),
        (FineTune(300, "random", lr=0.02, momentum=0.5, weight_decay=0.1), [1, 40], 3),
        (FineTune(300, "random", weight_decay=0), [2, 1, 7] * 4, 33),
    ],
)
def test_the_head_is_that_of_sgd_on_a_linear_layer(method, sizes, width):
    support = support_of(sizes, width)
    start, trained = FineTune(0, method.init).fit(None, support), method.fit(None, support)
    expected = by_torch(method, support.x[1], support.y, start.weight[1], start.bias[1])
    for found, wanted, first in zip(trained, expected, start, strict=True):
        moved = float((wanted - first[1].cpu()).abs().max())
        assert moved > 1e-3
        np.testing.assert_allclose(found[1].cpu(), wanted, atol=1e-3 * moved, rtol=0)


@pytest.mark.parametrize("init", ["fslda", "random"])
def test_so_it_is_on_real_features(bank, init):
    val, method = load(bank).val, FineTune(2000, init)
    index = Episodes.sample(val, 2, shot=30, query=1).support.flatten(1)
    support = Support(val.x, index, torch.arange(5).repeat_interleave(30), 5, backend="torch")
    start, trained = FineTune(0, init).fit(None, support), method.fit(None, support)
    weight, _ = by_torch(method, support.x[0], support.y, start.weight[0], start.bias[0])
    assert (trained.weight[0] - weight).norm() < 1e-5 * weight.norm()


def test_no_epochs_from_fslda_is_fslda():
    data = samples.dataset()
    result = evaluate(data, FineTune(0), shot=4, episodes=20)
    expected = oracles.predictions(data, "fslda", result.episodes)
    assert (result.predictions.numpy() == expected).mean() > 0.998
    assert result.backend.startswith("torch")


def test_a_random_head_starts_as_a_linear_layer_does():
    weight, bias = FineTune(0, "random").fit(None, support_of([1] * 5, 100, episodes=40))
    for values in (weight, bias):
        assert 0.09 < values.abs().max() <= 0.1
        assert float(values.std()) == pytest.approx(0.1 / 3**0.5, rel=0.1)
    assert abs(weight.mean()) < 0.002
    assert len(weight.unique()) > 0.99 * weight.numel()
    other = FineTune(0, "random").fit(None, support_of([1] * 5, 100, episodes=40, seed=1))
    assert (other.weight != weight).float().mean() > 0.99


def test_an_episode_ignores_its_batch(monkeypatch):
    method, data = FineTune(20, "random"), samples.dataset()
    expected = evaluate(data, method, shot=2, episodes=9).predictions
    monkeypatch.setattr(finetune, "_CACHE_PER_THREAD", 6000)
    assert torch.equal(evaluate(data, method, shot=2, episodes=7).predictions, expected[:7])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epochs": -1}, "epochs must be at least 0"),
        ({"epochs": 2.5}, "whole number"),
        ({"init": "zeros"}, "init must be fslda or random"),
        ({"momentum": 2}, "momentum must be between"),
        ({"lr": 1e4}, "past zero"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        FineTune(**settings)


def test_an_overflow_is_an_error_not_a_figure():
    data = samples.dataset(200, change=lambda x: x * 1e11)
    with pytest.raises(ValueError, match="overflowed"):
        evaluate(data, FineTune(2000, "random", lr=1e12, momentum=1, weight_decay=0), episodes=2)
