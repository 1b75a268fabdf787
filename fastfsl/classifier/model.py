"""A method fitted to one support set: its transform, a linear head and a temperature."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.classifier.heads import checked_scores, fit_heads, inductive
from fastfsl.classifier.held_out import base_episodes, leave_out, likeness
from fastfsl.classifier.temperature import (
    NEW_CLASSES,
    fit_temperature,
    guess_temperature,
    with_all_rows,
)
from fastfsl.data import Dataset, Features
from fastfsl.evaluation.progress import Progress
from fastfsl.methods import DC, Method, Support
from fastfsl.methods.registry import MethodLike
from fastfsl.methods.transforming import transformed, transformed_blocks
from fastfsl.ops import checks
from fastfsl.ops.readout import MOST_CLASSES
from fastfsl.ops.runtime import plain_torch

# Where a temperature came from.
BASE_EPISODES, LEAVE_ONE_OUT, GUESS = "base episodes", "leave-one-out", "guess"
_ENOUGH_ROWS = 150  # to measure an accuracy within about four points
_LEAST_LIKENESS = 0.8  # a base episode's rows, as a share of the support's


@dataclass(frozen=True, eq=False)
class Model:
    """It holds no row of the base split."""

    method: Method
    state: Any  # as much as `transform` needs
    classes: NDArray[Any]
    width: int  # before the transform
    weight: NDArray[np.float32]  # [way, d]
    bias: NDArray[np.float32]  # [way]
    temperature: float
    calibration: str

    @plain_torch()
    def logits(self, x: Any) -> NDArray[np.float64]:
        """[n, way], of rows `x` [n, width]."""
        rows = checks.numeric("features", x, "rows, d").cpu()
        check_width(rows, self.width)
        checks.check_finite("features", rows)
        # In float64, so that a row's scores do not depend on the rows beside it.
        weight, bias = (torch.from_numpy(a.astype(np.float64)) for a in (self.weight, self.bias))
        blocks = transformed_blocks(self.method, self.state, rows)
        scores = torch.cat([torch.addmm(bias, block.double(), weight.T) for block in blocks])
        return checked_scores(self.method, scores) / self.temperature

    def probabilities(self, x: Any) -> NDArray[np.float64]:
        """[n, way]"""
        return torch.from_numpy(self.logits(x)).softmax(1).numpy()


class Fit:
    """A method made ready for one support set. Call it under `plain_torch`."""

    def __init__(
        self, method: MethodLike, features: Features, base: Features | None, seed: int
    ) -> None:
        self.method, self._features, self._base = inductive(method), features, base
        way = len(features.classes)
        if way < 2:
            raise ValueError(
                f"The support has only one class, {features.class_name(0)}. Add rows of another."
            )
        checks.whole_number("The number of classes", way, 2, MOST_CLASSES)
        _check_base(base, features.width)
        self.state = self.method.prepare(base)
        bank = transformed(self.method, self.state, features.x)
        everything = torch.arange(len(bank))[None]
        seed = checks.seed_number(seed)
        self.support = Support(bank, everything, features.codes.long(), way, seed)

    def model(self, progress: Progress) -> Model:
        method, features = self.method, self._features
        head = fit_heads(method, self.state, self.support)
        found = self._temperature(progress)
        if found is None:
            scores = checked_scores(method, head.scores(self.support.bank[None])[0])
            found = guess_temperature(scores), GUESS
        weight, bias = (part[0].numpy().copy() for part in head)
        state = method.transform_state(self.state)
        return Model(method, state, features.classes, features.width, weight, bias, *found)

    def _temperature(self, progress: Progress) -> tuple[float, str] | None:
        sizes, base = self._features.sizes, self._base
        can_leave_out = len(self._features) > len(sizes)
        if base is not None:
            like = likeness(base, sizes)
            possible = len(like) > 1 and like[0] > 0
            if possible and not (can_leave_out and self._is_better_witness(like)):
                return self._base_temperature(base, like, progress), BASE_EPISODES
        if not can_leave_out:
            return None
        # A row left out singly puts its class at a disadvantage that no new row meets.
        held = leave_out(self.method, self.state, self.support, progress, singly=False)
        found = fit_temperature(held.scores, held.truth)
        return found * with_all_rows(self.method, sizes.numpy(), held.fits), LEAVE_ONE_OUT

    def _is_better_witness(self, like: Tensor) -> bool:
        """Whether the support tells more than base episodes of the class sizes `like` would."""
        sizes = self._features.sizes
        return (
            int(sizes[sizes > 1].sum()) >= _ENOUGH_ROWS
            or int(like.sum()) < _LEAST_LIKENESS * len(self._features)  # scores scale with rows
            or isinstance(self.method, DC)  # it would borrow a base class's own statistics
        )

    def _base_temperature(self, base: Features, sizes: Tensor, progress: Progress) -> float:
        def compute() -> float:
            held = base_episodes(self.method, self.state, base, sizes, self.support.seed, progress)
            return NEW_CLASSES * fit_temperature(held.scores, held.truth)

        name = f"temperature of {self.method!r} at {sizes.tolist()}"
        return base.cached(name, (self.method, self.support.seed), compute)


def check_width(rows: Tensor, width: int) -> None:
    if rows.shape[1] != width:
        raise ValueError(
            f"The rows to label have width {rows.shape[1]}, but the support has width {width}. "
            "Extract both with one backbone."
        )


def _check_base(base: Any, width: int) -> None:
    if base is None:
        return
    if not isinstance(base, Features):
        fix = "Pass its .base" if isinstance(base, Dataset) else "Wrap it as Features(x, y)"
        raise ValueError(f"base must be Features or None, not {type(base).__name__}. {fix}.")
    if base.width != width:
        raise ValueError(
            f"base has width {base.width}, but the support has width {width}. Give base the same "
            "backbone, and the same steps of any Pipeline, as the support."
        )
