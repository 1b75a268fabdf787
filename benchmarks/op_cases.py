"""Each public op beside the call that a user would otherwise make."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from fastfsl import Dataset, Episodes, ops


class OpCase(NamedTuple):
    size: str
    op: Callable[..., Any]
    arguments: tuple[Any, ...]
    obvious_name: str
    obvious: Callable[..., Any]

    def call(self, contender: str) -> Any:
        """`contender` is a backend, or "obvious"."""
        if contender == "obvious":
            return self.obvious(*self.arguments)
        return self.op(*self.arguments, backend=contender)


def _support(data: Dataset, count: int, shot: int, device: str) -> Tensor:
    rows = Episodes.sample(data.novel, count, shot=shot, query=1).support
    return data.novel.x[rows].to(device)


def _most_shots(data: Dataset) -> int:
    return min(200, int(data.novel.sizes.min()) - 1)


def shrinkage_precision(data: Dataset, device: str) -> OpCase:
    def obvious(support: Tensor) -> Tensor:
        z = (support - support.mean(2, keepdim=True)).flatten(1, 2)
        freedom, width = z.shape[1] - support.shape[1], z.shape[2]
        alpha = freedom / max(width, freedom + 0.4 * width)
        identity = torch.eye(width, device=z.device)
        return torch.linalg.inv(alpha * z.mT @ z / freedom + (1 - alpha) * identity)

    shot = min(30, _most_shots(data))
    arguments = (_support(data, 64, shot, device),)
    return OpCase(
        f"64 of 5-way {shot}-shot", ops.shrinkage_precision, arguments, "linalg.inv", obvious
    )


def topk_nearest(data: Dataset, device: str) -> OpCase:
    def obvious(points: Tensor, centres: Tensor, k: int) -> Any:
        return torch.cdist(points, centres).topk(k, largest=False)

    points = _support(data, 10_000, 1, device).flatten(0, 2)
    arguments = points, points[:64].clone(), 2
    return OpCase("50,000 points, 64 centres", ops.topk_nearest, arguments, "cdist + topk", obvious)


def sample_gaussian(data: Dataset, device: str) -> OpCase:
    def obvious(mean: Tensor, covariance: Tensor, count: int) -> Tensor:
        return torch.distributions.MultivariateNormal(mean, covariance).sample((count,))

    rows = _support(data, 1, _most_shots(data), device).flatten(0, 1)
    covariance = torch.stack([torch.cov(some.T) for some in rows])
    # MultivariateNormal refuses a singular one.
    covariance += 0.1 * covariance.amax() * torch.eye(rows.shape[2], device=device)
    arguments = rows.mean(1), covariance, 750
    return OpCase("5 × 750 draws", ops.sample_gaussian, arguments, "MultivariateNormal", obvious)


def fit_logistic(data: Dataset, device: str) -> OpCase:
    def obvious(x: Tensor, y: Tensor) -> Any:
        pairs = zip(x.cpu().numpy(), y.cpu().numpy(), strict=True)
        return [LogisticRegression(max_iter=1000).fit(*pair) for pair in pairs]

    shot = _most_shots(data)
    labels = torch.arange(5, device=device).repeat_interleave(shot).expand(16, -1)
    arguments = _support(data, 16, shot, device).flatten(1, 2), labels
    return OpCase(f"16 of 5-way {shot}-shot", ops.fit_logistic, arguments, "scikit-learn", obvious)


OP_CASES = {
    case.__name__: case
    for case in (shrinkage_precision, topk_nearest, sample_gaussian, fit_logistic)
}
