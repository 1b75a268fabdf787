import json
from dataclasses import replace

import numpy as np
import pytest
import samples
import torch
from sklearn.linear_model import LogisticRegression

from fastfsl import DC, PSDC, Features, evaluate, generate, load, run_psdc, tune

DATA = samples.dataset()
TASK = {"way": 3, "query": 5, "seed": 2}
SEARCH = {"proposals": 6, "ranges": {"samples": (6, 60)}, **TASK}


@pytest.fixture(scope="module")
def report():
    return run_psdc(DATA, episodes=12, val_episodes=30, **SEARCH)


def test_each_row_changes_one_thing(report):
    def tuned(method, shot):
        return tune(DATA, method, shot=shot, episodes=30, **SEARCH).method

    neither = PSDC(prototypes=False)
    expected = {
        **{(label, s): m for label, m in (("DC", DC()), ("neither", neither)) for s in (1, 5)},
        ("prototypes", 5): PSDC(),
        **{("annealing", shot): tuned(neither, shot) for shot in (1, 5)},
        ("both", 5): tuned(PSDC(), 5),
    }
    assert {(entry.label, entry.shot): entry.result.method for entry in report} == expected
    assert report.tuned == {1: expected["annealing", 1], 5: expected["both", 5]}
    for entry in report:
        alone = evaluate(DATA, entry.result.method, shot=entry.shot, episodes=12, **TASK)
        assert torch.equal(entry.result.predictions, alone.predictions)
        assert entry.reference == "neither"


def test_it_prints_the_ablation_with_blanks_at_one_shot(report):
    both = report["both", 5].result
    cells = ["both", "–", f"{100 * both.accuracy:.2f}", "±", f"{100 * both.ci95:.2f}"]
    assert cells in [line.split() for line in str(report).splitlines()]
    assert len(json.loads(json.dumps(report.to_dict()))["tunings"]) == 3


def test_scrambling_novel_changes_no_tuned_value_so_a_checkpoint_still_serves(
    report, tmp_path, rng
):
    options = {"episodes": 12, "val_episodes": 30, "checkpoint": tmp_path / "run.json", **SEARCH}
    scrambled = replace(DATA, novel=Features(-DATA.novel.x, rng.permutation(DATA.novel.y)))
    for data in (scrambled, DATA):
        for key, tuning in run_psdc(data, **options).tunings.items():
            assert tuning.history == report.tunings[key].history
            assert tuning.method == report.tunings[key].method


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_the_generated_rows_are_those_that_evaluate_fits(backend):
    method, task = PSDC(samples=12, alpha=0.5), {"shot": 2, "seed": 3, "backend": backend}
    result = evaluate(DATA, method, episodes=5, **task)
    rows = generate(DATA, method, 4, **task)
    assert (int((~rows.drawn).sum()), int(rows.drawn.sum())) == (5 * 3, 5 * 12)
    powered = DATA.novel.x.sign() * DATA.novel.x.abs().sqrt()
    np.testing.assert_allclose(
        rows.x[:10], powered[result.episodes.support[4].flatten()], atol=1e-5
    )
    assert rows.classes.tolist() == DATA.novel.y[result.episodes.support[4, :, 0]].tolist()

    def agreement(rows):
        model = LogisticRegression(tol=1e-8, max_iter=1000).fit(rows.x.double(), rows.y)
        found = model.predict(powered[result.episodes.query[4]].double())
        return (found == result.predictions[4].numpy()).mean()

    other_draws = generate(DATA, method, 4, episodes=result.episodes, seed=4)
    assert agreement(rows) > 0.98 > agreement(other_draws)


def test_a_report_gives_an_episodes_rows_and_they_save_as_features(report, tmp_path):
    rows = report.generated(7, shot=5)
    assert torch.equal(rows.x, generate(DATA, report.tuned[5], 7, shot=5, **TASK).x)
    assert report.generated(label="DC").method == DC()
    for _ in range(2):
        rows.save(tmp_path / "rows.npz")
    saved = load(tmp_path / "rows.npz").novel
    assert torch.equal(saved.x, rows.x)
    assert saved.y.tolist() == rows.classes[rows.y].tolist()
    with pytest.raises(ValueError, match="that fastfsl wrote"):
        rows.save(samples.save(tmp_path, DATA) / "novel.npz")
    with pytest.raises(ValueError, match="episode must be at most 11"):
        report.generated(12)
    with pytest.raises(ValueError, match="fslda generates no rows"):
        generate(DATA, "fslda")
