import io
import json
import pickle
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest
import samples
import torch
from scipy.special import softmax
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.estimator_checks import check_estimator

import fastfsl
from fastfsl import CalibratedLDA, Episodes, Features, FewShotClassifier, Head, Method
from fastfsl.classifier import held_out
from fastfsl.methods.registry import METHODS, resolve

pytestmark = pytest.mark.usefixtures("one_thread")

INDUCTIVE = [name for name, method in METHODS.items() if not method.transductive]
QUICK = {"dc": {"samples": 20}, "psdc": {"samples": 20}, "finetune": {"epochs": 5}}
DATA = samples.dataset()
X, Y = DATA.novel.x.numpy(), DATA.novel.y


@pytest.fixture(params=INDUCTIVE)
def method(request, monkeypatch):
    monkeypatch.setattr(held_out, "WORK", 1e7)  # few base episodes
    return resolve(request.param, **QUICK.get(request.param, {}))


def unequal(sizes=(1, 2, 3, 9, 5)):
    rows = [
        np.flatnonzero(name == Y)[:n] for name, n in zip(DATA.novel.classes, sizes, strict=False)
    ]
    return np.sort(np.concatenate(rows))


def calibration_error(features, tasks, base=None):
    """Over 15 equal bins of the top probability."""
    x, y, confidence, right = features.x.numpy(), features.y, [], []
    for support, query in tasks:
        model = FewShotClassifier(base=base).fit(x[support], y[support])
        probabilities = model.predict_proba(x[query])
        confidence += probabilities.max(1).tolist()
        right += (model.classes_[probabilities.argmax(1)] == y[query]).tolist()
    gaps, _ = np.histogram(confidence, 15, (0, 1), weights=np.subtract(confidence, right))
    return np.abs(gaps).sum() / len(right)


