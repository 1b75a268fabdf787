"""Each recipe's loss against values worked out in NumPy, and the random crops."""

import numpy as np
import pytest
import torch
from scipy.special import log_expit, log_softmax
from sklearn.linear_model import Ridge
from torchvision import transforms
from torchvision.transforms import functional

from fastfsl.vision import Backbone, Preprocessing, augmentation
from fastfsl.vision.augmentation import Augmentation
from fastfsl.vision.networks.network import Network
from fastfsl.vision.networks.resnet12 import DropBlock
from fastfsl.vision.recipes import RECIPES
from fastfsl.vision.sampling import Episodic

Y = np.array([2, 0, 1, 1, 2, 0, 0, 1])


class Sines(Network):
    def groups(self):
        return [torch.sin] * 3

    def finish(self, x):
        return x


def features(x, groups=3):
    for _ in range(groups):
        x = np.sin(x)
    return x.reshape(len(x), -1)


def objective(recipe, stage, size=32):
    """Its backbone is `features` of the pixels as they are; and its parameters, by name."""
    torch.manual_seed(0)
    backbone = Backbone(Sines(), Preprocessing(size, mean=(0,) * 3, std=(1 / 255,) * 3), "sines")
    made = RECIPES[recipe](size).stages[stage].objective(backbone, 12, 3)
    return made, {name: p.detach().double().numpy() for name, p in made.named_parameters()}


def loss(made, x, y, *more):
    return made(torch.tensor(x), torch.tensor(y), *more).item()


def entropy(logits, y):
    return -log_softmax(logits, 1)[np.arange(len(y)), y].mean()


def linear(p, name, x):
    return x @ p[f"{name}.weight"].T + p[f"{name}.bias"]


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def cosine_head(p, x):
    return 2 * p["head.norm"] * (unit(x) @ unit(p["head.direction"]).T)


def turned(x, y):
    cases = [(np.rot90(a, k, (1, 2)), b, k) for a, b in zip(x, y, strict=True) for k in range(4)]
    return map(np.array, zip(*cases, strict=True))


@pytest.fixture
def x(rng):
    return rng.normal(size=(8, 3, 2, 2))


@pytest.mark.parametrize("recipe", ["rfs", "meta-baseline"])
def test_classification(recipe, x):
    made, p = objective(recipe, 0)
    assert loss(made, x, Y) == pytest.approx(entropy(linear(p, "head", features(x)), Y), 1e-5)


def test_skd(x):
    (made, p), (images, y, turns) = objective("skd", 0), turned(x, Y)
    logits = linear(p, "head", features(images))
    binary = -log_expit(linear(p, "rotation", logits) * (2 * np.eye(4)[turns] - 1)).mean()
    assert loss(made, x, Y) == pytest.approx(entropy(logits, y) + 2 * binary, 1e-5)


def test_meta_baselines_episodes(rng):
    x, (made, _) = rng.normal(size=(24, 3, 2, 2)), objective("meta-baseline", 1)
    each = [
        entropy(10 * unit(e[:, 1:].reshape(9, 12)) @ unit(e[:, 0]).T, np.repeat(range(3), 3))
        for e in features(x).reshape(2, 3, 4, 12)
    ]
    assert loss(made, x, np.zeros((2, 3, 4))) == pytest.approx(np.mean(each), 1e-5)


def test_r2d2(rng):
    x, (made, _) = rng.normal(size=(15, 3, 2, 2)), objective("r2d2", 0)
    made.gain.data *= 30
    rows = np.c_[features(x), np.ones(15)].reshape(3, 5, 13)
    ridge = Ridge(6 * 50, fit_intercept=False).fit(np.vstack(rows[:, :2]), np.eye(3).repeat(2, 0))
    expected = entropy(300 * ridge.predict(np.vstack(rows[:, 2:])), np.repeat(range(3), 3))
    assert loss(made, x, np.zeros((1, 3, 5)), 2) == pytest.approx(expected, 1e-5)


def s2m2_rotations(p, x, y):
    images, y, turns = turned(x, y)
    rows = features(images)
    return (entropy(cosine_head(p, rows), y) + entropy(linear(p, "rotation", rows), turns)) / 2


def test_s2m2s_rotations(x):
    made, p = objective("s2m2", 0)
    assert loss(made, x, Y) == pytest.approx(s2m2_rotations(p, x, Y), 1e-5)


