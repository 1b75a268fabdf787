"""Row-by-row transforms that several methods share."""

import torch
from torch import Tensor

from fastfsl.ops import checks

LARGEST_BETA = 10


def signed_power(x: Tensor, beta: float) -> Tensor:
    """sign(x) · |x|^β, or the logarithm for β = 0."""
    if beta == 1:
        return x
    if beta > 0:
        magnitude = (
            x.abs().sqrt_() if beta == 0.5 else x.abs().clamp_(min=1e-37).log_().mul_(beta).exp_()
        )
        return magnitude.mul_(x.sign())
    if (least := checks.extremes(x)[0]) <= 0:
        raise ValueError(
            f"beta=0 takes logarithms and needs positive features, but there is a {least:g}. "
            "Use beta > 0."
        )
    return x.log()


def unit_length(x: Tensor) -> Tensor:
    """A zero row stays zero."""
    lengths = torch.linalg.vector_norm(x, dim=1, keepdim=True)
    if (extreme := ((lengths < 1e-15) | (lengths > 1e18)).flatten()).any():
        # Their squares vanished or overflowed.
        x, wide = x.clone(), x[extreme].double()
        x[extreme] = torch.nn.functional.normalize(wide, dim=1, eps=1e-300).to(x)
        lengths[extreme] = 1
    unit: Tensor = x / lengths
    return unit