def tasks_of(features, count, shot):
    episodes = Episodes.sample(features, count, shot=shot)
    return zip(episodes.support.flatten(1).numpy(), episodes.query.numpy(), strict=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", ["clda", "fslda", "logistic", "prototypes", "ridge", "simpleshot"])
def test_it_passes_the_checks_of_scikit_learn(name):
    check_estimator(FewShotClassifier(name))


def test_it_predicts_what_evaluate_predicts(method):
    for seed in range(3):  # one episode each, as an episode's draws depend on its number
        result = fastfsl.evaluate(DATA, method, shot=3, episodes=1, seed=seed, device="cpu")
        support, query = result.episodes.support.flatten().numpy(), result.episodes.query[0].numpy()
        model = FewShotClassifier(method, DATA.base, seed=seed)
        model.fit(X[support], np.arange(5).repeat(3))
        assert model.predict(X[query]).tolist() == result.predictions[0].tolist()


def test_unequal_classes_give_what_scikit_learn_gives():
    rows = unequal()
    model = FewShotClassifier("prototypes").fit(X[rows], Y[rows])
    assert (model.predict(X) == NearestCentroid().fit(X[rows], Y[rows]).predict(X)).all()
    model = FewShotClassifier("logistic").fit(X[rows], Y[rows])
    oracle = LogisticRegression(tol=1e-8).fit(normalize(X[rows]), Y[rows])
    found = softmax(model.decision_function(X) * model.temperature_, 1)
    np.testing.assert_allclose(found, oracle.predict_proba(normalize(X)), atol=2e-3)


@pytest.mark.parametrize(
    "names", [["b", "007", "=1+1"], [7, -1, 2**40], [3.0, 1.0, 2.0], [True, False]]
)
def test_any_labels_come_back(names, tmp_path):
    y = names * 2
    x = np.tile(np.eye(len(names)), (2, 1))
    model = FewShotClassifier().fit(torch.tensor(x, requires_grad=True).bfloat16(), y)
    model.save(tmp_path / "m.npz")
    assert repr(FewShotClassifier.load(tmp_path / "m.npz").predict(x).tolist()) == repr(y)


@pytest.mark.parametrize(
    ("sizes", "base", "source"),
    [
        ((1, 2, 3), DATA.base, "base episodes"),
        ((1, 1, 1), DATA.base, "base episodes"),
        ((3,) * 8, DATA.base, "leave-one-out"),  # more classes than base episodes can have
        ((30,) * 5, DATA.base, "leave-one-out"),  # enough rows of its own
        ((1, 2, 3), None, "leave-one-out"),
        ((1, 1, 1), None, "guess"),
    ],
)
def test_probabilities_are_the_softmax_of_the_decision_function(sizes, base, source):
    model = FewShotClassifier(base=base).fit(X[unequal(sizes)], Y[unequal(sizes)])
    assert model.calibration_ == source
    np.testing.assert_allclose(model.predict_proba(X), softmax(model.decision_function(X), 1))


@pytest.mark.parametrize("shot", [1, 5])
def test_probabilities_are_calibrated_by_base_episodes(bank, shot):
    data = fastfsl.load(bank)
    assert calibration_error(data.novel, tasks_of(data.novel, 200, shot), data.base) <= 0.05


def test_probabilities_are_calibrated_by_leave_one_out_at_40_small_classes(bank, rng):
    novel, base = (fastfsl.data.read_features(bank / f"{s}.npz") for s in ("novel", "base"))
    pool = Features(torch.cat([novel.x, base.x]), np.concatenate([novel.y, base.y]))
    groups, tasks = [group.numpy() for group in pool.groups()], []
    for _ in range(6):
        drawn = [rng.permutation(groups[c]) for c in rng.permutation(len(groups))[:40]]
        support = np.concatenate([rows[15 : 15 + rng.integers(3, 13)] for rows in drawn])
        tasks.append((support, np.concatenate([rows[:15] for rows in drawn])))
    assert calibration_error(pool, tasks) <= 0.05


def test_every_base_class_that_is_large_enough_takes_part():
    labels = np.arange(6).repeat([10, 10, 30, 30, 30, 99])
    base = Features(X[: len(labels)], labels)
    assert held_out.likeness(base, torch.tensor([3, 1, 2, 2, 2, 2])).tolist() == [1, 2, 2, 2, 2, 3]


def test_two_rows_a_class_are_not_taken_for_one():
    novel = fastfsl.data.bundled.bundled().novel
    assert calibration_error(novel, tasks_of(novel, 200, 2)) <= 0.08


def test_base_statistics_and_episodes_are_computed_once():
    base, rows = samples.dataset().base, unequal()
    FewShotClassifier(base=base).fit(X[rows], Y[rows])
    with (
        mock.patch.object(CalibratedLDA, "_moments", side_effect=AssertionError),
        mock.patch.object(held_out, "sample_rows", side_effect=AssertionError),
    ):
        FewShotClassifier(base=base).fit(X[rows] + 1, Y[rows])


def test_a_pipeline_scales_the_base_as_it_scales_the_support():
    stretch, rows = np.geomspace(0.01, 100, X.shape[1]), unequal((5,) * 8)
    x, base = X * stretch, DATA.base.x.numpy() * stretch
    scaler = StandardScaler().fit(base)
    scaled = Features(scaler.transform(base), DATA.base.y)
    pipeline = make_pipeline(FrozenEstimator(scaler), FewShotClassifier(base=scaled))
    by_hand = (x - base.mean(0)) / base.std(0)
    expected = FewShotClassifier(base=scaled).fit(by_hand[rows], Y[rows]).predict_proba(by_hand)
    np.testing.assert_allclose(pipeline.fit(x[rows], Y[rows]).predict_proba(x), expected, atol=1e-4)
    assert cross_val_score(pipeline, x[rows], Y[rows], cv=2).mean() > 0.8


def test_a_grid_search_reaches_methods_and_their_settings():
    rows = unequal((6,) * 8)
    grid = [{"method__ridge": [1e-3, 50]}, {"method": ["fslda"], "method__floor": [1]}]
    search = GridSearchCV(FewShotClassifier(base=DATA.base), grid, cv=2, scoring="neg_log_loss")
    scores = search.fit(X[rows], Y[rows]).cv_results_["mean_test_score"]
    methods = CalibratedLDA(ridge=1e-3), CalibratedLDA(ridge=50), fastfsl.FSLDA(1)
    for score, each in zip(scores, methods, strict=True):
        model = FewShotClassifier(each, DATA.base)
        assert (
            score == cross_val_score(model, X[rows], Y[rows], cv=2, scoring="neg_log_loss").mean()
        )
    assert len(set(scores)) == 3


def test_a_saved_model_predicts_the_same_and_holds_no_base_rows(method, tmp_path):
    rows, path = unequal(), tmp_path / "model.npz"
    model = FewShotClassifier(method, DATA.base).fit(X[rows], Y[rows])
    model.save(path)
    model.save(path)  # it replaces its own kind
    for loaded in (FewShotClassifier.load(path), pickle.loads(pickle.dumps(model))):
        assert (loaded.method, loaded.temperature_) == (method, model.temperature_)
        np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with np.load(path) as file:
        assert sum(file[name].nbytes for name in file) < DATA.base.x.nbytes / 4


@dataclass(frozen=True)
class Centred(Method):
    gain: float = 1.0

    def prepare(self, base):
        return {"mean": base.x.mean(0)}

    def transform(self, state, x):
        return self.gain * (x - state["mean"])

    def fit(self, state, support):
        means = support.class_means()
        return Head(means, -means.square().sum(2) / 2)


def test_a_method_of_your_own_is_named_when_it_is_loaded(tmp_path):
    model = FewShotClassifier(Centred(2.0), DATA.base).fit(X[:40], Y[:40])
    model.save(tmp_path / "m.npz")
    with pytest.raises(ValueError, match="'centred', which is not built in"):
        FewShotClassifier.load(tmp_path / "m.npz")
    loaded = FewShotClassifier.load(tmp_path / "m.npz", Centred)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_bad_files_are_refused_and_no_other_file_is_replaced(tmp_path):
    model, path = FewShotClassifier(base=DATA.base).fit(X[:40], Y[:40]), tmp_path / "m.npz"
    model.save(path)
    good, arrays = path.read_bytes(), dict(np.load(path))
    header = json.loads(arrays["fastfsl-classifier"].tobytes())

    def changed(more=None, **facts):
        text, out = np.array(json.dumps(header | facts).encode()), io.BytesIO()
        np.savez(out, **arrays | {"fastfsl-classifier": text} | (more or {}))
        return out.getvalue()

    for content, cause in [
        (b"", "not a whole"),
        (good[:-30], "not a whole"),
        (changed({"classes": arrays["classes"].astype(object)}), "allow_pickle"),
        (changed(format_version=2), "format version 2"),
        (changed(temperature=0), "damaged"),
        (changed(width=3), "damaged"),
        (changed({"bias": np.zeros(1)}), "damaged"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=rf"m\.npz.*{cause}"):
            FewShotClassifier.load(path)
    features = samples.save(tmp_path, DATA) / "novel.npz"
    with pytest.raises(ValueError, match="is not a classifier"):
        FewShotClassifier.load(features)
    with pytest.raises(ValueError, match="exists, and is not a classifier"):
        model.save(features)


@pytest.mark.parametrize("name", sorted(METHODS.keys() - INDUCTIVE))
def test_a_transductive_method_is_refused(name):
    with pytest.raises(ValueError, match=f"{name} is transductive.*inductive method: clda"):
        FewShotClassifier(name).fit(X, Y)


@pytest.mark.parametrize(
    ("options", "x", "y", "message"),
    [
        ({}, X[:3], ["a"] * 3, "only one class, 'a'"),
        ({}, X[:2], [1, "1"], "mix int and str"),
        ({}, X[:2], ["a", None], "row 1 is missing"),
        ({}, X[:2] * [[1], [np.nan]], [0, 1], "NaN at row 1"),
        ({"base": DATA}, X, Y, "Pass its .base"),
        ({"base": DATA.base}, X[:, :5], Y, "base has width 20, but the support has width 5"),
        ({"method": "dc"}, X, Y, "no base split"),
    ],
)
def test_bad_input_names_its_cause(options, x, y, message):
    with pytest.raises(ValueError, match=message):
        FewShotClassifier(**options).fit(x, y)


def test_only_the_estimator_needs_scikit_learn():
    script = (
        "import sys; sys.modules['sklearn'] = None; from fastfsl import *; import fastfsl\n"
        "print(predict(Features([[0, 1], [1, 0]], ['a', 'b']), [[2, 0]]).labels)\n"
        "fastfsl.FewShotClassifier"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "['b']\n"
    assert "pip install scikit-learn" in done.stderr
