"""Sinkhorn's scaling: soft labels that give every class an equal share of the queries."""

import torch
from torch import Tensor

TOLERANCE, MOST_STEPS = 1e-6, 100


def sinkhorn(odds: Tensor, scales: Tensor) -> Tensor:
    """`odds` [E, way, q], scaled so that each query's sum to 1 and each class's to q / way.

    `scales` [E, way, 1] holds the classes' factors to start from, and receives the last ones. They
    are found by Newton's method, in a few steps where Sinkhorn's own sweeps take hundreds. Each
    episode stops by itself, when every class is within TOLERANCE of its share.
    """
    share = odds.shape[2] / odds.shape[1]
    active = torch.arange(len(odds), device=odds.device)
    own_odds, own = odds, scales
    for _ in range(MOST_STEPS):
        labels = _labels(own_odds, own)
        lack = share - labels.sum(2, keepdim=True)
        moving = (lack.abs().amax((1, 2)) >= TOLERANCE * share).nonzero().flatten()
        if len(moving) == 0:
            break
        if len(moving) < len(active):
            active, own_odds, own, labels, lack = (
                t.index_select(0, moving) for t in (active, own_odds, own, labels, lack)
            )
        own = own * _newton_step(labels, lack, share).exp_()
        scales[active] = own.div_(own.amax(1, keepdim=True))
    return _labels(odds, scales)


def _labels(odds: Tensor, scales: Tensor) -> Tensor:
    labels = odds * scales
    return labels.div_(labels.sum(1, keepdim=True))


def _newton_step(labels: Tensor, lack: Tensor, share: float) -> Tensor:
    """In the logarithms of the scales."""
    # A graph's Laplacian, whose diagonal is summed from the rest so that nothing cancels.
    hessian = torch.bmm(labels, labels.mT).double().neg_()
    diagonal = hessian.diagonal(dim1=1, dim2=2).zero_()
    diagonal.sub_(hessian.sum(2)).add_(TOLERANCE * share)
    step = torch.cholesky_solve(lack.double(), torch.linalg.cholesky_ex(hessian)[0]).to(lack)
    step -= step.amax(1, keepdim=True)
    # The curvature grows by at most e^spread along a step, so this much of it always gains.
    spread = step.amin(1, keepdim=True).neg_().clamp_(min=1e-30)
    return step.mul_(spread.log1p().div_(spread))
