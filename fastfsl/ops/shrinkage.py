"""Shrinkage LDA: the precision gain · (ZᵀZ + ridge · I)⁻¹, for support rows Z less their class
means, and the classifier that it gives."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from fastfsl.ops import checks, native
from fastfsl.ops.cholesky import sure_cholesky
from fastfsl.ops.readout import Outputs, Rows, gather
from fastfsl.ops.runtime import batches, in_batches, plain_torch, repeatable_map

DEFAULT_FLOOR = 0.4
_LEAST_RIDGE = 1e-4  # that float32 tells from none, beside rows of unit length


def shrinkage(rows: int, classes: int, width: int, floor: float) -> tuple[float, float]:
    """FSLDA's ridge and gain."""
    freedom = rows - classes
    ridge = max(width - freedom, floor * width)
    return ridge, freedom + ridge


@plain_torch()
def shrinkage_precision(
    support: Tensor, *, floor: float = DEFAULT_FLOOR, backend: str = "auto"
) -> Tensor:
    """FSLDA's precision Λ [E, d, d] of `support` [E, way, shot, d].

    Λ = (ν + λ)(ZᵀZ + λI)⁻¹, with ν = way · (shot - 1) and λ = max(d - ν, floor · d).
    """
    support = checks.floats("support", support, "E, way, shot, d")
    episodes, way, shot, width = support.shape
    advice = "Pass fewer episodes, or use the method fslda, which builds none."
    checks.check_squares(f"the precisions of E = {episodes:,}", episodes, support, advice)
    ridge, gain = shrinkage(way * shot, way, width, checks.real_number("floor", floor, 0))
    index = torch.arange(episodes * way * shot, device=support.device).view(episodes, way * shot)
    labels = torch.arange(way, device=support.device).repeat_interleave(shot)
    problem = _Problem.of(Rows(support.view(-1, width), index), labels, ridge, gain)
    precision = support.new_empty(episodes, width, width)
    if target := native.choose(backend, support.device, support.dtype):
        target.launch("precision", problem, precision)
    else:
        identity = torch.eye(width, dtype=support.dtype, device=support.device)
        for part in batches(episodes, 4 * width * width, support.device, 1 << 23):
            _, centred = problem.centre(part)
            precision[part] = problem.solve(part, centred, identity.expand(len(centred), -1, -1))
    problem.check_regular()
    return precision


def lda(
    support: Rows, labels: Tensor, ridge: float, gain: float, outputs: Outputs, backend: str
) -> None:
    """Fits the scores μᵀΛx - ½ μᵀΛμ, with x and the class means μ taken from the mean of those
    means. `labels` [n] is shared by the episodes. An infinite ridge stands for Λ = gain · I."""
    problem = _Problem.of(support, labels, ridge, gain)
    bank = support.bank
    if target := native.choose(backend, bank.device, bank.dtype):
        target.launch("lda", problem, outputs)
    else:

        def fit(part: slice) -> None:
            means, centred = problem.centre(part)
            origin = means.mean(1, keepdim=True)
            means -= origin
            weight = problem.solve(part, centred, means)
            outputs.write(part, weight, -0.5 * (weight * means).sum(2, keepdim=True), origin)

        # A batch a thread, since torch factors a batch's matrices one after another.
        bytes_each = 4 * bank.shape[1] * (len(labels) + outputs.query.shape[1])
        cache = min(max(2 << 20, 12 * bytes_each), 16 << 20)
        parts = batches(len(support.index), bytes_each, bank.device, cache)
        list(repeatable_map(fit, parts, bank.device))
    problem.check_regular()


def held_out_distance(support: Rows, labels: Tensor, ridge: float) -> Tensor:
    """About how far a new row lies from its class's true mean, squared, in the metric of
    (ZᵀZ + `ridge` · I)⁻¹: [E]. It is h / (1 - h), for the mean leverage h of the rows of Z."""
    problem = _Problem.of(support, labels, max(ridge, _LEAST_RIDGE), 1.0)
    (classes, rows), bank = problem.members.shape, support.bank
    distances = bank.new_empty(len(support.index))

    def measure(part: slice) -> None:
        z = problem.centre(part)[1]
        factor = problem.factor(part, z @ z.mT if rows < z.shape[2] else z.mT @ z)
        identity = torch.eye(factor.shape[1], dtype=z.dtype, device=z.device)
        inverse = torch.linalg.solve_triangular(factor, identity, upper=False)
        leverage = (len(identity) - problem.ridge * inverse.square().sum((1, 2))) / (rows - classes)
        distances[part] = leverage.clamp_(min=0) / (1 - leverage).clamp_(min=_LEAST_RIDGE)

    in_batches(measure, len(distances), 4 * rows * bank.shape[1], bank.device, 4 << 20)
    return distances


