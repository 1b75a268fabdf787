import json
from dataclasses import replace

import numpy as np
import pytest
import samples
import torch

from fastfsl import Dataset, Episodes, Features, FineTune, Support, evaluate, run_hft
from fastfsl.drivers import last1
from fastfsl.drivers.adaptive import Schedule, strategy

QUICK = {"tasks": 7, "episodes": 12, "max_epochs": 40, "chunk": 10, "nodes": 2, "way": 3}
# Features this small leave FSLDA's head timid, and training then helps.
EAGER = {**QUICK, "lr": 0.5, "shots": [8]}


def stretched():
    return samples.dataset(change=lambda x: x * np.geomspace(0.02, 0.5, 20).astype(np.float32))


def curve(start, *chunks):
    return np.array([start, *np.repeat(chunks, 10)])


@pytest.mark.parametrize(
    ("accuracies", "first_chunk", "epochs"),
    [
        ((0.5, 0.6, 0.7, 0.8, 0.9), 2, 800),  # never stops
        ((0.5, 0.6, 0.7, 0.7009, 0.9), 2, 600),
        ((0.5, 0.6, 0.6, 0.8, 0.9), 2, 400),  # the first chance
        ((0.5, 0.4, 0.6, 0.7, 0.8), 2, 800),  # a dip before it is ignored
        ((0.5, 0.5005, 0.6, 0.7, 0.8), 1, 200),
        ((0.5, 0.6, 0.6, 0.7, 0.7), 3, 800),
        ((0.5, 0.6, 0.7, 0.8, 0.4), 9, 0),
        ((0.1, 0.2, 0.201, 0.202, 0.203), 2, 800),  # a gain of exactly 0.001 goes on
        ((0.1, 0.812, 0.813, 0.814, 0.815), 2, 800),
        ((0.5, 0.7, 0.55, 0.9, 0.9), 2, 400),  # a fall stops it, still above the start
        ((0.5, 0.7, 0.5, 0.9, 0.9), 2, 0),  # level with the start is no gain
        ((0.5, 0.7, 0.4, 0.9, 0.9), 2, 0),
    ],
)
def test_the_stopping_rule(accuracies, first_chunk, epochs):
    assert Schedule(800, 200, 10, first_chunk).best_epochs(curve(*accuracies)) == epochs


def test_rounding_does_not_make_a_flat_curve_a_gain():
    schedule = Schedule(400, 200, 10, 2)
    assert not any(schedule.best_epochs(np.full(21, right / 1475)) for right in range(1476))


def test_a_chunk_is_the_mean_of_evenly_spaced_nodes():
    assert Schedule(2000, 200, 10, 2).epochs == list(range(0, 2001, 20))
    assert Schedule(20, 10, 3, 2).epochs == [0, 3, 6, 10, 13, 16, 20]
    # The last nodes rise from chunk to chunk, but the means do not.
    assert Schedule(6, 2, 2, 2).best_epochs(np.array([0.1, 0.6, 0.4, 0.3, 0.7, 0.9, 0.9])) == 4


@pytest.mark.parametrize(
    ("epochs", "chosen"),
    [
        ([0] * 50 + [400] * 50, 0),  # half is not most
        ([0] * 49 + [400] * 51, 400),
        ([400] * 90 + [2000] * 10, 400),
        ([400] * 89 + [2000] * 11, 2000),
        ([0] * 4 + [200] * 5 + [800], 200),  # the zeros count
        ([600, 0, 200], 600),  # an observed value, not one in between
        ([200], 200),
        ([0], 0),
    ],
)
def test_the_quantile_rule(epochs, chosen):
    assert strategy(epochs) == chosen


