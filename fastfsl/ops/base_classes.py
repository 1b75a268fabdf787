"""The base classes as Gaussians, in a basis that makes the logistic fit easy."""

import threading
from collections.abc import Sequence

import torch
from torch import Tensor

from fastfsl.ops import checks
from fastfsl.ops.gaussian import padded_width
from fastfsl.ops.runtime import repeatable_map, repeatably, settle

_BASIS_SQUARES = 4  # a covariance, its eigenvectors, and two of workspace


class BaseClasses:
    """Each base class's mean, and a factor of its covariance, both times `basis` [d, d].

    The basis is orthonormal, so it changes no distance and no regularised fit. Its first vector
    lies along the ones, so α · 11ᵀ is a variance of column 0 alone; the rest diagonalise the
    pooled covariance, so a diagonal preconditioner does the work of a full one.
    """

    def __init__(self, x: Tensor, groups: Sequence[Tensor]) -> None:
        """`groups` holds each class's row numbers in `x` [n, d]."""
        self._x, self._groups = x, groups
        width = x.shape[1]
        # Past this size, a square factor repays its decomposition.
        self._ranks = [len(rows) if len(rows) <= 1.5 * width else width for rows in groups]
        squares = _BASIS_SQUARES + sum(self._ranks) // width
        advice = "Use clda with whitening=0, or fslda, which build none."
        checks.check_squares("the base classes' covariances", squares, x, advice)
        means = repeatable_map(lambda rows: x.index_select(0, rows).mean(0), groups, x.device)
        self._raw_means = torch.stack(list(means))
        self.basis = repeatably(self._find_basis, x.device)
        self.means = repeatably(lambda: self._raw_means @ self.basis, x.device)
        self.ranks = torch.tensor(self._ranks, device=x.device)
        self.first_rows = self.ranks.cumsum(0) - self.ranks
        self._factors = x.new_empty(sum(self._ranks), padded_width(width))
        self._factored: set[int] = set()
        self._lock = threading.Lock()

    def factors(self, classes: Sequence[int]) -> Tensor:
        """All the factors, stacked; only those of `classes` are sure to have been computed."""
        with self._lock:
            missing = sorted(set(classes) - self._factored)
            places = self._factors.split(self._ranks) if missing else ()
            made = repeatable_map(self._factor, missing, self._x.device)
            for number, factor in zip(missing, made, strict=True):
                places[number].copy_(factor)
                self._factored.add(number)
            settle(self._x.device)
        return self._factors

    def _factor(self, number: int) -> Tensor:
        rows = self._x.index_select(0, self._groups[number])
        factor = (rows - self._raw_means[number]) / max(len(rows) - 1, 1) ** 0.5
        if self._ranks[number] < len(rows):
            factor = torch.linalg.qr(factor, mode="r").R
            factor = torch.where(factor.diagonal()[:, None] < 0, -factor, factor)
        spare = self._factors.shape[1] - len(self.basis)
        return torch.nn.functional.pad(factor @ self.basis, (0, spare))

    def _find_basis(self) -> Tensor:
        x, width = self._x, self._x.shape[1]
        # The basis only speeds up the fit, so a sample of the rows will do.
        step = -(-len(x) // max(8192, 4 * width))
        sample = torch.cat(
            [
                x[rows[::step]] - mean
                for rows, mean in zip(self._groups, self._raw_means, strict=True)
            ]
        )
        mirror = x.new_full((width,), width**-0.5)
        mirror[0] += 1  # reflecting in this swaps the first axis with the ones
        mirror *= (2 / mirror.square().sum()).sqrt()
        sample = sample.addr_(sample @ mirror, mirror, alpha=-1)[:, 1:]
        # On the CPU, since cuSOLVER can fail on a singular matrix.
        vectors = torch.linalg.eigh((sample.T @ sample).cpu())[1].to(x)
        basis: Tensor = torch.block_diag(x.new_ones(1, 1), vectors)
        return basis.addr_(mirror, mirror @ basis, alpha=-1)
