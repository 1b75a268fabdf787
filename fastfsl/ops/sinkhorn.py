"""Sinkhorn's scaling: soft labels that give every class an equal share of the queries."""

import torch
from torch import Tensor

TOLERANCE, MOST_SWEEPS = 1e-6, 1000
_SWEEPS_A_CHECK = 4


def sinkhorn(odds: Tensor, scales: Tensor) -> Tensor:
    """`odds` [E, way, q], scaled so that each query's sum to 1 and each class's to q / way.

    `scales` [E, 1, way] holds the classes' factors to start from, and receives the last ones.
    Each episode stops by itself, when a sweep moves no query's total by TOLERANCE.
    """
    share = odds.shape[2] / odds.shape[1]
    active = torch.arange(len(odds), device=odds.device)
    own_odds, own = odds, scales
    totals = torch.bmm(own, own_odds)
    for _ in range(MOST_SWEEPS // _SWEEPS_A_CHECK):
        for _ in range(_SWEEPS_A_CHECK):
            inverse = totals.reciprocal_()
            own = share / (inverse * own_odds).sum(2)[:, None]
            totals = torch.bmm(own, own_odds)
        scales[active] = own
        moving = ((totals * inverse - 1).abs().amax((1, 2)) >= TOLERANCE).nonzero().flatten()
        if len(moving) == 0:
            break
        if len(moving) < len(active):
            active, own_odds, own, totals = (t[moving] for t in (active, own_odds, own, totals))
    scales /= scales.amax(2, keepdim=True)
    labels = odds * scales.mT
    return labels.div_(labels.sum(1, keepdim=True))