def test_the_curves_score_every_remaining_row_of_unequal_classes(monkeypatch):
    monkeypatch.setattr(last1, "_HEADS_BYTES", 10_000)
    data = stretched()
    val = Features(data.val.x[:150], data.val.y[:150])
    (found,) = run_hft(replace(data, val=val), **EAGER, device="cpu").adaptations
    drawn = Episodes.sample(val, 7, way=3, shot=8, query=1).support
    support = Support(val.x, drawn.flatten(1), torch.arange(3).repeat_interleave(8), 3)

    def accuracies(method):
        for rows, weight, bias in zip(drawn.numpy(), *method.fit(None, support), strict=True):
            classes = val.y[rows[:, 0]]
            rest = np.setdiff1d(np.flatnonzero(np.isin(val.y, classes)), rows)
            yield np.mean(classes[(val.x[rest] @ weight.T + bias).argmax(1)] == val.y[rest])

    for init, mean in (("random", found.ft_curve), ("fslda", found.hft_curve)):
        curves = np.array([list(accuracies(FineTune(n, init, 0.5))) for n in range(0, 41, 5)]).T
        np.testing.assert_allclose(mean, curves.mean(0))
    assert found.task_epochs == [Schedule(40, 10, 2, 2).best_epochs(c) for c in curves]


def test_the_novel_rows_are_those_methods_on_the_same_episodes():
    data = stretched()
    report = run_hft(data, **EAGER)
    epochs = report.strategy["last1"][8]
    assert epochs > 0
    methods = FineTune(40, "random", lr=0.5), "fslda", FineTune(epochs, lr=0.5)
    assert report.labels == ["FT-last1", "FSLDA", "HFT-last1"]
    for result, method in zip(report.results, methods, strict=True):
        expected = evaluate(data, method, way=3, shot=8, episodes=12)
        assert torch.equal(result.predictions, expected.predictions)
    assert json.loads(json.dumps(report.to_dict()))["strategy"] == {"last1": {"8": epochs}}
    assert f"{100 * report.results[0].accuracy:.2f} ± " in str(report)


def test_with_no_epochs_hft_is_fslda():
    report = run_hft(samples.dataset(), **QUICK, shots=[2], lr=0)
    assert report.strategy == {"last1": {2: 0}}
    assert torch.equal(report["HFT-last1"].result.predictions, report["FSLDA"].result.predictions)


def test_scrambling_novel_changes_no_choice(rng):
    data = stretched()
    scrambled = replace(data, novel=Features(-data.novel.x, rng.permutation(data.novel.y)))
    first, second = (run_hft(each, **EAGER).to_dict() for each in (data, scrambled))
    assert first["adaptations"] == second["adaptations"]
    assert first["results"][0]["accuracy"] > second["results"][0]["accuracy"] + 0.2


def test_a_shot_that_a_split_is_too_small_for_is_left_out_and_named():
    data = replace(samples.dataset(), val=Features(*samples.blobs(5, 4, 10, 20, "few")))
    report = run_hft(data, **QUICK, shots=[9, 10, 30])
    assert list(report.strategy["last1"]) == [9]
    assert [(entry.label, entry.shot) for entry in report] == [
        *[(label, shot) for label in ("FT-last1", "FSLDA") for shot in (9, 10)],
        ("HFT-last1", 9),
    ]
    assert "10-shot needs 11 rows a class, but val class 'few0' has 10" in str(report)
    assert "30-shot needs 45 rows a class, but novel class 'novel0' has 40" in str(report)
    with pytest.raises(ValueError, match=r"'few0' has 10\. Lower the shots"):
        run_hft(data, **QUICK, shots=[10])


def test_without_val_it_holds_out_base_classes_or_refuses():
    data = samples.dataset()
    assert "3 of the 6 base" in str(run_hft(Dataset(data.novel, data.base), **QUICK, shots=1))
    with pytest.raises(ValueError, match="neither val nor base"):
        run_hft(data.novel, **QUICK)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_epochs": 45}, "whole number of chunks"),
        ({"nodes": 11}, "Lower nodes"),
        ({"policy": "last2"}, "policy must be among last1"),
        ({"shots": []}, "shots is empty"),
        ({"tasks": 0}, "tasks must be at least 1"),
        ({"backend": "native"}, "written in torch"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        run_hft(samples.dataset(), **QUICK | options)
