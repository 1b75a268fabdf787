"""Distribution Calibration (Yang, Liu and Xu, 2021)."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from fastfsl.data import Features
from fastfsl.methods.protocol import FusedMethod, Ranges, Support
from fastfsl.methods.ranges import Range
from fastfsl.methods.rows import LARGEST_BETA, signed_power
from fastfsl.ops import calibration, checks, logistic, native
from fastfsl.ops.base_classes import BaseClasses
from fastfsl.ops.pool import Pool
from fastfsl.ops.readout import Outputs


class Base(NamedTuple):
    features: Features
    classes: BaseClasses

    @property
    def basis(self) -> Tensor:
        return self.classes.basis


class Axes(NamedTuple):
    basis: Tensor  # [d, d]


@dataclass(frozen=True)
class DC(FusedMethod):
    """Takes the signed power `beta`, lets each support row borrow the statistics of its `k`
    nearest base classes, with `alpha` added to every entry of the covariance, draws `samples`
    rows a class, and fits logistic regression with inverse penalty `C`."""

    ranges: ClassVar[Ranges] = {
        "beta": Range(0.1, 1.5),
        "k": Range(1, 10),
        "alpha": Range(0, 1),
        "samples": Range(6, 1500, log=True),
    }

    beta: float = 0.5
    k: int = 2
    alpha: float = 0.21
    samples: int = 750
    C: float = 1.0

    def __post_init__(self) -> None:
        self._check("beta", 0, LARGEST_BETA)
        self._check("alpha", 0)
        self._check("C", *logistic.C_RANGE)
        self._check_whole("k", 1)
        self._check_whole("samples", 0)

    @property
    def spread(self) -> float:
        """What the sum of the neighbours' covariances is multiplied by."""
        return 1 / self.k

    def anchors(self, support: Support) -> tuple[Tensor, Tensor]:
        """The rows [E, A, d] to draw around, and their labels [A]."""
        return support.x, support.y

    def prepare(self, base: Features | None) -> Base:
        if base is None:
            raise ValueError(
                f"{self.name} borrows the statistics of base classes, but the data has no base "
                "split. Add one (base.npz), or use clda or fslda."
            )
        if self.k > len(base.classes):
            raise ValueError(
                f"k={self.k} is more than the {len(base.classes)} base classes. Lower k."
            )
        return Base(
            base, base.cached("gaussians", None, lambda: BaseClasses(base.x, base.groups()))
        )

    def limits(self, base: Features | None) -> dict[str, float]:
        return {} if base is None else {"k": len(base.classes)}

    def transform(self, state: Base | Axes, x: Tensor) -> Tensor:
        return signed_power(x, self.beta) @ state.basis

    def transform_state(self, state: Base) -> Axes:
        return Axes(state.basis)

    def solve(self, state: Base, support: Support, outputs: Outputs) -> None:
        target = native.choose(support.backend, support.bank.device)
        solver = logistic.Solver(support.way, self.C)
        calibration.fit_plan(*self._plan(state, support, target), solver, outputs, target)

    def generate(self, state: Base, support: Support) -> tuple[Tensor, Tensor]:
        """The anchors and draws [E, n, d] that `fit` learns from, and their labels [E, n].
        Multiply by `state.classes.basis.T` to return to the features' own axes."""
        target = native.choose(support.backend, support.bank.device)
        return calibration.generated_rows(*self._plan(state, support, target))

    def work(self, way: int, rows: int, queries: int, width: int) -> float:
        fit = (way * self.samples + rows) * (width + 64) * (12 * way + 8 * self.k)
        # The last term stands for the memory of the plan more than for its time.
        return fit + super().work(way, rows, queries, width) + 600 * rows * (width + 16 * self.k)

    def _plan(
        self, state: Base, support: Support, target: native.Target | None
    ) -> tuple[Pool, calibration.Plan]:
        anchors, labels = self.anchors(support)
        draws = support.way * self.samples
        if draws + len(labels) > logistic.MOST_ROWS:
            raise ValueError(
                f"samples={self.samples:,} at way={support.way} makes {draws:,} rows an episode, "
                f"past the limit of {logistic.MOST_ROWS:,}. Lower samples."
            )
        # Each thread holds an episode's rows and their scores, and the pool their draws in bf16.
        episodes, _, width = anchors.shape
        each = 4 * (width + 8 * support.way) * min(episodes, torch.get_num_threads())
        size = draws * (each + 2 * self.k * width)
        what = f"samples={self.samples:,} at way={support.way}"
        checks.check_memory(what, size, "Lower samples.", anchors.device)
        # A deeper pool holds the same rows, so one that has been filled is not given up.
        seed, depths = support.seed, state.features.cached("pool depths", None, set[int])
        depths.add(calibration.pool_depth(draws))
        depth = max(depths)
        pool = state.features.cached(
            "pool", (seed, depth, target), lambda: Pool(state.classes, seed, depth, target)
        )
        plan = calibration.make_plan(
            pool,
            anchors,
            labels,
            k=self.k,
            spread=self.spread,
            alpha=self.alpha,
            samples=self.samples,
            seed=seed,
            first_episode=support.first_episode,
            target=target,
        )
        return pool, plan
