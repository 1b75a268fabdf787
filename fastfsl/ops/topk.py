"""The nearest centres of each point."""

import torch
from torch import Tensor

from fastfsl.ops import checks, native
from fastfsl.ops.runtime import batches, plain_torch


@plain_torch()
def topk_nearest(
    points: Tensor, centres: Tensor, k: int, *, backend: str = "auto"
) -> tuple[Tensor, Tensor]:
    """Euclidean distances [n, k] and indices [n, k] of the `k` of `centres` [m, d] nearest to each
    of `points` [n, d]: nearest first, ties to the lower index."""
    points, centres = checks.alike(
        points=checks.floats("points", points, "n, d"),
        centres=checks.floats("centres", centres, "m, d"),
    )
    if points.shape[1] != centres.shape[1]:
        raise ValueError(
            f"points have width {points.shape[1]}, but centres have width {centres.shape[1]}."
        )
    k = checks.whole_number("k", k, 1)
    if k > len(centres):
        raise ValueError(f"k={k} is more than the {len(centres)} centres. Lower k.")
    return nearest(points, centres, k, native.choose(backend, points.device, points.dtype))


def nearest(
    points: Tensor, centres: Tensor, k: int, target: native.Target | None
) -> tuple[Tensor, Tensor]:
    distances = points.new_empty(len(points), k)
    indices = torch.empty_like(distances, dtype=torch.int64)
    if target:
        target.launch("topk", points, centres, distances, indices)
        return distances, indices
    for part in batches(len(points), 16 * len(centres), points.device, 1 << 24):
        every = torch.cdist(points[part], centres, compute_mode="donot_use_mm_for_euclid_dist")
        ordered, order = every.sort(dim=1, stable=True)
        distances[part], indices[part] = ordered[:, :k], order[:, :k]
    return distances, indices
