"""Fits of any inductive method, checked, and what they cost."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.methods import Head, Method, Support
from fastfsl.methods.protocol import FusedMethod
from fastfsl.methods.registry import METHODS, MethodLike, resolve

_BATCH_BYTES = 32 << 20
_BATCH_WORK = 1e10  # multiplications a thread: a fraction of a second, so that Ctrl-C is heard
_GUESSED_PASSES = 200  # over the support, by a method that does not state its work


def inductive(method: MethodLike) -> Method:
    found = resolve(method)
    if not _has_head(type(found)):
        cause = "is transductive" if found.transductive else "defines scores of its own"
        usable = ", ".join(name for name, known in METHODS.items() if _has_head(known))
        raise ValueError(
            f"{found.name} {cause}, but a classifier needs a head that fit makes from the support "
            f"alone. Use an inductive method: {usable}."
        )
    return found


def fit_heads(method: Method, state: Any, support: Support) -> Head:
    head = Head(*method.fit(state, support))
    shape = [len(support.index), support.way, support.bank.shape[1]]
    if list(head.weight.shape) != shape or list(head.bias.shape) != shape[:2]:
        raise ValueError(
            f"{method.name} gave a weight of shape {list(head.weight.shape)} and a bias of "
            f"{list(head.bias.shape)}, not [E, way, d] = {shape} and [E, way]."
        )
    return Head(*(part.float() for part in head))


def checked_scores(method: Method, scores: Tensor) -> NDArray[np.float64]:
    values = scores.numpy().astype(np.float64, copy=False)
    if not np.isfinite(values).all():
        raise ValueError(f"{method.name} gave a score of NaN or infinity. Rescale the features.")
    return values


def work(method: Method, way: int, rows: int, queries: int, width: int) -> float:
    """About how many multiplications an episode takes."""
    if isinstance(method, FusedMethod):
        return method.work(way, rows, queries, width)
    return way * width * (_GUESSED_PASSES * rows + queries)


def batch_size(method: Method, way: int, rows: int, queries: int, width: int) -> int:
    """How many such episodes to fit at once."""
    quick = max(1, int(_BATCH_WORK / work(method, way, rows, queries, width)))
    small = _BATCH_BYTES // (4 * (width + way + 8) * (rows + queries))
    return max(torch.get_num_threads(), min(small, quick * torch.get_num_threads()))


def _has_head(method: type[Method]) -> bool:
    return not method.transductive and method.scores is Method.scores
