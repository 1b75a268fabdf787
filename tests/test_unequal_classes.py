"""The default method gives a small class its due."""

import numpy as np
import pytest
import torch

from fastfsl import CalibratedLDA, Support
from fastfsl.ops.readout import Rows
from fastfsl.ops.shrinkage import held_out_distance


@pytest.mark.parametrize("width", [10, 200])
def test_the_held_out_distance_is_that_of_new_rows(rng, width):
    x, y = rng.normal(size=(2060, width)) / width**0.5, np.arange(60) % 4
    z = x[:60] - np.array([x[:60][y == c].mean(0) for c in range(4)])[y]
    expected = (x[60:] @ np.linalg.inv(z.T @ z + 2 * np.eye(width)) * x[60:]).sum(1).mean()
    rows = Rows(torch.from_numpy(x).float(), torch.arange(60)[None])
    assert held_out_distance(rows, torch.from_numpy(y), 2) == pytest.approx(expected, rel=0.08)


def test_a_class_of_one_row_is_predicted_about_as_often_as_the_others(rng):
    y, truth = torch.tensor([0] + [1] * 15 + [2] * 15), torch.arange(60) % 3
    centres, method = rng.normal(size=(40, 3, 100)), CalibratedLDA()
    x = centres[:, torch.cat([y, truth])] + 1.5 * rng.normal(size=(40, 91, 100))
    bank = method.transform(None, torch.from_numpy(x).float().flatten(0, 1))
    index = torch.arange(len(bank)).view(40, 91)
    found = method.scores(None, Support(bank, index[:, :31], y, 3), bank[index[:, 31:]]).argmax(2)
    assert (found == 0).float().mean() > 0.28
    assert (found == truth).float().mean() > 0.95
