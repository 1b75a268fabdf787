"""Against figures worked out independently on real features. Skipped without those banks."""

import numpy as np
import oracles
import pytest
import torch

from fastfsl import PSDC, Episodes, Support, evaluate, load

# Nearest prototype's accuracy in %, by shot.
ACCURACIES = {
    "cifar-fs-resnet18": {1: 65.84, 5: 87.17, 30: 91.39},
    "cifar-fs-conv4": {1: 53.02, 5: 75.49, 30: 82.29},
    "caltech101-dinov2": {1: 82.55, 5: 93.24, 10: 94.80},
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
        accuracy = 100 * engine.evaluate(data, "prototypes", episodes=episodes).accuracy
        assert accuracy == pytest.approx(ACCURACIES[bank.name][episodes.shot], abs=0.05)


def test_clda_predicts_as_its_oracle(bank):
    data = load(bank)
    result = evaluate(data, shot=5, episodes=20)
    expected = oracles.predictions(data, "clda", result.episodes)
    assert (result.predictions.numpy() == expected).mean() >= 0.999


def test_dc_and_psdc(bank):
    """The torch backend takes minutes on so many episodes. It meets the same rows below."""
    data = load(bank)
    for method, episodes, predictions in cases(bank, "dc", "psdc"):
        expected = (predictions == episodes.truth(data.novel).numpy()).mean()
        found = evaluate(data, method, episodes=episodes).accuracy
        assert found == pytest.approx(expected, abs=0.007)


@pytest.mark.parametrize("shot", [1, 5])
def test_the_fit_predicts_as_the_float64_optimum(bank, shot):
    data, method = load(bank), PSDC()
    episodes = Episodes.sample(data.novel, 6, shot=shot, query=25)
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
