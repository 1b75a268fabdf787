"""The torch twin of csrc/kernels/logistic_solver.h: preconditioned conjugate gradients, with a
line search on stored logits. Here no row sits out a step."""

import torch
from torch import Tensor

_COLUMN_SHARE, _MEAN_SHARE, _LEAST_SHARE, _REACH_DECAY = 0.3, 0.1, 0.01, 0.98


def minimise(
    x: Tensor, y: Tensor, classes: int, C: float, tolerance: float, max_steps: int
) -> tuple[Tensor, Tensor]:
    """Minimises Σ cross-entropy + ‖W‖² / 2C for centred `x` [E, n, d], which it overwrites, and
    `y` [E, n]. Returns the weights [E, classes, d + 1], bias last, and the steps taken [E]."""
    truth = torch.nn.functional.one_hot(y.long(), classes).mT.to(x.dtype).contiguous()
    penalty = _with_bias(x.new_full((1, 1, x.shape[2]), 1 / C), 0)
    squares = [slab.square().sum(1, keepdim=True) for slab in x.split(256, 1)]  # in cache
    variance = torch.stack(squares).sum(0) / x.shape[1]

    sizes = truth.sum(2, keepdim=True)
    means = truth @ x / sizes
    start = means / (variance + variance.mean(2, keepdim=True) + 1e-30)
    direction = torch.cat([start, -0.5 * (start * means).sum(2, keepdim=True)], 2)
    direction -= direction.mean(1, keepdim=True)
    variance, spread = _with_bias(variance, 1), _with_bias(means * (sizes / x.shape[1]).sqrt(), 0)

    weight, logits = torch.zeros_like(direction), torch.zeros_like(truth)
    probability = torch.full_like(truth, 1 / classes)
    moving, gradient = torch.ones_like(weight[:, :1, :1], dtype=torch.bool), None
    steps = torch.zeros_like(moving, dtype=torch.int32)
    held = torch.arange(len(x), device=x.device)  # the episodes whose rows are in x
    # `reach` is the most by which P lately overrated the curvature, and so underrates the error.
    reach = carried = torch.ones_like(weight[:, :1, :1])
    resolution = 70 * torch.finfo(x.dtype).eps ** 2
    for step in range(max_steps):
        # A softmax ignores a common shift, so the first class needs no product with the rows.
        relative = direction[:, 1:] - direction[:, :1]
        rates = torch.zeros_like(logits)
        rates[held, 1:] = (x @ relative[held, :, :-1].mT).mT + relative[held, :, -1:]
        rates -= (rates * truth).sum(1, keepdim=True)
        pull = penalty * direction
        length = _search(logits, probability, rates, _dot(pull, weight), _dot(pull, direction))
        length *= moving
        if step:
            reach = (_REACH_DECAY * reach).maximum(length * carried).clamp_(min=1)
        weight.addcmul_(length, direction)
        probability = _softmax(logits.addcmul_(length, rates))
        wrong = probability - probability * truth
        residual = wrong.addcmul_(truth, wrong.sum(1, keepdim=True), value=-1)  # p - 1 would cancel

        previous, penalised = gradient, penalty * weight
        gradient = torch.zeros_like(weight)
        gradient[held, 1:, :-1] = residual[held, 1:] @ x
        gradient[:, :1] -= gradient.sum(1, keepdim=True)
        gradient[..., -1] = residual.sum(2)
        gradient += penalised
        if step < 3 or step % 4 == 0:
            size = residual.abs_()
            curvature = (size * (1 - size).clamp_(min=0.05)).sum(2, keepdim=True) + 1e-25
            scaling, q = _preconditioner(curvature, penalty, variance, spread)
        scaled = scaling * gradient
        descent = torch.baddbmm(scaled, scaled @ q.mT, q, beta=-1).mul_(scaling)
        error = -_dot(gradient, descent)
        goal = tolerance**2 * _dot(penalised, weight) / reach + resolution * curvature.sum(
            1, keepdim=True
        )
        moving &= error > goal
        if not moving.any():
            break
        x, held = _keep_moving(x, held, moving.flatten())
        steps += moving
        descent -= descent.mean(1, keepdim=True)
        if previous is not None:
            change = gradient - previous
            momentum = -_dot(descent, change) / _dot(direction, change)
            useful = (momentum > 0) & (momentum * _dot(direction, gradient) < 0.9 * error)
            momentum = torch.where(useful & momentum.isfinite(), momentum, 0)
            descent += momentum * direction
            carried = 1 + momentum * carried
        direction = descent
    return weight, steps.flatten()


def _keep_moving(x: Tensor, held: Tensor, moving: Tensor) -> tuple[Tensor, Tensor]:
    """Stops reading finished episodes' rows, by moving the last episodes into their places."""
    moving = moving[held]
    left = int(moving.sum())
    if left < len(held):
        gaps, last = (~moving[:left]).nonzero().flatten(), left + moving[left:].nonzero().flatten()
        x[gaps], held[gaps] = x.index_select(0, last), held[last]
    return x[:left], held[:left]


def _preconditioner(
    curvature: Tensor, penalty: Tensor, variance: Tensor, spread: Tensor
) -> tuple[Tensor, Tensor]:
    """S and Q of P = S(I - QᵀQ)S, which is diagonal but for the span of the class means."""
    mean = curvature.mean(1, keepdim=True)
    curvature = curvature.maximum(_LEAST_SHARE * mean)
    b = spread * (_MEAN_SHARE * mean / (penalty + _COLUMN_SHARE * mean * variance)).sqrt()
    gram = b @ b.mT
    gram.diagonal(dim1=1, dim2=2).add_(1)
    q = torch.linalg.solve_triangular(torch.linalg.cholesky_ex(gram).L, b, upper=False)
    return (penalty + _COLUMN_SHARE * curvature * variance).rsqrt(), q


def _search(
    logits: Tensor, probability: Tensor, rates: Tensor, other_slope: Tensor, stiffness: Tensor
) -> Tensor:
    """Newton's method for each episode's step length, falling back on bisection."""
    length, low = torch.zeros_like(stiffness), torch.zeros_like(stiffness)
    high, first_slope = torch.full_like(stiffness, torch.inf), None
    for _ in range(60):
        weighted = probability * rates
        row_slopes = weighted.sum(1, keepdim=True)
        slope = other_slope + length * stiffness + row_slopes.sum(2, keepdim=True)
        bend = (_dot(weighted, rates) - _dot(row_slopes, row_slopes)).clamp_(min=1e-30) + stiffness
        first_slope = slope if first_slope is None else first_slope
        low, high = torch.where(slope <= 0, length, low), torch.where(slope <= 0, high, length)
        newton = length - slope / bend
        inside = (newton >= low) & (newton <= high) & newton.isfinite()
        found = inside & ((newton - length).abs() <= 0.1 * length)
        found &= slope.abs() <= -0.3 * first_slope
        settled = found | (first_slope >= 0) | (low >= 0.99 * high) | (~inside & high.isinf())
        if settled.all():
            break
        length = torch.where(settled, length, torch.where(inside, newton, (low + high) / 2))
        probability = _softmax(torch.addcmul(logits, length, rates))
    return torch.where(found, newton, low)


def _softmax(logits: Tensor) -> Tensor:
    # The floor keeps slow denormal numbers out of the products.
    odds = (logits - logits.amax(1, keepdim=True)).clamp_(min=-60).exp_()
    return odds.div_(odds.sum(1, keepdim=True))


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum((1, 2), keepdim=True)


def _with_bias(columns: Tensor, value: float) -> Tensor:
    return torch.nn.functional.pad(columns, (0, 1), value=value)
