"""The dot products of each episode's rows, and classifiers that are sums of those rows."""

import torch
from torch import Tensor

from fastfsl.ops import checks, native
from fastfsl.ops.readout import Outputs, gather
from fastfsl.ops.runtime import batches, plain_torch


@plain_torch()
def gram_matrix(x: Tensor, *, centred: bool = False, backend: str = "auto") -> Tensor:
    """XXᵀ [E, rows, rows] of `x` [E, rows, d]; if `centred`, of each episode's rows less their
    mean."""
    x = checks.floats("x", x, "E, rows, d")
    episodes, rows, width = x.shape
    index = torch.arange(episodes * rows, device=x.device, dtype=torch.int32).view(episodes, rows)
    return gram(x.view(-1, width), index, centred, backend)


def gram(bank: Tensor, index: Tensor, centred: bool, backend: str) -> Tensor:
    """The same of the rows of `bank` with the checked numbers `index`, int32 [E, rows]."""
    episodes, rows = index.shape
    if bank.is_cpu:
        size = bank.element_size() * episodes * rows * rows
        checks.check_memory(f"The products of {rows:,} rows", size, "Use fewer rows.")
    products = bank.new_empty(episodes, rows, rows)
    if target := native.choose(backend, bank.device, bank.dtype):
        target.launch("gram", bank, index, centred, products)
        return products
    for part in batches(episodes, 4 * rows * bank.shape[1], bank.device, 1 << 21):
        x = gather(bank, index[part])
        x = centre_(x) if centred else x
        torch.bmm(x, x.mT, out=products[part])
    return products


def write_dual(
    bank: Tensor,
    index: Tensor,
    centred: bool,
    shares: Tensor,
    bias: Tensor,
    outputs: Outputs,
    backend: str,
) -> None:
    """Writes the classifier whose weights are `shares` [E, classes, rows] of the rows that `gram`
    multiplied. If `centred`, `bias` [E, classes, 1] is the score of the rows' mean."""
    if target := native.choose(backend, bank.device, bank.dtype):
        target.launch("dual", bank, index, centred, shares.contiguous(), bias.contiguous(), outputs)
        return
    bytes_each = 4 * bank.shape[1] * (index.shape[1] + outputs.query.shape[1])
    for part in batches(len(index), bytes_each, bank.device, 1 << 22):
        x = gather(bank, index[part])
        origin = x.mean(1, keepdim=True) if centred else None
        outputs.write(part, shares[part] @ (centre_(x) if centred else x), bias[part], origin)


def centre_(x: Tensor) -> Tensor:
    """Takes each episode's mean from its rows [E, rows, d], in place."""
    x -= x[:, :1].clone()  # first, as the mean of a large offset would lose digits
    return x.sub_(x.mean(1, keepdim=True))


def repays(rows: int, width: int, backend: str) -> bool:
    """Whether to work on the rows' products, and not on the rows. "native" asks for the kernel."""
    return rows < width or backend == "native"
