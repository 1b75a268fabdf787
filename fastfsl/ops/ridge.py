"""Ridge regression from rows, with a 1 appended, to their one-hot labels."""

import torch
from torch import Tensor

from fastfsl.ops import gram
from fastfsl.ops.cholesky import sure_cholesky
from fastfsl.ops.readout import Outputs, Rows, gather
from fastfsl.ops.runtime import in_batches


def ridge(support: Rows, onehot: Tensor, penalty: float, outputs: Outputs, backend: str) -> None:
    """Minimises ‖XW − Y‖² + `penalty` · ‖W‖², for `onehot` Y [n, classes], through the smaller of
    XXᵀ and XᵀX."""
    bank, (count, rows) = support.bank, support.index.shape
    width = bank.shape[1]

    def solve(system: Tensor, sides: Tensor) -> Tensor:
        system.diagonal(dim1=1, dim2=2).add_(penalty)
        return torch.cholesky_solve(sides, sure_cholesky(system)).mT

    def fit(part: slice) -> None:
        x = gather(bank, support.index[part])
        if gram.repays(rows, width, backend):
            products = gram.gram(bank, support.index[part], False, backend).add_(1)
            shares = solve(products, onehot.expand(len(x), -1, -1))
            weight, bias = shares @ x, shares.sum(2, keepdim=True)
        else:
            x = torch.nn.functional.pad(x, (0, 1), value=1)
            weight, bias = solve(x.mT @ x, x.mT @ onehot).split([width, 1], 2)
        outputs.write(part, weight, bias)

    in_batches(fit, count, 4 * width * (rows + outputs.query.shape[1]), bank.device, 8 << 20)
