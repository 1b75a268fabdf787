"""The body of DC and PSDC: draws around each anchor, then a logistic fit.

An anchor's covariance, spread · Σ neighbours' covariances + α · 11ᵀ, is never formed. A draw is
its centre, plus one pooled draw of each neighbour, scaled, plus a scalar shift along the ones.
An episode takes a base class's pool rows consecutively from a random start, so it uses none
twice and has exactly the paper's law. A random sign for each run of rows, which leaves that law
alone, keeps the pool's own sampling error from adding up over episodes.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fastfsl.ops import native
from fastfsl.ops.logistic import Solver
from fastfsl.ops.philox import Purpose, Stream, normals, philox
from fastfsl.ops.pool import Pool
from fastfsl.ops.readout import Outputs, gather
from fastfsl.ops.runtime import batches
from fastfsl.ops.topk import nearest

START_WINDOW = 2048


def pool_depth(draws: int) -> int:
    """Enough for an episode that takes all its `draws` from one class. Coarse, so that nearby
    settings share a pool."""
    return 1 << (START_WINDOW + max(draws, 4096)).bit_length()


@dataclass(frozen=True)
class Plan:
    """Every episode's rows: first the A anchors, then each one's draws in turn."""

    anchors: Tensor  # [E, A, d]
    centres: Tensor  # [E, A, d] the mean of each anchor's draws
    sources: Tensor  # [E, A, k] the first pool row to take of each neighbour
    scales: Tensor  # [E, A, k] what those rows are multiplied by
    labels: Tensor  # [A]
    starts: Tensor  # [A + 1] where each anchor's draws begin
    rows: int
    most_draws: int
    shift_scale: float
    shift_stream: Stream
    first_episode: int

    def __getitem__(self, episodes: slice) -> "Plan":
        parts = {n: vars(self)[n][episodes] for n in ("anchors", "centres", "sources", "scales")}
        return replace(self, first_episode=self.first_episode + episodes.start, **parts)


def make_plan(
    pool: Pool,
    anchors: Tensor,
    labels: Tensor,
    *,
    k: int,
    spread: float,
    alpha: float,
    samples: int,
    seed: int,
    first_episode: int,
    target: native.Target | None,
) -> Plan:
    """For `anchors` [E, A, d] in the pool's basis, with `labels` [A] and `samples` a class."""
    episodes, count, width = anchors.shape
    means = pool.base.means
    near = nearest(anchors.view(-1, width), means, k, target)[1]
    centres = torch.nn.functional.embedding_bag(near, means, mode="sum").view_as(anchors)
    centres.add_(anchors).div_(k + 1)

    draws = samples // labels.bincount()[labels]
    near = near.view(episodes, count * k)
    by_class, order = near.sort(dim=1, stable=True)
    wanted = draws.repeat_interleave(k)[order]
    before = wanted.cumsum(1) - wanted
    before = before - before.gather(1, torch.searchsorted(by_class, by_class))
    taken = torch.empty_like(near).scatter_(1, order, before)

    numbers = torch.arange(first_episode, first_episode + episodes, device=near.device)[:, None]
    runs = torch.arange(count * k, device=near.device)
    start = philox(near, runs[0], numbers, Stream(seed, Purpose.POOL_START), target)[..., 0]
    sign = philox(runs, runs[0], numbers, Stream(seed, Purpose.POOL_SIGN), target)[..., 0] & 1
    return Plan(
        anchors,
        centres,
        sources=(near * pool.depth + start % START_WINDOW + taken).view(episodes, count, k),
        scales=((1 - 2 * sign).float() * spread**0.5).view(episodes, count, k),
        labels=labels.int(),
        starts=(count + torch.nn.functional.pad(draws.cumsum(0), (1, 0))).int(),
        rows=count + int(draws.sum()),
        most_draws=int(draws.max()),
        shift_scale=(alpha * width) ** 0.5,
        shift_stream=Stream(seed, Purpose.SHIFT),
        first_episode=first_episode,
    )


def fit_plan(
    pool: Pool, plan: Plan, solver: Solver, outputs: Outputs, target: native.Target | None
) -> Tensor:
    """Fits every episode's rows, and returns the steps that each fit took, [E]."""
    steps = plan.labels.new_empty(len(plan.anchors))
    with pool.lock:
        for part in _loaded_parts(pool, plan, slice(0, len(steps))):
            some = plan[part]
            if target:
                target.launch("calibration", some, pool, solver, steps[part], outputs[part])
            else:
                fill = functools.partial(_fill_rows, pool, some)
                solver.fit_twin(fill, plan.rows, outputs[part], steps[part])
        solver.check_converged(steps)  # waits for a GPU, which may still be reading the pool
    return steps


def generated_rows(pool: Pool, plan: Plan) -> tuple[Tensor, Tensor]:
    """The rows [E, n, d] that `fit_plan` fits, in the pool's basis, and their labels [E, n]."""
    x = plan.anchors.new_empty(len(plan.anchors), plan.rows, plan.anchors.shape[2])
    with pool.lock:
        parts = _loaded_parts(pool, plan, slice(0, len(x)))
        return x, torch.cat([_fill_rows(pool, plan, part, x[part]) for part in parts])


def _loaded_parts(pool: Pool, plan: Plan, episodes: slice) -> Iterator[slice]:
    """Halves `episodes` until their rows fit the pool, and loads each part before yielding it."""
    blocks = pool.blocks(plan.sources[episodes], plan.starts.diff()[:, None])
    middle = (episodes.start + episodes.stop) // 2
    if len(blocks) > pool.capacity and middle > episodes.start:
        yield from _loaded_parts(pool, plan, slice(episodes.start, middle))
        yield from _loaded_parts(pool, plan, slice(middle, episodes.stop))
    else:
        pool.load(blocks)
        yield episodes


def _fill_rows(pool: Pool, plan: Plan, part: slice, x: Tensor) -> Tensor:
    """Writes the rows of the episodes in `part` into `x`, and returns their labels."""
    plan = plan[part]
    episodes, count, width = plan.anchors.shape
    x[:, :count] = plan.anchors
    drawn = x[:, count:]
    anchor = torch.repeat_interleave(plan.starts.diff())
    positions = torch.arange(count, plan.rows, device=x.device)
    sources = plan.sources[:, anchor] + (positions - plan.starts[anchor])[:, None]
    places, scales = pool.places(sources), plan.scales[:, anchor]
    for slab in batches(len(anchor), 4 * episodes * width, x.device, 1 << 20):
        rows = plan.centres.index_select(1, anchor[slab])
        for j in range(places.shape[2]):
            term = gather(pool.cache, places[:, slab, j])[..., :width]
            rows.addcmul_(term, scales[:, slab, j, None])
        drawn[:, slab] = rows
    numbers = torch.arange(episodes, device=x.device)[:, None] + plan.first_episode
    drawn[..., :1] += plan.shift_scale * normals(positions, 1, numbers, plan.shift_stream, x.dtype)
    return torch.cat([plan.labels, plan.labels[anchor]]).expand(episodes, -1)