@pytest.mark.parametrize("after", range(4))
def test_s2m2s_mixup(x, after):
    (made, p), partners = objective("s2m2", 1), np.roll(range(8), 1)
    hidden = features(x, after)
    logits = cosine_head(p, features(0.3 * hidden + 0.7 * hidden[partners], 3 - after))
    expected = 0.3 * entropy(logits, Y) + 0.7 * entropy(logits, Y[partners])
    assert loss(made.mixed, x, Y, 0.3, torch.tensor(partners), after) == pytest.approx(
        expected, 1e-5
    )


def test_s2m2s_mixup_adds_rotations_above_cifars_size(x):
    small, (large, p) = loss(objective("s2m2", 1)[0], x, Y), objective("s2m2", 1, 80)
    assert loss(large, x, Y) - small == pytest.approx(s2m2_rotations(p, x[:2], Y[:2]), 1e-5)


@pytest.mark.parametrize(
    ("recipe", "epochs", "changes"),
    [
        ("rfs", 100, [60, 80]),
        ("rfs", 10, [6, 8]),
        ("rfs", 1, []),
        ("skd", 65, [60]),
        ("skd", 5, [4]),
        ("meta-baseline", 100, [90]),
        ("r2d2", 25, [10, 20]),
    ],
)
def test_a_shorter_schedule_keeps_its_shape(recipe, epochs, changes):
    decay = RECIPES[recipe](32).stages[0].decay
    factors = [1, *(decay(epoch, epochs) for epoch in range(epochs))]
    assert np.flatnonzero(np.diff(factors)).tolist() == changes


def test_an_episode_has_distinct_classes_and_images(rng):
    codes = rng.permutation(np.repeat(range(6), range(4, 10)))
    rows = Episodic(way=5, rows=4, episodes=2, steps=30).draw(codes, rng).reshape(60, 5, 4)
    assert (codes[rows] == codes[rows[..., :1]]).all()
    assert {(len(set(codes[e[:, 0]])), len(set(e.flat))) for e in rows} == {(5, 20)}


def test_shifted_crops_are_every_window_of_the_padded_image_and_its_mirror():
    torch.manual_seed(0)
    image = torch.randint(256, (3, 6, 6), dtype=torch.uint8)
    padded = torch.nn.functional.pad(image, [1] * 4)
    windows = [padded[:, a : a + 6, b : b + 6] for a in range(3) for b in range(3)]
    expected = {tuple(w.flatten().tolist()) for each in windows for w in (each, each.flip(2))}
    crops = Augmentation(padding=1, flip=True)(image.expand(300, -1, -1, -1), 6)
    assert set(map(tuple, crops.round().flatten(1).tolist())) == expected


def test_resized_crops_have_torchvisions_sizes():
    torch.manual_seed(0)
    draw, image = transforms.RandomResizedCrop.get_params, torch.empty(1, 999, 999)
    theirs = torch.tensor([draw(image, (0.08, 1), (3 / 4, 4 / 3))[2:] for _ in range(2000)]) / 999
    ours, levels = augmentation._spans(2000, "cpu"), torch.tensor([0.1, 0.5, 0.9])
    torch.testing.assert_close(
        ours.quantile(levels, 0), theirs.quantile(levels, 0), atol=0.03, rtol=0
    )


def test_jitter_is_torchvisions(monkeypatch):
    image = torch.randint(256, (2, 3, 5, 5), dtype=torch.uint8)
    factors = torch.tensor([1.3, 0.7, 1.2]).view(3, 1, 1, 1, 1)
    monkeypatch.setattr(torch.Tensor, "uniform_", lambda self, *_: self.copy_(factors))
    expected = functional.adjust_contrast(functional.adjust_brightness(image / 255, 1.3), 0.7)
    expected = 255 * functional.adjust_saturation(expected, 1.2)
    torch.testing.assert_close(Augmentation(jitter=0.4)(image, 5), expected, atol=0.05, rtol=0)


def test_drop_block_reaches_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    layer, x = DropBlock(2), torch.ones(100, 50, 4, 4)
    assert (layer(x) == 0).float().mean() < 0.001
    layer.steps += 40_000
    assert (layer(x) == 0).float().mean() == pytest.approx(0.1, abs=0.01)
    assert layer(x).mean() == pytest.approx(1)
