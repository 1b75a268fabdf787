"""CalibratedLDA: base statistics as in PSDC, shrinkage LDA as in HFT, in closed form."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from fastfsl.data import Features
from fastfsl.methods.protocol import FusedMethod, Ranges, Support
from fastfsl.methods.ranges import Range
from fastfsl.methods.rows import LARGEST_BETA, signed_power, unit_length
from fastfsl.ops import checks
from fastfsl.ops.readout import Outputs
from fastfsl.ops.runtime import repeatable_map, repeatably
from fastfsl.ops.shrinkage import held_out_distance, lda

_TASK_ROWS = 1024
_SQUARES = 10  # the float32 matrices [d, d] that whitening holds at once; a float64 one is two
_EXCESS_SHARE = 0.75  # the best on val classes of unequal size
_FEW_CLASSES = 16  # so many base classes pull half as hard as a great many


class Calibration(NamedTuple):
    mean: Tensor  # [d]
    whitener: Tensor | None  # [d, d], unless whitening is 0
    directions: Tensor  # [base classes, d] of their whitened means


class _Moments(NamedTuple):
    mean: Tensor  # [d]
    means: Tensor  # [base classes, d]
    scatter: Tensor | None  # [d, d] of the rows about their class's mean, unless whitening is 0


@dataclass(frozen=True)
class CalibratedLDA(FusedMethod):
    """Takes the signed power `beta`, centres on the base mean, and whitens by the share `whitening`
    of the base classes' pooled covariance. Each row is then drawn, by `pull`, toward the base
    classes that it resembles, by softmax(`temperature` · cosine). LDA with `ridge` follows.

    Rows have unit length between the steps, so no setting depends on the features' scale.
    """

    name = "clda"
    ranges: ClassVar[Ranges] = {
        "beta": Range(0.1, 1.5),
        "whitening": Range(0, 0.95),
        "pull": Range(0, 1.5),
        "temperature": Range(3, 30, log=True),
        "ridge": Range(0.02, 50, log=True),
    }

    beta: float = 0.8
    whitening: float = 0.4
    pull: float = 0.5
    temperature: float = 12.0
    ridge: float = 2.0

    def __post_init__(self) -> None:
        self._check("beta", 0, LARGEST_BETA)
        self._check("whitening", 0, 1)
        self._check("pull", 0, 1e4)
        self._check("temperature", 0, 1e4)
        self._check("ridge", 1e-12)

    def prepare(self, base: Features | None) -> Calibration | None:
        if base is None:
            return None
        kept = "moments" if self.whitening else "means"
        moments = base.cached(kept, self.beta, lambda: self._moments(base))
        return base.cached(
            "calibration",
            (self.beta, self.whitening),
            lambda: repeatably(lambda: self._calibration(moments), base.x.device),
        )

    def transform(self, state: Calibration | None, x: Tensor) -> Tensor:
        x = unit_length(signed_power(x, self.beta))
        if state is None:
            return x
        x, directions = _whitened(x.sub_(state.mean), state.whitener), state.directions
        likeness = (x @ directions.T).mul_(self.temperature).softmax(1)
        pull = self.pull * len(directions) / (len(directions) + _FEW_CLASSES)
        return unit_length(x.addmm_(likeness, directions, alpha=pull))

    def solve(self, state: Calibration | None, support: Support, outputs: Outputs) -> None:
        lda(support, support.y, self.ridge, 1.0, outputs, support.backend)
        if outputs.bias is not None and (sizes := support.y.bincount()).unique().numel() > 1:
            # A mean of n rows lies further from every new row, by 1 / n of their own scatter.
            excess = held_out_distance(support, support.y, self.ridge)[:, None] / sizes
            outputs.bias.add_(excess, alpha=_EXCESS_SHARE / 2)

    def notes(self, state: Calibration | None) -> list[str]:
        return ["no base split, so not calibrated"] if state is None else []

    def _calibration(self, moments: _Moments) -> Calibration:
        if not moments.mean.isfinite().all():
            raise ValueError(f"beta={self.beta:g} overflows on the base features. Lower beta.")
        whitener = None if moments.scatter is None else self._whitener(moments.scatter)
        directions = _whitened(moments.means - moments.mean, whitener)
        return Calibration(moments.mean, whitener, directions)

    def _whitener(self, scatter: Tensor) -> Tensor:
        """The inverse Cholesky factor: a rotation of the inverse square root, which nothing after
        it can tell apart, at a tenth of the cost."""
        covariance = scatter.double()
        identity = torch.eye(len(covariance), dtype=torch.float64, device=covariance.device)
        trace = float(covariance.trace())
        # Its unit is the mean of its eigenvalues, each weighted by itself: idle columns count nil.
        covariance = covariance * (trace / covariance.square().sum()) if trace > 0 else identity
        lower, failed = torch.linalg.cholesky_ex(identity.lerp(covariance, self.whitening))
        if failed:
            raise ValueError(
                f"whitening={self.whitening:g} inverts the base covariance, which is singular. "
                "Lower whitening."
            )
        inverse: Tensor = torch.linalg.solve_triangular(lower, identity, upper=False)
        return inverse.T.contiguous().to(scatter)

    def _moments(self, base: Features) -> _Moments:
        x, most_rows = base.x, _TASK_ROWS if base.x.is_cpu else 1 << 16
        scatter = None
        if self.whitening:
            advice = "Use whitening=0, which builds none."
            busy = min(torch.get_num_threads(), len(x) // most_rows)  # each with a scatter
            checks.check_squares("clda's base statistics", max(_SQUARES, busy + 2), x, advice)
            scatter = x.new_zeros(base.width, base.width)
        tasks: dict[int, list[Tensor]] = {}
        for rows, end in zip(base.groups(), base.sizes.cumsum(0).tolist(), strict=True):
            tasks.setdefault(end // most_rows, []).append(rows)

        def sums(groups: list[Tensor]) -> tuple[Tensor, Tensor | None]:
            z = self.transform(None, x.index_select(0, torch.cat(groups)))
            classes = z.split([len(group) for group in groups])
            means = torch.stack([rows.mean(0) for rows in classes])
            for rows, mean in zip(classes, means, strict=True):
                rows.sub_(mean)
            return means, z.T @ z if self.whitening else None

        parts = []
        for more_means, more_scatter in repeatable_map(sums, tasks.values(), x.device):
            parts.append(more_means)
            if scatter is not None and more_scatter is not None:
                scatter += more_scatter
        means, shares = torch.cat(parts), (base.sizes / len(x)).to(x)
        return _Moments(repeatably(lambda: shares @ means, x.device), means, scatter)


def _whitened(x: Tensor, whitener: Tensor | None) -> Tensor:
    return unit_length(x if whitener is None else x @ whitener)
