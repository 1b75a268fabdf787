import json

import numpy as np
import oracles
import pytest
import samples
import torch

import fastfsl
from fastfsl import DC, FSLDA, PSDC, CalibratedLDA, Dataset, Episodes, Features, evaluate
from fastfsl.data import bundled

EVERY_METHOD = ["prototypes", "fslda", "clda", DC(beta=1, samples=30), PSDC(beta=1, samples=30)]


@pytest.mark.parametrize("method", ["prototypes", "fslda", "clda"])
@pytest.mark.parametrize(
    ("way", "shot", "width"), [(5, 1, 20), (3, 5, 333), (8, 4, 7), (2, 21, 40)]
)
def test_closed_form_methods_match_the_oracle(engine, method, way, shot, width):
    data = samples.dataset(width)
    result = engine.evaluate(data, method, way=way, shot=shot, episodes=12)
    expected = oracles.predictions(data, method, result.episodes)
    assert (result.predictions.numpy() == expected).mean() > 0.998
    assert result.backend.startswith(engine.backend)


def test_clda_without_a_base_split_says_so():
    data = Dataset(samples.dataset().novel)
    result = evaluate(data.novel, shot=3, episodes=20)
    np.testing.assert_array_equal(
        result.predictions, oracles.predictions(data, "clda", result.episodes)
    )
    assert "no base split" in str(result)


def test_the_figures_follow_from_the_predictions():
    result = evaluate(samples.dataset(), way=4, query=6, episodes=300)
    accuracies = (result.predictions.numpy() == np.repeat(np.arange(4), 6)).mean(1)
    np.testing.assert_allclose(result.per_episode, accuracies)
    assert result.accuracy == pytest.approx(accuracies.mean())
    assert result.ci95 == pytest.approx(1.96 * accuracies.std() / 300**0.5)
    assert f"clda, 4-way 1-shot, 300 novel episodes: {result.accuracy:.2%} ± " in str(result)
    assert evaluate(samples.dataset(), episodes=1).ci95 == 0


def test_to_dict_is_enough_to_repeat_a_run(tmp_path):
    folder = samples.save(tmp_path, samples.dataset())
    method = PSDC(k=np.int64(3), samples=20, beta=np.float32(0.75))
    first = evaluate(folder, method, way=3, shot=2, query=4, episodes=9, seed=7, split="val")
    told = json.loads(json.dumps(first.to_dict()))
    task = {name: told[name] for name in ("way", "shot", "query", "episodes", "seed", "split")}
    again = evaluate(told["data"], PSDC(**told["settings"]), **task)
    assert torch.equal(again.predictions, first.predictions)
    assert (told["method"], told["accuracy"]) == ("psdc", again.accuracy)


def test_with_no_data_it_is_the_bundled_glyphs_and_says_so():
    result = fastfsl.evaluate(method="prototypes")
    assert 0.5 < result.accuracy < 0.85
    assert "bundled" in str(result)
    assert result.to_dict()["data"] == "glyphs"
    assert fastfsl.evaluate(shot=30, episodes=50).accuracy > result.accuracy + 0.05


def test_the_bundled_glyphs_are_small_and_their_splits_share_no_class():
    splits = [bundled.bundled().split(split).classes for split in ("base", "val", "novel")]
    assert len(set().union(*splits)) == sum(map(len, splits)) >= 150
    assert sum(file.stat().st_size for file in bundled.FOLDER.iterdir()) < 3e6


ODD_FEATURES = {
    "negative": lambda x: -np.abs(x),
    "constant columns": lambda x: np.c_[x, np.zeros(len(x)), np.full(len(x), 5)],
    "repeated rows": lambda x: np.sign(x[:, :3]),
    "large": lambda x: 1e6 * x,
    "small": lambda x: 1e-9 * x,
    "all zero": np.zeros_like,
}


@pytest.mark.parametrize("method", EVERY_METHOD, ids=str)
@pytest.mark.parametrize("change", ODD_FEATURES)
def test_odd_features_simply_work(engine, method, change):
    data = samples.dataset(change=ODD_FEATURES[change])
    task = {"way": 3, "shot": 5, "episodes": 4, "query": 30}
    result = engine.evaluate(data, method, **task)
    reference = evaluate(data, method, backend="torch", device="cpu", **task)
    assert abs(result.accuracy - reference.accuracy) < 0.03
    drowned = change == "small" and isinstance(method, DC)  # by the noise of variance alpha
    assert result.accuracy > (0.33 if change == "all zero" else 0 if drowned else 0.4)


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("method", ["clda", PSDC(samples=30)], ids=str)
def test_tiny_base_classes_simply_work(engine, method, rows):
    data = Dataset(samples.dataset().novel, Features(*samples.blobs(5, 4, rows, 20)))
    assert engine.evaluate(data, method, shot=5, episodes=3).accuracy > 0.6


def test_beta_zero_is_the_logarithm():
    positive = samples.dataset(change=np.exp)
    logged = samples.dataset(change=lambda x: np.log(np.exp(x)))
    found = evaluate(positive, CalibratedLDA(beta=0), episodes=40).predictions
    assert torch.equal(found, evaluate(logged, CalibratedLDA(beta=1), episodes=40).predictions)
    with pytest.raises(ValueError, match="needs positive features"):
        evaluate(samples.dataset(), DC(beta=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "maml"}, "Unknown method 'maml'.*clda, dc, .*psdc, .*tim"),
        ({"method": 3}, "name or a fastfsl.Method"),
        ({"method": DC(k=7)}, "k=7 is more than the 6 base classes"),
        ({"method": DC(samples=10**9)}, "past the limit"),
        ({"method": "dc", "data": samples.dataset().novel}, "no base split"),
        ({"shot": 30}, "needs 45 rows per class, but class 'novel0' has 40"),
        ({"split": "test"}, "no split 'test'. It has: novel, base, val"),
        ({"episodes": 0}, "episodes must be at least 1"),
        ({"episodes": 1e4}, "whole number"),
        ({"backend": "cuda"}, "Unknown backend"),
        ({"device": "gpu"}, "Cannot use device 'gpu'"),
        ({"device": "cuda:99"}, "Cannot use device 'cuda:99'"),
        ({"data": np.eye(3)}, r"Features\(x, y\)"),
        ({"data": "no/such/folder"}, "no file or folder"),
        ({"data": samples.dataset(change=lambda x: x * 1e9), "method": DC(beta=5)}, "transform"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(**{"data": samples.dataset(), "episodes": 5, **options})


@pytest.mark.parametrize(
    ("method", "setting"),
    [
        (FSLDA, {"floor": -1}),
        (CalibratedLDA, {"whitening": 2}),
        (CalibratedLDA, {"ridge": 0}),
        (DC, {"alpha": float("nan")}),
        (DC, {"beta": "1"}),
        (DC, {"samples": -1}),
        (PSDC, {"k": 0}),
        (PSDC, {"prototypes": "no"}),
    ],
)
def test_bad_settings(method, setting):
    with pytest.raises(ValueError, match=f"^{next(iter(setting))} must be"):
        method(**setting)


def test_given_episodes_bring_their_own_shape():
    data = samples.dataset()
    episodes = Episodes.sample(data.novel, 7, way=3, shot=2, query=4, seed=5)
    result = evaluate(data, episodes=episodes)
    drawn = evaluate(data, way=3, shot=2, query=4, episodes=7, seed=5)
    assert torch.equal(result.predictions, drawn.predictions)
    assert (result.to_dict()["way"], result.to_dict()["shot"]) == (3, 2)
