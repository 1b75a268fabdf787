import csv
import io
import json

import numpy as np
import pytest
import samples
import torch
from scipy import stats

from fastfsl import FSLDA, PSDC, CalibratedLDA, Dataset, Episodes, compare, evaluate
from fastfsl.evaluation import lineup
from fastfsl.evaluation.task import Task
from fastfsl.methods.registry import save_method

DATA = samples.dataset()


def calls_of(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or real(*a, **k))
    return calls


@pytest.mark.parametrize("kept_bytes", [0, lineup.KEPT_BYTES])
def test_each_result_is_evaluates_in_the_order_given(monkeypatch, kept_bytes):
    monkeypatch.setattr(lineup, "KEPT_BYTES", kept_bytes)
    methods = ["prototypes", PSDC(k=3, samples=9), CalibratedLDA, "prototypes"]
    comparison = compare(DATA, methods, shot=[3, 1], episodes=20, seed=4)
    assert comparison.labels == ["prototypes", "psdc(k=3, samples=9)", "clda", "prototypes #2"]
    alone = [evaluate(DATA, m, shot=shot, episodes=20, seed=4) for m in methods for shot in (3, 1)]
    for found, expected in zip(comparison.results, alone, strict=True):
        assert torch.equal(found.predictions, expected.predictions)


def test_differences_are_paired_and_from_the_reference_or_else_the_best():
    methods = {"plain": "prototypes", "lda": FSLDA(0.5)}
    for reference, other in [("plain", "lda"), ("prototypes", "lda"), (FSLDA(0.5), "plain")]:
        comparison = compare(DATA, methods, reference=reference, shot=9, episodes=500)
        entry = comparison[other]
        pair = entry.result.per_episode, comparison[entry.reference].result.per_episode
        low, high = stats.ttest_rel(*(each.numpy() for each in pair)).confidence_interval()
        assert entry.difference == pytest.approx((low + high) / 2)
        assert 0 < entry.difference_ci95 == pytest.approx((high - low) / 2, rel=0.01)
    entries = compare(DATA, methods, shot=9, episodes=500).entries
    assert [entry.reference for entry in entries] == ["lda", "lda"]
    assert entries[0].difference < 0 == entries[1].difference


def test_both_intervals_cover_the_long_run_value_95_times_in_100():
    def entry(episodes, seed):
        methods = ["prototypes", "clda"]
        return compare(DATA, methods, reference="clda", episodes=episodes, seed=seed).entries[0]

    truth, runs = entry(200_000, 999), [entry(200, seed) for seed in range(200)]
    covered = [abs(r.result.accuracy - truth.result.accuracy) <= r.result.ci95 for r in runs]
    paired = [abs(r.difference - truth.difference) <= r.difference_ci95 for r in runs]
    assert 0.91 <= np.mean(covered) <= 0.985
    assert 0.91 <= np.mean(paired) <= 0.985


def test_a_method_may_differ_by_shot_or_sit_one_out(tmp_path):
    tuned = {1: CalibratedLDA(beta=0.3), 4: CalibratedLDA(ridge=9)}
    for shot, method in tuned.items():
        save_method(method, tmp_path / f"tuned-{shot}.json")
    methods = [tuned, tmp_path / "tuned-{shot}.json", {4: "fslda"}]
    comparison = compare(DATA, methods, shot=(1, 4), episodes=5)
    assert comparison.labels == ["clda by shot", "tuned", "fslda"]
    assert [result.method for result in comparison.results] == [*tuned.values()] * 2 + [FSLDA()]
    assert comparison["tuned", 4].result.episodes.shot == 4
    assert "| fslda | – | " in comparison.to_markdown(wide=True)


def test_it_draws_and_checks_once_a_shot_and_prepares_once_a_method(monkeypatch):
    drawn, checked = (calls_of(monkeypatch, Episodes, name) for name in ("sample", "truth"))
    prepared = calls_of(monkeypatch, Task, "predictor")
    compare(DATA, ["prototypes", "fslda", "clda"], shot=[1, 2], episodes=5)
    assert (len(drawn), len(checked), len(prepared)) == (2, 2, 3)


def test_given_episodes_set_the_shot():
    episodes = Episodes.sample(DATA.novel, 4, shot=3)
    comparison = compare(DATA.novel, ["fslda", "clda"], episodes=episodes)
    assert comparison["clda", 3].result.episodes is episodes
    assert "Note: clda: no base split" in str(comparison)


def test_the_exports_hold_the_figures_and_keep_labels_as_text(tmp_path):
    labels = ["=1+1", "a_b&c|50%\\", "[$x$]\n\x1b"]
    comparison = compare(
        DATA, dict(zip(labels, ["fslda", "clda", "fslda"], strict=True)), episodes=9
    )
    for suffix in ("csv", "md", "tex", "json") * 2:  # the second time, over our own
        comparison.save(tmp_path / f"table.{suffix}")
    saved = {file.suffix: file.read_text("utf-8") for file in tmp_path.iterdir()}
    assert len(saved) == 4

    rows = list(csv.DictReader(io.StringIO(saved[".csv"])))
    assert [row["label"] for row in rows] == ["'=1+1", labels[1], "[$x$]  "]
    for row, entry in zip(rows, comparison, strict=True):
        assert float(row["accuracy"]) == entry.result.accuracy
        assert float(row["difference"]) == entry.difference
    accuracy = f"{100 * comparison.results[1].accuracy:.2f}"
    assert rf"| a\_b\&c\|50%\\ | 1 | {accuracy} ± " in saved[".md"]
    assert rf"a\_b\&c\textbar{{}}50\%\textbackslash{{}} & 1 & {accuracy} $\pm$ " in saved[".tex"]
    assert "\n" + r"{[}\$x\$]" in saved[".tex"]
    assert [row["label"] for row in json.loads(saved[".json"])["results"]] == labels
    assert "\x1b" not in str(comparison)
    assert len(str(comparison).splitlines()) == 5


@pytest.mark.parametrize("name", ["notes.md", "data.csv", "paper.tex", "config.json"])
def test_it_does_not_replace_a_file_that_is_not_ours(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match="that fastfsl wrote"):
        compare(DATA, ["fslda"], episodes=1).save(tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    compare(DATA, ["fslda"], episodes=1).save(tmp_path / "table.csv")
    before = (tmp_path / "table.csv").read_bytes()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(ValueError, match="No space left"):
        compare(DATA, ["clda"], episodes=1).save(tmp_path / "table.csv")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("methods", "options", "message"),
    [
        ("fslda", {}, "must be a list"),
        ([], {}, "methods is empty"),
        (["fslda", "dc"], {}, "no base split"),
        (["fslda", "finetune"], {"backend": "native"}, "written in torch|not installed"),
        (["fslda"], {"reference": "clda"}, "not among the methods. Use one of: fslda"),
        (["fslda"], {"shot": [1, 99]}, "shot=99"),
        (["fslda"], {"shot": "1,5"}, "shot must be a whole number"),
        ([{5: "fslda"}], {}, r"Pass shot=\[5\]"),
        ([{1: "fslda"}], {"shot": [1, 2]}, "No method was given for shot=2"),
        (["clda", {1: "fslda"}], {"shot": [1, 2], "reference": "fslda"}, "no method for shot=2"),
    ],
)
def test_a_mistake_shows_before_any_scoring(monkeypatch, methods, options, message):
    scored = calls_of(monkeypatch, Task, "score")
    with pytest.raises(ValueError, match=message):
        compare(Dataset(DATA.novel), methods, episodes=3, **options)
    assert not scored
