"""Scores of rows that a fit has not seen: the support's own, left out in turn, or the queries of
base episodes shaped like the support. Either way the fits are batched as episodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.classifier.heads import batch_size, checked_scores, fit_heads, work
from fastfsl.data import Features
from fastfsl.evaluation.progress import Progress, Report
from fastfsl.methods import Method, Support
from fastfsl.methods.transforming import transformed
from fastfsl.ops.readout import gather
from fastfsl.ops.sampler import sample_rows

WORK = 5e10  # multiplications for all the fits together: a few seconds of one core
_LEAST_FITS = 5
_WORK_TO_ORDER_A_ROW = 2000
_MOST_EPISODES, _MOST_SCORES, _QUERIES_A_CLASS = 2000, 1_000_000, 5

Numbers = NDArray[np.int64]


@dataclass(frozen=True)
class HeldOut:
    scores: NDArray[np.float64]  # [m, way]
    truth: Numbers  # [m] positions along `way`
    rows: Numbers  # [m] of the support, or of the base split
    fits: int


def leave_out(
    method: Method, state: Any, support: Support, progress: Progress, *, singly: bool
) -> HeldOut:
    """Scores each row of `support`, one episode that is its whole bank, by a fit without it. A
    class's only row is never left out.

    A fit leaves out one row of every class; or, `singly`, one row alone. Where that would pass
    WORK, it leaves out an equal share of every class.
    """
    codes = support.y.numpy()
    sizes, order = np.bincount(codes), codes.argsort(kind="stable")
    places = np.arange(len(codes)) - (sizes.cumsum() - sizes).repeat(sizes)  # within the class
    several = (sizes > 1).repeat(sizes)
    rows = order[several]
    if len(rows) == 0:
        return HeldOut(np.empty((0, support.way)), rows, rows, 0)
    each = work(method, support.way, len(codes), 1, support.bank.shape[1])
    most = max(_LEAST_FITS, int(WORK / (each + _WORK_TO_ORDER_A_ROW * len(codes))))
    folds = np.arange(len(rows)) if singly and len(rows) <= most else places[several] % most
    fits = int(folds.max()) + 1
    report = progress.stage("leave-one-out", fits, "fits")
    scores = _by_folds(method, state, support, rows, folds, report)
    return HeldOut(scores, codes[rows], rows, fits)


def likeness(base: Features, sizes: Tensor) -> Tensor:
    """The class sizes nearest to `sizes` that episodes of `base` can have, in rising order."""
    depth = min(_depth(base), int(sizes.max()) + _QUERIES_A_CLASS)
    way = min(len(sizes), int((base.sizes >= depth).sum()))
    return sizes.sort().values[torch.arange(way) * len(sizes) // way].clamp(max=depth - 1)


def base_episodes(
    method: Method, state: Any, base: Features, sizes: Tensor, seed: int, progress: Progress
) -> HeldOut:
    """Episodes whose classes have the `sizes` that `likeness` gave."""
    way, shot, rows = len(sizes), int(sizes.max()), int(sizes.sum())
    query = min(_QUERIES_A_CLASS, _depth(base) - shot)
    affordable = int(WORK / work(method, way, rows, way * query, base.width))
    count = max(_LEAST_FITS, min(_MOST_EPISODES, _MOST_SCORES // (way * way * query), affordable))
    large = base.sizes >= shot + query
    members = base.members[large.repeat_interleave(base.sizes)]
    starts = torch.nn.functional.pad(base.sizes[large].cumsum(0), (1, 0)).int()
    support, queries = sample_rows(members, starts, count, way, shot, query, seed, "auto")
    drawn = torch.cat([support[:, torch.arange(shot) < sizes[:, None]], queries.flatten(1)], 1)
    used, drawn = drawn.unique(return_inverse=True)
    bank = transformed(method, state, base.x.index_select(0, used))

    labels, scores = torch.repeat_interleave(sizes), []
    size = batch_size(method, way, rows, way * query, base.width)
    report = progress.stage("base episodes", count)
    for first in range(0, count, size):
        some = drawn[first : first + size]
        episodes = Support(bank, some[:, :rows], labels, way, seed, first)
        scores.append(_scores(method, state, episodes, some[:, rows:]).reshape(-1, way))
        report(first + len(some))
    truth = np.tile(np.arange(way).repeat(query), count)
    return HeldOut(np.concatenate(scores), truth, queries.flatten().long().numpy(), count)


def _by_folds(
    method: Method, state: Any, support: Support, rows: Numbers, folds: Numbers, report: Report
) -> NDArray[np.float64]:
    """The scores of `rows`, each by a fit without the rows of its fold."""
    bank, way, codes = support.bank, support.way, support.y.numpy()
    fold_of, lengths = np.full(len(codes), -1), np.bincount(folds)
    fold_of[rows] = folds
    taken = np.bincount(folds * way + codes[rows], minlength=len(lengths) * way)
    left = np.bincount(codes) - taken.reshape(-1, way)
    # A batch shares its labels. With its classes numbered by size, a fold is like most others.
    ranks = left.argsort(1, kind="stable").argsort(1)
    alike: dict[tuple[int, ...], list[int]] = {}
    for fold, sizes in enumerate(np.sort(left).tolist()):
        alike.setdefault(tuple(sizes), []).append(fold)

    scores, done = np.empty((len(codes), way)), 0
    size = batch_size(method, way, len(codes), int(lengths.max()), bank.shape[1])
    for sizes, numbers in alike.items():
        labels = torch.from_numpy(np.arange(way).repeat(sizes))
        for first in range(0, len(numbers), size):
            some = np.array(numbers[first : first + size])
            keys = np.where(fold_of == some[:, None], way, ranks[some][:, codes])
            kept, queries = np.split(keys.argsort(1, kind="stable"), [len(labels)], 1)
            episodes = Support(bank, torch.from_numpy(kept), labels, way, support.seed, 1 + done)
            found = _scores(method, state, episodes, torch.from_numpy(queries))
            scores[queries] = np.take_along_axis(found, ranks[some, None], 2)
            report(done := done + len(some))
    return scores[rows]


def _depth(base: Features) -> int:
    """How many rows an episode may take of a class, such that half the classes can take part."""
    return int(base.sizes.median())


def _scores(method: Method, state: Any, support: Support, query: Tensor) -> NDArray[np.float64]:
    head = fit_heads(method, state, support)
    return checked_scores(method, head.scores(gather(support.bank, query)))
