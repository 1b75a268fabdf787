"""Ridge regression from rows, with a 1 appended, to their one-hot labels."""

import torch
from torch import Tensor

from fastfsl.ops import gram
from fastfsl.ops.cholesky import sure_cholesky
from fastfsl.ops.readout import Outputs, Rows, gather
from fastfsl.ops.runtime import in_batches


def ridge(support: Rows, onehot: Tensor, penalty: float, outputs: Outputs, backend: str) -> None:
    """Minimises ‖XW − Y‖² + `penalty` · ‖W‖², for `onehot` Y [n, classes], through the smaller of
    XXᵀ and XᵀX. Beside small features the bias is large, so what all classes' scores share is left
    out, and the system is solved in float64."""
    bank, (count, rows) = support.bank, support.index.shape
    width = bank.shape[1]

    def solve(system: Tensor, sides: Tensor) -> Tensor:
        system.diagonal(dim1=1, dim2=2).add_(penalty)
        sides = sides.double()
        return torch.cholesky_solve(sides - sides.mean(2, keepdim=True), sure_cholesky(system)).mT

    def fit_dual(part: slice) -> None:
        index = support.index[part]
        products = gram.gram(bank, index, False, backend).double().add_(1)
        shares = solve(products, onehot.expand(len(index), -1, -1))
        bias = shares.sum(2, keepdim=True)
        gram.write_dual(bank, index, False, shares.to(bank), bias.to(bank), outputs[part], backend)

    def fit_primal(part: slice) -> None:
        x = torch.nn.functional.pad(gather(bank, support.index[part]), (0, 1), value=1)
        outputs.write(part, *solve((x.mT @ x).double(), x.mT @ onehot).to(x).split([width, 1], 2))

    if gram.repays(rows, width, backend):
        in_batches(fit_dual, count, 4 * rows * rows, bank.device, 2 << 20)
    else:
        in_batches(
            fit_primal, count, 4 * width * (rows + outputs.query.shape[1]), bank.device, 8 << 20
        )
