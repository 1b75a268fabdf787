"""The policy that fine-tunes the last layer alone, on fixed features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.data import Features
from fastfsl.drivers.adaptive import remaining_rows
from fastfsl.evaluation import Result
from fastfsl.evaluation.progress import Progress, Report
from fastfsl.evaluation.task import Task
from fastfsl.methods import FineTune, Support
from fastfsl.ops.runtime import batches

_HEADS_BYTES = 128 << 20
_QUERY_BYTES = 16 << 20


@dataclass
class Last1:
    optimiser: FineTune  # its own epochs and init are not used
    name: str = "last1"

    def curves(
        self, task: Task, init: str, epochs: Sequence[int], report: Report
    ) -> NDArray[np.float64]:
        ranks, episodes, method = task.ranks, task.episodes, replace(self.optimiser, init=init)
        features = task.features.to(ranks.device)
        labels = torch.arange(episodes.way, device=ranks.device).repeat_interleave(episodes.shot)
        bytes_each = 8 * len(epochs) * episodes.way * (features.width + 1)
        size = ranks.size * max(1, _HEADS_BYTES // bytes_each)
        curves = []
        for first in range(0, len(episodes), size):
            part = slice(first, min(first + size, len(episodes)))
            own = ranks.share(part)
            rows = episodes.support[own].to(ranks.device)
            support = Support(
                features.x, rows.flatten(1), labels, episodes.way, task.seed, own.start, "torch"
            )
            heads = (head for batch in method.snapshots(support, epochs) for head in batch)
            found = [_accuracies(features, *pair) for pair in zip(rows, heads, strict=True)]
            curves += [curve for share in ranks.exchange(found) for curve in share]
            report(part.stop)
        return np.stack(curves)

    def score(self, task: Task, init: str, epochs: int, progress: Progress) -> Result:
        method = replace(self.optimiser, epochs=epochs, init=init)
        label = f"{method.describe()}, {task.episodes.shot}-shot"
        return task.result(task.predictor(method), progress.stage(label, len(task.episodes)), 0)

    def seconds(self, task: Task, epochs: Sequence[int]) -> float:
        return 0.0


def _accuracies(features: Features, support: Tensor, heads: Tensor) -> NDArray[np.float64]:
    """Of `heads` [epochs, way, d + 1], on the rest of the classes in `support` [way, shot]."""
    queries, truth = remaining_rows(features, support)
    weight, bias = heads[..., :-1].flatten(0, 1), heads[..., -1].reshape(-1, 1)
    right = truth.new_zeros(len(heads))
    for part in batches(len(queries), 4 * sum(weight.shape), heads.device, _QUERY_BYTES):
        scores = torch.addmm(bias, weight, features.x.index_select(0, queries[part]).T)
        predictions = scores.view(*heads.shape[:2], -1).max(1).indices
        right += (predictions == truth[part]).sum(1)
    return np.array(right.tolist(), np.float64) / len(queries)
