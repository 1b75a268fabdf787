"""Tukey's ladder of powers, which makes skewed features more Gaussian."""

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
