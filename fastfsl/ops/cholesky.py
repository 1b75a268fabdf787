"""The factor of a Gram matrix whose ridge may be too small to count in float32."""

import torch
from torch import Tensor


def sure_cholesky(system: Tensor) -> Tensor:
    """The lower factors of `system` [E, n, n], which is positive definite but for rounding. Where
    that makes one fail, its diagonal is raised, in place, by as little as will do."""
    diagonal, limits = system.diagonal(dim1=1, dim2=2), torch.finfo(system.dtype)
    jitter = limits.eps
    while (attempt := torch.linalg.cholesky_ex(system)).info.any():
        if (jitter := 4 * jitter) > system.shape[1]:  # enough for any finite Gram matrix
            raise ValueError("The rows' products overflow. Rescale the features.")
        diagonal += (jitter * diagonal + limits.tiny) * (attempt.info > 0)[:, None]
    factor: Tensor = attempt.L
    return factor