@dataclass(frozen=True)
class _Problem:
    bank: Tensor
    support: Tensor  # [E, n] rows of the bank, sorted by class
    starts: Tensor  # [classes + 1] where each class begins among them
    ridge: float
    gain: float
    least_pivot: Tensor  # [E] the factor's least pivot, as a share of its diagonal entry
    members: Tensor  # [classes, n] one where a row is of a class

    @classmethod
    def of(cls, support: Rows, labels: Tensor, ridge: float, gain: float) -> "_Problem":
        labels, order = labels.sort(stable=True)
        _check_memory(support, labels, ridge)
        members = torch.nn.functional.one_hot(labels).T.to(support.bank.dtype).contiguous()
        starts = torch.nn.functional.pad(labels.bincount().cumsum(0), (1, 0)).int()
        index = support.index.index_select(1, order)
        return cls(support.bank, index, starts, ridge, gain, members.new_ones(len(index)), members)

    def centre(self, part: slice) -> tuple[Tensor, Tensor]:
        """The class means [E, classes, d], and Z [E, n, d], which is left empty if unused."""
        rows = gather(self.bank, self.support[part])
        classes, count = self.members.shape
        if count == classes:
            return rows, rows[:, :0]
        members = self.members.expand(len(rows), -1, -1)
        means = (members @ rows).div_(self.members.sum(1, keepdim=True))
        if math.isinf(self.ridge):
            return means, rows[:, :0]
        return means, rows.baddbmm_(members.mT, means, alpha=-1)

    def solve(self, part: slice, z: Tensor, vectors: Tensor) -> Tensor:
        """`vectors` [E, m, d] times Λ, through the smaller of ZZᵀ and ZᵀZ."""
        if math.isinf(self.ridge):
            return vectors * self.gain
        if z.shape[1] == 0:
            return vectors * (self.gain / self.ridge)
        if z.shape[1] - len(self.members) >= z.shape[2]:
            return self.gain * torch.cholesky_solve(vectors.mT, self.factor(part, z.mT @ z)).mT
        solved = torch.cholesky_solve(z @ vectors.mT, self.factor(part, z @ z.mT))
        scale = self.gain / self.ridge
        return torch.baddbmm(vectors, solved.mT, z, beta=scale, alpha=-scale)

    def factor(self, part: slice, gram: Tensor) -> Tensor:
        diagonal = gram.diagonal(dim1=1, dim2=2).add_(self.ridge)
        if self.ridge > 0:
            return sure_cholesky(gram)
        factor, failed = torch.linalg.cholesky_ex(gram)
        pivots = factor.diagonal(dim1=1, dim2=2).square() / diagonal
        self.least_pivot[part] = torch.where(failed > 0, 0, pivots.amin(1))
        result: Tensor = factor
        return result

    def check_regular(self) -> None:
        rounding = 100 * torch.finfo(self.least_pivot.dtype).eps
        if self.ridge == 0 and not (self.least_pivot > rounding).all():
            raise ValueError(
                "With floor=0 the support's covariance is used unshrunk, and here it is singular "
                "(a constant or dependent column, or repeated rows). Use floor > 0."
            )


def _check_memory(support: Rows, labels: Tensor, ridge: float) -> None:
    """Of `members` while it is made, and of the matrix that each thread factors."""
    if support.bank.is_cpu:
        (episodes, rows), way = support.index.shape, int(labels.max()) + 1
        side = 0 if rows == way or math.isinf(ridge) else min(rows, support.bank.shape[1])
        size = 12 * way * rows + 8 * side**2 * min(episodes, torch.get_num_threads())
        checks.check_memory(f"{rows:,} support rows of {way:,} classes", size, "Lower way or shot.")
