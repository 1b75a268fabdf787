"""Against figures worked out independently on real features. Skipped without those banks."""

import numpy as np
import oracles
import pytest
import torch

from fastfsl import PSDC, Dataset, Episodes, Support, evaluate, load

# Accuracy in % by shot: nearest prototype, CalibratedLDA, and CalibratedLDA with no base split.
ACCURACIES = {
    "cifar-fs-resnet18": {
        1: (65.84, 76.34, 72.20),
        5: (87.17, 89.31, 88.35),
        30: (91.39, 93.47, 92.86),
    },
    "cifar-fs-conv4": {
        1: (53.02, 59.68, 59.80),
        5: (75.49, 76.90, 76.88),
        30: (82.29, 84.45, 84.36),
    },
    "caltech101-dinov2": {
        1: (82.55, 85.58, 84.27),
        5: (93.24, 94.45, 93.84),
        10: (94.80, 95.91, 95.44),
    },
}


def cases(bank, *methods):
    with np.load(bank / "expected.npz") as file:
        names = [name.split("_") for name in file if name.split("_")[0] in methods]
        assert names
        return [
            (
                method,
                Episodes(file[f"support_{shot}"], file[f"query_{shot}"]),
                file[f"{method}_{shot}"],
            )
            for method, shot in names
        ]


def test_closed_form_methods(engine, bank):
    if engine.emulated:
        pytest.skip("too large to emulate")
    data = load(bank)
    for _, episodes, expected in cases(bank, "fslda"):
        found = engine.evaluate(data, "fslda", episodes=episodes).predictions
        assert (found.numpy() == expected).mean() >= 0.999
        runs = [(data, "prototypes"), (data, "clda"), (Dataset(data.novel), "clda")]
        accuracies = [100 * engine.evaluate(*run, episodes=episodes).accuracy for run in runs]
        assert accuracies == pytest.approx(ACCURACIES[bank.name][episodes.shot], abs=0.05)


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_dc_and_psdc(bank, backend):
    data = load(bank)
    for method, episodes, predictions in cases(bank, "dc", "psdc"):
        expected = (predictions == episodes.truth(data.novel).numpy()).mean()
        found = evaluate(data, method, episodes=episodes, backend=backend).accuracy
        assert found == pytest.approx(expected, abs=0.007)


@pytest.mark.parametrize("shot", [1, 5])
def test_the_fit_predicts_as_the_float64_optimum(bank, shot):
    data, method = load(bank), PSDC()
    episodes = Episodes.sample(data.novel, 12, shot=shot, query=25)
    state = method.prepare(data.base)
    x = method.transform(state, data.novel.x)
    support = Support(x, episodes.support.flatten(1), torch.arange(5).repeat_interleave(shot), 5)
    best = []
    for rows, labels, query in zip(*method.generate(state, support), episodes.query, strict=True):
        weight, bias = oracles.logistic(rows, labels.numpy())
        best.append((x[query].numpy() @ weight.T + bias).argmax(1))
    for backend in ("auto", "torch"):
        found = evaluate(data, method, episodes=episodes, backend=backend).predictions
        assert (found.numpy() == best).mean() >= 0.995
