"""The factor of a Gram matrix whose ridge may be too small to count in float32."""

import torch
from torch import Tensor


def sure_cholesky(system: Tensor) -> Tensor:
    """The lower factors of `system` [E, n, n], which is positive definite but for rounding. Where
    that makes one fail, its diagonal is raised, in place, by as little as will do."""
    diagonal, jitter = system.diagonal(dim1=1, dim2=2), torch.finfo(system.dtype).eps
    factor, failed = torch.linalg.cholesky_ex(system)
    while failed.any():
        jitter *= 4
        diagonal += jitter * diagonal * (failed > 0)[:, None]
        factor, failed = torch.linalg.cholesky_ex(system)
    result: Tensor = factor
    return result
