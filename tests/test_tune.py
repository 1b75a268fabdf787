import json
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
import samples
import torch

from fastfsl import PSDC, Dataset, Episodes, Features, Head, Method, evaluate, tune
from fastfsl.drivers import checkpoint, racing
from fastfsl.evaluation.task import Task
from fastfsl.methods import dc
from fastfsl.methods.registry import resolve

QUICK = {"proposals": 12, "episodes": 150, "way": 3, "query": 5}


@dataclass(frozen=True)
class Blinkered(Method):
    """Nearest mean, on the first columns alone."""

    ranges: ClassVar = {"columns": (1, 20), "bias": (0, 2)}

    columns: int = 2
    bias: float = 0  # 1 is right
    names: tuple = ("a", "b")

    def transform(self, state, x):
        return x[:, : self.columns]

    def fit(self, state, support):
        means = support.class_means()
        return Head(means, -0.5 * self.bias * means.square().sum(2))


def outcome(tuning):
    return tuning.to_dict() | {"seconds": 0, "data": None}


@pytest.fixture
def scored(monkeypatch):
    """The number of episodes in each call that really scores some."""
    counts, score = [], Task.score

    def counting(self, predictor, part, report):
        counts.append(part.stop - part.start)
        return score(self, predictor, part, report)

    monkeypatch.setattr(Task, "score", counting)
    return counts


def test_it_tunes_a_users_method_and_confirms_it_on_fresh_episodes(scored):
    data = samples.dataset()
    tuning = tune(data, Blinkered, shot=3, proposals=60, episodes=400)
    assert tuning.episodes_evaluated == sum(scored)
    assert tuning.method.columns >= 17
    assert 0.5 < tuning.method.bias < 1.3
    assert len(tuning.history) == 60
    assert all(isinstance(step.settings["columns"], int) for step in tuning.history)
    before, after = (
        evaluate(data, method, shot=3, episodes=800, split="val").per_episode[400:].mean()
        for method in (Blinkered, tuning.method)
    )
    assert tuning.accuracy == pytest.approx(after)
    assert tuning.best.gain == pytest.approx(after - before)
    assert tuning.method.describe() in str(tuning)


def test_a_full_size_search_scores_a_small_share_of_its_episodes():
    tuning = tune(samples.dataset(), "clda", proposals=200, episodes=10_000)
    assert tuning.episodes_evaluated <= 400_000
    assert not tuning.best.unsure


def test_the_bound_holds_even_where_episodes_are_too_noisy_for_it(scored):
    class Guesser(Blinkered):
        def scores(self, state, support, query):
            return (1e4 * (1 + self.bias) * query[..., :1] * query.new_tensor([1, 2])).sin()

    tuning = tune(samples.dataset(), Guesser, ranges={"columns": None}, way=2, query=1)
    assert 350_000 < sum(scored) <= 400_000
    assert "judged on fewer episodes than they needed" in str(tuning)


def test_the_start_is_kept_if_the_winner_loses_on_fresh_episodes(monkeypatch):
    monkeypatch.setattr(racing, "race", lambda gains, *rest: (gains(9).mean() < 0, True))
    tuning = tune(samples.dataset(), Blinkered(20, 1.0), **QUICK)
    assert tuning.best.gain < 0
    assert tuning.method == Blinkered(20, 1.0) != tuning.best.winner
    assert "keeps its settings" in str(tuning)


def test_given_episodes_are_searched_and_drawn_ones_confirm():
    data = samples.dataset()
    given = Episodes.sample(data.val, 30, way=2, shot=4, seed=9)
    tuning = tune(data, Blinkered, episodes=given, proposals=3)
    found = evaluate(data, Blinkered(**tuning.history[0].settings), episodes=given, split="val")
    assert tuning.history[0].accuracy == pytest.approx(found.accuracy)
    drawn = evaluate(data, tuning.method, way=2, shot=4, episodes=60, split="val")
    assert torch.equal(tuning.best.scores, drawn.per_episode[30:])


