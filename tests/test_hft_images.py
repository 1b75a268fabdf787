"""run_hft from images, with the policy that trains every layer."""

import copy
import json
from dataclasses import replace

import launching
import numpy as np
import pictures
import pytest
import samples
import torch
from typer.testing import CliRunner

from fastfsl import FSLDA, Episodes, Features, Support, extract, run_hft
from fastfsl.cli import app
from fastfsl.drivers import all_layers
from fastfsl.drivers.all_layers import AllLayers
from fastfsl.vision import Backbone, Images, Preprocessing

pytestmark = pytest.mark.usefixtures("one_thread")
SIZES = {"shots": 3, "tasks": 3, "episodes": 4, "max_epochs": 12, "chunk": 4, "nodes": 2, "way": 3}
QUICK = {**SIZES, "lr": 0.05, "precision": "float32", "device": "cpu"}


def backbone():
    return Backbone(
        pictures.small_network(), Preprocessing(16, std=(1, 1, 1), mean=(0, 0, 0)), "ours"
    )


def figures(report):
    return [e.result.predictions.tolist() for e in report], report.to_dict()["adaptations"]


def test_the_curve_is_that_of_plain_sgd_on_the_whole_network(monkeypatch):
    monkeypatch.setattr(all_layers, "_CROPS", lambda pixels, size: pixels)
    monkeypatch.setattr(all_layers, "_PIXELS_AT_ONCE", 4 * 256)
    report = run_hft(pictures.dataset(), backbone=backbone(), policy="all", **QUICK | {"lr": 0.5})
    pixels, labels = pictures.splits()["val"]
    x, y = torch.tensor(pixels).permute(0, 3, 1, 2) / 255, torch.arange(3).repeat_interleave(3)
    start = pictures.small_network().append(torch.nn.Flatten()).eval()
    features, curves = Features(start(x), labels), []
    for rows in Episodes.sample(features, 3, way=3, shot=3, query=1).support.flatten(1):
        head, fitted = (
            torch.nn.Linear(8, 3),
            FSLDA().fit(None, Support(features.x, rows[None], y, 3)),
        )
        head.weight.data, head.bias.data = fitted.weight[0], fitted.bias[0]
        model, classes = copy.deepcopy(start).append(head), labels[rows[::3]]
        optimiser = torch.optim.SGD(model.parameters(), 0.5, momentum=0.9, weight_decay=0.0005)
        rest = np.setdiff1d(np.flatnonzero(np.isin(labels, classes)), rows)
        for epoch in range(13):
            if epoch % 2 == 0:
                curves.append(np.mean(classes[model(x[rest]).argmax(1)] == labels[rest]))
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(x[rows]), y).backward()
            optimiser.step()
    expected = np.reshape(curves, (3, 7)).mean(0)
    assert np.ptp(expected) > 0.05
    np.testing.assert_allclose(report.adaptations[0].hft_curve, expected, atol=0.007)


def test_both_policies_run_on_the_same_episodes_and_leave_the_backbone_alone(tmp_path, capsys):
    images, given = pictures.dataset(), backbone()
    before = given.fingerprint()
    report = run_hft(images, backbone=given, **QUICK)
    assert (given.fingerprint(), given.network.training) == (before, True)
    assert report.labels == ["FT-last1", "FSLDA", "HFT-last1", "FT-all", "HFT-all"]
    assert all(result.episodes is report.results[0].episodes for result in report.results)
    assert "should take up to" in capsys.readouterr().err
    folder = extract(images, given, tmp_path / "features", precision="float32", device="cpu")
    on_features = figures(run_hft(folder, **QUICK))
    assert (figures(report)[0][:3], figures(report)[1][:1]) == on_features
    assert len(report.plot().axes[0].lines) == 7  # FSLDA, four curves and two choices


def test_scrambling_novel_changes_no_choice(rng):
    images, (pixels, labels) = pictures.dataset(), pictures.splits()["novel"]
    scrambled = replace(images, novel=Images(255 - pixels, rng.permutation(labels)))
    first, second = (run_hft(each, backbone=backbone(), **QUICK) for each in (images, scrambled))
    assert figures(first)[1] == figures(second)[1]


def test_a_stopped_run_resumes_and_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    def run(**more):
        return run_hft(pictures.dataset(), **{"backbone": backbone()} | QUICK | more)

    def interrupted(*given, predictions=AllLayers._predictions):
        calls.append(None)
        if len(calls) == stop:
            raise KeyboardInterrupt
        return predictions(*given)

    monkeypatch.setattr(AllLayers, "_predictions", interrupted)
    calls, stop, path = [], 0, tmp_path / "run.json"
    whole, needed = run(), len(calls)
    calls, stop = [], 10
    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=path)
    assert figures(run(checkpoint=path)) == figures(whole)
    assert len(calls) == needed + 3  # the one that was cut short, and the two timings again
    with pytest.raises(ValueError, match="another run: its images and backbones"):
        run(checkpoint=path, size=12)


def test_an_episode_that_diverges_scores_at_chance_and_is_counted():
    report = run_hft(
        pictures.dataset(),
        backbone=backbone(),
        policy="all",
        **QUICK | {"lr": 1e9, "weight_decay": 0},
    )
    assert report["FT-all"].result.accuracy == pytest.approx(1 / 3)
    assert "4 3-shot episodes diverged" in str(report)


def test_several_names_make_the_papers_table_2(tmp_path):
    banks = {"RFS": samples.dataset(), "SKD": samples.dataset(change=lambda x: x[:, :9])}
    table = run_hft(banks, **SIZES | {"shots": (1, 3)})
    alone = run_hft(banks["SKD"], **SIZES | {"shots": (1, 3)})
    assert figures(table.reports["SKD"]) == figures(alone)
    gain = np.mean(
        [
            alone["HFT-last1", s].result.accuracy - alone["FT-last1", s].result.accuracy
            for s in (1, 3)
        ]
    )
    (row,) = (line for line in str(table).splitlines() if line.startswith("SKD HFT-last1"))
    assert row.endswith(f"{100 * gain:+.2f}")
    assert len(table.plot().axes) == 4


def test_the_command_takes_images_and_named_backbones(tmp_path):
    words = ["hft", str(pictures.save_splits(tmp_path / "images")), "--size=16", "--json"]
    words += ["--backbone=A=conv4", "--backbone=B=conv4", "--shots=1", "--tasks=1", "--episodes=1"]
    words += ["--max-epochs=2", "--chunk=1", "--nodes=1", f"--out={tmp_path / 'table.tex'}"]
    told = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    assert {name: list(each) for name, each in told["strategy"].items()} == {
        "A": ["last1", "all"],
        "B": ["last1", "all"],
    }
    assert "B HFT-all &" in (tmp_path / "table.tex").read_text()


def test_ranks_share_the_tasks_and_get_one_processs_report():
    program = """
        import pictures
        from fastfsl import run_hft
        from test_hft_images import QUICK, backbone, figures
        def run(**more):
            return figures(run_hft(pictures.dataset(), backbone=backbone(), **QUICK, **more))
        print(run() == run(distributed=True))
    """
    for status, out, err in launching.ranks(2, program):
        assert (status, out) == (0, "True\n"), err


def test_all_needs_a_backbone():
    with pytest.raises(ValueError, match="give images as data, and backbone"):
        run_hft(samples.dataset(), policy="all")
