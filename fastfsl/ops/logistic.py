"""Multinomial logistic regression, one independent fit per episode."""

import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from fastfsl.ops import checks, gram, native
from fastfsl.ops.cholesky import sure_cholesky
from fastfsl.ops.logistic_twin import minimise
from fastfsl.ops.readout import MOST_CLASSES, Outputs, Rows, gather
from fastfsl.ops.runtime import batches, in_batches, plain_torch, repeatable_map

TOLERANCE = 0.01
FINE_TOLERANCE = 0.001  # for a support alone, whose fit is cheap
C_RANGE = (1e-12, 1e12)
MOST_ROWS = 2**24 - 16
_TWIN_CACHE = 26 << 20
_JITTER = 1e-5  # of the mean squared length: the products of centred rows are singular


@dataclass(frozen=True)
class Solver:
    classes: int
    C: float
    tolerance: float = TOLERANCE
    max_steps: int = 10_000

    def fit_twin(
        self,
        fill: Callable[[slice, Tensor], Tensor],
        rows: int,
        outputs: Outputs,
        steps: Tensor,
    ) -> None:
        """`fill` writes some episodes' rows into x [E, rows, d], and returns their labels."""
        width, own = outputs.bank.shape[1], threading.local()

        def fit(part: slice) -> None:
            if not hasattr(own, "x"):  # kept, as fresh pages cost as much as several steps
                own.x = outputs.bank.new_empty(part.stop - part.start, rows, width)
            x = own.x[: part.stop - part.start]
            y = fill(part, x)
            origin = x.mean(1, keepdim=True)
            head, steps[part] = minimise(
                x.sub_(origin), y, self.classes, self.C, self.tolerance, self.max_steps
            )
            outputs.write(part, head[..., :-1], head[..., -1:], origin)

        bytes_each = 4 * rows * (width + 8 * self.classes)
        parts = batches(len(steps), bytes_each, steps.device, _TWIN_CACHE)
        list(repeatable_map(fit, parts, steps.device))

    def check_converged(self, steps: Tensor) -> None:
        if stuck := int((steps >= self.max_steps).sum()):
            warnings.warn(
                f"{stuck} of {len(steps)} logistic fits did not converge in {self.max_steps:,} "
                "steps. Lower C, or rescale the features.",
                RuntimeWarning,
                stacklevel=2,
            )


@plain_torch()
def fit_logistic(
    x: Tensor, y: Tensor, C: float = 1.0, *, backend: str = "auto"
) -> tuple[Tensor, Tensor]:
    """Weight [E, classes, d] and bias [E, classes] that minimise C · Σ cross-entropy + ½‖W‖² for
    rows `x` [E, n, d] and labels `y` [E, n], which count from 0. The bias is not penalised.

    A fit stops when its estimated distance from the optimum, in the Hessian's norm, is under
    TOLERANCE · ‖W‖. DC and PSDC use the same solver and the same tolerance.
    """
    x, y = checks.floats("x", x, "E, rows, d"), checks.integers("y", y, "E, rows")
    if y.shape != x.shape[:2]:
        raise ValueError(
            f"x of shape {list(x.shape)} needs y {list(x.shape[:2])}, not {list(y.shape)}."
        )
    y = y.to(x.device)
    return _fit(x, y, Solver(_count_classes(y), checks.real_number("C", C, *C_RANGE)), backend)


def fit_rows(support: Rows, labels: Tensor, solver: Solver, outputs: Outputs, backend: str) -> None:
    """The optimum lies in the span of the rows. So where they are fewer than d, the fit is made on
    their coordinates in that span, which are the Cholesky factor of their products."""
    bank, (count, rows) = support.bank, support.index.shape
    width = bank.shape[1]

    def fit_dual(part: slice) -> None:
        index = support.index[part]
        products = gram.gram(bank, index, True, backend)
        squares = products.diagonal(dim1=1, dim2=2)
        squares += _JITTER * squares.mean(1, keepdim=True) + 1e-30
        coordinates = sure_cholesky(products).contiguous()
        weight, bias = _fit(coordinates, labels.expand(len(index), -1), solver, backend)
        shares = torch.linalg.solve_triangular(coordinates, weight, upper=False, left=False)
        gram.write_dual(bank, index, True, shares, bias[..., None], outputs[part], backend)

    def fit_primal(part: slice) -> None:
        x = gather(bank, support.index[part])
        origin = x.mean(1, keepdim=True)
        weight, bias = _fit(x.sub_(origin), labels.expand(len(x), -1), solver, backend)
        outputs.write(part, weight, bias[..., None], origin)

    if rows < width:
        in_batches(fit_dual, count, 4 * rows * (rows + solver.classes), bank.device, 2 << 20)
    else:
        bytes_each = 4 * width * (rows + outputs.query.shape[1])
        in_batches(fit_primal, count, bytes_each, bank.device, 16 << 20)


def _fit(x: Tensor, y: Tensor, solver: Solver, backend: str) -> tuple[Tensor, Tensor]:
    episodes, rows, width = x.shape
    checks.whole_number("The number of rows", rows, 1, MOST_ROWS)
    weight = x.new_empty(episodes, solver.classes, width)
    bias = x.new_empty(episodes, solver.classes)
    outputs, steps = Outputs.into_head(weight, bias), x.new_empty(episodes, dtype=torch.int32)
    if target := native.choose(backend, x.device, x.dtype):
        target.launch("logistic", x, y.int().contiguous(), solver, steps, outputs)
    else:

        def fill(part: slice, copy: Tensor) -> Tensor:
            copy.copy_(x[part])
            return y[part]

        solver.fit_twin(fill, rows, outputs, steps)
    solver.check_converged(steps)
    return weight, bias


def _count_classes(y: Tensor) -> int:
    least, most = checks.extremes(y)
    if least < 0 or most >= min(y.shape[1], MOST_CLASSES):
        raise ValueError(
            f"y holds the label {least if least < 0 else most}. Labels must be 0, 1, 2 and so on, "
            f"each with a row, and at most {MOST_CLASSES:,} of them."
        )
    classes = max(most + 1, 2)
    present = y.new_zeros(len(y), classes, dtype=torch.bool).scatter_(1, y.long(), True)
    if not present.all():
        episode, label = checks.first_position(~present)
        raise ValueError(
            f"Episode {episode} has no row of class {label}, so its fit has no optimum. "
            f"Every episode needs each of the classes 0 to {classes - 1}."
        )
    return int(classes)