def test_a_proposal_that_fails_is_named():
    class Brittle(Blinkered):
        def transform(self, state, x):
            return x if self.columns == 2 else x * np.nan

    with pytest.raises(ValueError, match=r'NaN at row 0.* brittle at {"bias": .*"columns": '):
        tune(samples.dataset(), Brittle, **QUICK)


def test_of_several_methods_it_picks_the_best():
    methods = [Blinkered, "prototypes", Blinkered(bias=0.5)]
    tuning = tune(samples.dataset(), methods, ranges={"columns": (1, 3)}, **QUICK)
    assert tuning.method.name == "prototypes"
    assert [len(search.history) for search in tuning.searches] == [12, 0, 12]
    assert "the best is prototypes" in str(tuning)


def test_ranges_and_schedule_can_be_set():
    ranges = {"C": (0.01, 0.5, "log"), "samples": None, "alpha": None}
    schedule = {"temperature": 0.5, "final_temperature": 0.125, "moves": 10}
    options = QUICK | schedule | {"proposals": 30, "episodes": 20}
    tuning = tune(samples.dataset(), PSDC(samples=9), ranges=ranges, **options)
    tried = {name: {step.settings[name] for step in tuning.history} for name in PSDC().settings()}
    assert (tried["samples"], tried["alpha"]) == ({9}, {0.21})
    assert 0.01 <= min(tried["C"]) < max(tried["C"]) <= 0.5
    assert max(tried["k"]) <= 6
    assert "the base split limits psdc's k to 6" in tuning.notes
    temperatures = [step.temperature for step in tuning.history]
    np.testing.assert_allclose(temperatures, np.repeat([0.5, 0.25, 0.125], 10))


def test_base_statistics_and_draws_are_not_made_per_proposal(monkeypatch):
    made = []
    for name in ("BaseClasses", "Pool"):
        real = getattr(dc, name)
        monkeypatch.setattr(dc, name, lambda *a, real=real: made.append(real) or real(*a))
    options = {"proposals": 30, "episodes": 2, "temperature": 9, "final_temperature": 9}
    tuning = tune(samples.dataset(), PSDC(samples=1500), **options)
    assert min(step.settings["samples"] for step in tuning.history) < 1000
    assert len(made) == 2


def test_it_never_reads_novel(tmp_path, rng):
    data = samples.dataset()
    expected = outcome(tune(data, "clda", **QUICK))
    scrambled = replace(data, novel=Features(-data.novel.x, rng.permutation(data.novel.y)))
    assert outcome(tune(scrambled, "clda", **QUICK)) == expected
    (samples.save(tmp_path, data) / "novel.npz").write_text("not even a file of features")
    assert outcome(tune(tmp_path, "clda", **QUICK)) == expected


def test_without_val_a_seeded_fifth_of_base_is_held_out_of_the_statistics():
    novel, base, seen = samples.dataset().novel, Features(*samples.blobs(1, 20, 12, 20)), {}

    class Spy(Blinkered):
        def prepare(self, base):
            seen.update(base=set(base.classes), rows=set())

        def transform(self, state, x):
            seen["rows"] |= set(x[:, 0].tolist())
            return x

    held = []
    for seed in (0, 0, 1):
        tuning = tune(Dataset(novel, base), Spy, **QUICK | {"proposals": 1}, seed=seed)
        held.append(set(base.y[np.isin(base.x[:, 0], list(seen["rows"]))]))
        assert (len(held[-1]), held[-1] | seen["base"]) == (4, set(base.classes))
        assert not held[-1] & seen["base"]
    assert held[0] == held[1] != held[2]
    assert "4 of the 20 base classes were held out" in str(tuning)


@pytest.mark.parametrize("method", ["clda", Blinkered])
def test_a_saved_method_is_taken_in_place_of_one(tmp_path, method):
    data, path = samples.dataset(), tmp_path / "tuned.json"
    tuning = tune(data, method, **QUICK)
    tuning.save(path)
    assert resolve(str(path)) == tuning.method != resolve(method)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    found, expected = (evaluate(data, m, episodes=5).predictions for m in (path, tuning.method))
    assert torch.equal(found, expected)
    tuning.save(path)  # still known as ours


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "is not a method file"),
        ({"format_version": 2}, "format version 2"),
        ({"settings": {"k": 0}}, r"m\.json: k must be at least 1"),
        ({"settings": [1]}, "an object under"),
        ({"method": "trap.py:Trap"}, "not built in"),
        ({"class": "trap:Trap"}, "Define or import its class"),
    ],
)
def test_a_wrong_method_file_is_refused_and_runs_no_code(tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "trap.py").write_text("raise SystemExit('it ran')")
    stored = {"format": "fastfsl-method", "format_version": 1, "method": "dc", "settings": {}}
    (tmp_path / "m.json").write_text(json.dumps(stored | change))
    with pytest.raises(ValueError, match=message):
        resolve("m.json")


