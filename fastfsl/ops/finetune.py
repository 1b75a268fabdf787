"""SGD on a linear head, for many episodes at once.

With a column of ones added to the rows X, every gradient is a combination of X's rows, so the
head is always s · start + A X, for a scalar s and coefficients A [way, n]. A step then needs only
the Gram matrix XXᵀ, and its cost does not depend on d. A sums to zero over the classes, and
the softmax sees only differences, so each class is trained as its difference from the last.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fastfsl.ops.philox import Purpose, Stream, philox

_LANES = 8  # rows are padded to whole vectors, which the softmax is quicker on
_FEW_CLASSES = 8
# Keeps the gradients of well separated rows from turning denormal, which some CPUs crawl on.
_TINY = 1e-20


@dataclass(frozen=True)
class SGD:
    """As torch.optim.SGD, on the mean cross-entropy. The bias decays too."""

    lr: float
    momentum: float
    weight_decay: float


def random_heads(seed: int, episodes: Tensor, way: int, width: int) -> Tensor:
    """[E, way, d + 1], uniform within ±1/√d as nn.Linear starts, for the episodes so numbered."""
    groups = torch.arange(width // 4 + 1, device=episodes.device)
    classes = torch.arange(way, device=episodes.device)[:, None]
    stream = Stream(seed, Purpose.RANDOM_HEAD)
    words = philox(groups, classes, episodes[:, None, None], stream, None)
    uniform = ((words >> 9).float() + 0.5).flatten(2)[..., : width + 1] / 2**23
    return (2 * uniform - 1).div(width**0.5)


def bytes_each(rows: int, width: int, way: int) -> int:
    """What an episode reads in every step, and should therefore find in the cache."""
    return 4 * (rows + _LANES) * (min(rows, 2 * width) + 8 * way)


def descend(
    x: Tensor, y: Tensor, start: Tensor, sgd: SGD, epochs: Sequence[int]
) -> Iterator[Tensor]:
    """Trains the heads `start` [E, way, d + 1], whose last column is the bias, on rows `x`
    [E, n, d] with labels `y` [n], and yields them after each of the rising `epochs`."""
    count, way = len(y), start.shape[1]
    rows = x.new_zeros(len(x), count + -count % _LANES, start.shape[2])
    rows[:, :count, :-1], rows[:, :count, -1] = x, 1
    onehot = x.new_zeros(way, rows.shape[1])
    onehot[y, torch.arange(count, device=y.device)] = 1
    target = onehot[:-1] - onehot[-1] - _TINY
    times_gram = _gram_product(rows, way - 1)
    first_logits = (start[:, :-1] - start[:, -1:]) @ rows.mT
    logits = x.new_zeros(len(x), way, rows.shape[1])
    chances, free_logits = torch.empty_like(logits), logits[:, :-1]
    free_chances, last_chance = chances[:, :-1], chances[:, -1:]
    # The velocity holds the summed loss's gradients; the mean's 1/n goes into the step.
    coefficients, velocity = torch.zeros_like(first_logits), torch.zeros_like(first_logits)
    scale, scale_velocity, done = 1.0, 0.0, 0
    for epoch in epochs:
        for _ in range(epoch - done):
            torch.add(times_gram(coefficients), first_logits, alpha=scale, out=free_logits)
            torch.softmax(logits, 1, out=chances)
            gradient = torch.sub(free_chances, last_chance).sub_(target)
            gradient.add_(coefficients, alpha=sgd.weight_decay * count)
            velocity = gradient.add_(velocity, alpha=sgd.momentum)
            coefficients.sub_(velocity, alpha=sgd.lr / count)
            scale_velocity = sgd.momentum * scale_velocity + sgd.weight_decay * scale
            scale -= sgd.lr * scale_velocity
        done, whole = epoch, torch.nn.functional.pad(coefficients, (0, 0, 0, 1))
        yield torch.baddbmm(start, whole - whole.mean(1, keepdim=True), rows, beta=scale)


def _gram_product(rows: Tensor, way: int) -> Callable[[Tensor], Tensor]:
    """The quickest way from A [E, way, n] to A XXᵀ."""
    episodes, count, width = rows.shape
    if count > 2 * width:
        return lambda a: a @ rows @ rows.mT
    gram = rows @ rows.mT
    if not rows.is_cpu or way > _FEW_CLASSES:
        return lambda a: a @ gram
    # BLAS is slow on so thin a product, which is also a weighted sum of the Gram matrix's rows.
    places = torch.arange(episodes * count, dtype=torch.int32, device=rows.device)
    places = places.view(episodes, 1, count).expand(-1, way, -1).flatten()
    starts = torch.arange(0, len(places), count, dtype=torch.int32, device=rows.device)
    sums = functools.partial(torch.embedding_bag, gram.view(-1, count), places, starts)
    return lambda a: sums(per_sample_weights=a.view(-1))[0].view_as(a)