@pytest.mark.parametrize("calls", [1, 7, 16])
def test_a_killed_run_resumes_and_ends_as_an_unbroken_one(tmp_path, monkeypatch, scored, calls):
    data, path, methods = samples.dataset(), tmp_path / "run.json", ["clda", Blinkered]
    unbroken = tune(data, methods, **QUICK)
    score = Task.score

    def mortal(*arguments):
        if len(scored) == calls:
            raise KeyboardInterrupt
        return score(*arguments)

    with monkeypatch.context() as dying:
        dying.setattr(checkpoint, "SAVE_SECONDS", 0)
        dying.setattr(checkpoint.Checkpoint, "__exit__", lambda *error: None)  # no last words
        dying.setattr(Task, "score", mortal)
        scored.clear()
        with pytest.raises(KeyboardInterrupt):
            tune(data, methods, checkpoint=path, **QUICK)
    assert outcome(tune(data, methods, checkpoint=path, **QUICK)) == outcome(unbroken)
    assert sum(scored) <= unbroken.episodes_evaluated + 2 * racing.FIRST_BLOCK


def test_a_checkpoint_of_another_run_is_refused_and_left_alone(tmp_path, monkeypatch):
    path = tmp_path / "run.json"
    job = {"data": samples.dataset(), "method": Blinkered, "checkpoint": path, **QUICK}
    tune(**job)
    before = path.read_bytes()
    for name, value in {
        "data": samples.dataset(change=lambda x: x + 1),
        "method": Blinkered(names=()),
        "ranges": {"bias": (0, 1)},
        "shot": 2,
        "seed": 1,
        "proposals": 13,
        "temperature": 0.02,
    }.items():
        with pytest.raises(ValueError, match=f"another run: its {name} was"):
            tune(**job | {name: value})
    monkeypatch.setattr(Blinkered, "transform", lambda self, state, x: x)
    with pytest.raises(ValueError, match="its code has changed"):
        tune(**job)
    assert path.read_bytes() == before
    for damaged in (before[:-99], before.replace(b'": "eA', b'": "eB', 1)):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"not a whole checkpoint|is damaged"):
            tune(**job)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "prototypes"}, "nothing to tune"),
        ({"method": []}, "methods is empty"),
        ({"ranges": {"k": (1, 3)}}, "clda has no such setting"),
        ({"ranges": {"beta": (2, 1)}}, "range of beta is wrong. A range must rise"),
        ({"ranges": {"beta": (0, 1, "log")}}, "start above 0"),
        ({"ranges": {"beta": [0.1, 0.5, 1]}}, r"Give \(low, high\)"),
        ({"ranges": {"whitening": (0, 2)}}, "whitening must be between 0 and 1"),
        ({"method": "psdc", "ranges": {"k": (1, 2.5)}}, "whole numbers"),
        ({"method": "psdc", "ranges": {"prototypes": (0, 1)}}, "Only numbers"),
        ({"proposals": 0}, "proposals must be at least 1"),
        ({"final_temperature": 1}, "is above temperature"),
        ({"split": "novel"}, "val split alone"),
        ({"checkpoint": "nowhere/run.json"}, "no folder nowhere"),
        ({"data": samples.dataset().novel}, "neither val nor base"),
        ({"data": replace(samples.dataset(), val=None), "way": 6}, "Add a val split"),
    ],
)
def test_bad_options_are_refused_before_any_scoring(options, message, scored):
    with pytest.raises(ValueError, match=message):
        tune(**{"data": samples.dataset(), **QUICK, **options})
    assert not scored
