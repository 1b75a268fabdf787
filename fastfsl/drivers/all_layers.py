"""The policy that fine-tunes the backbone with the head, from images."""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.drivers.adaptive import remaining_rows
from fastfsl.drivers.checkpoint import Checkpoint
from fastfsl.drivers.embedded import Embedded
from fastfsl.evaluation import Result
from fastfsl.evaluation.progress import Progress, Report
from fastfsl.evaluation.task import Task
from fastfsl.methods import FineTune, Head, Support
from fastfsl.methods.finetune import INITS
from fastfsl.vision import Preprocessing
from fastfsl.vision.allocator import reusing_memory
from fastfsl.vision.augmentation import Augmentation
from fastfsl.vision.extraction import features_of
from fastfsl.vision.pixels import as_input, decoded
from fastfsl.vision.randomness import seeded

_CROPS = Augmentation(resized_crop=True, flip=True)
_PIXELS_AT_ONCE = 1 << 21  # bounds a step's memory, whatever the support
_DIVERGED = -1
_TIMED_EPOCHS = 3

Row = NDArray[np.float64]


@dataclass(frozen=True)
class FineTuneAll(FineTune):
    """What a result of this policy names as its method."""

    name: ClassVar[str] = "finetune-all"

    def fit(self, state: object, support: Support) -> Head:
        raise ValueError("finetune-all needs images and a backbone, so only run_hft can run it.")


@dataclass
class AllLayers:
    optimiser: FineTune  # its own epochs and init are not used
    source: Embedded
    checkpoint: Checkpoint
    key: str  # which of the checkpoint's datasets this is
    name: str = "all"
    _pixels: dict[tuple[str, Preprocessing], NDArray[np.uint8]] = field(default_factory=dict)

    def curves(self, task: Task, init: str, epochs: Sequence[int], report: Report) -> Row:
        def curve(number: int, tick: Report) -> Row:
            rows, truth = remaining_rows(task.features, task.episodes.support[number])
            found = self._predictions(task, number, init, epochs, rows, tick)
            return np.array([(each.clamp(min=0) == truth).double().mean() for each in found])

        return self._each(task, init, len(epochs), curve, report)

    def score(self, task: Task, init: str, epochs: int, progress: Progress) -> Result:
        def predict(number: int, tick: Report) -> Row:
            started, rows = time.perf_counter(), task.episodes.query[number]
            (found,) = self._predictions(task, number, init, [epochs], rows, tick)
            return np.append(found.numpy(), time.perf_counter() - started)

        method = FineTuneAll(**asdict(replace(self.optimiser, epochs=epochs, init=init)))
        label = f"{method.describe()}, {task.episodes.shot}-shot"
        report = progress.stage(label, len(task.episodes))
        found = self._each(task, init, task.episodes.query.shape[1] + 1, predict, report)
        predictions, seconds = torch.from_numpy(found[:, :-1]).short(), float(found[:, -1].sum())
        lost = int((predictions == _DIVERGED).any(1).sum())
        notes = [
            f"{lost} {task.episodes.shot}-shot episodes diverged, and score at chance; lower lr"
        ]
        right = (predictions.clamp_(min=0) == task.truth).double().mean(1)
        backend = f"torch-{task.ranks.device.type}"
        return task.record(
            method, predictions, right, backend, seconds / task.ranks.size, notes * bool(lost)
        )

    @reusing_memory()
    def seconds(self, task: Task, epochs: Sequence[int]) -> float:
        """From the time of a few epochs and of one scoring."""
        on_val, support = task.split == "val", task.episodes.support[0]
        rows = remaining_rows(task.features, support)[0] if on_val else task.episodes.query[0]
        marks = [0, _TIMED_EPOCHS, _TIMED_EPOCHS, 2 * _TIMED_EPOCHS]
        steps = self._predictions(task, 0, "random", marks, rows[:256], lambda share: None)
        _, warm, scored, trained = (time.perf_counter() for _ in steps)
        scoring = scored - warm
        epoch = max(0.0, trained - scored - scoring) / _TIMED_EPOCHS
        each = epochs[-1] * epoch + len(epochs) * scoring * len(rows) / len(rows[:256])
        width = len(epochs) if on_val else len(rows) + 1
        done = sum(len(self.checkpoint.get(self._name(task, init))) for init in INITS) // width
        return each * (len(INITS) * len(task.episodes) - done) / task.ranks.size

    def _name(self, task: Task, init: str) -> str:
        return f"{self.key}/{task.split}/{task.episodes.shot}/{init}"

    @reusing_memory()
    def _each(
        self, task: Task, init: str, width: int, work: Callable[[int, Report], Row], report: Report
    ) -> Row:
        """[E, width], from `work` on each episode that the checkpoint does not hold."""
        name, ranks, total = self._name(task, init), task.ranks, len(task.episodes)
        found = list(self.checkpoint.get(name).reshape(-1, width))

        def tick(share: float) -> None:
            report(len(found) + share)

        while len(found) < total:
            # A spare rank repeats the last task, since waiting that long would count as lost.
            own = work(min(len(found) + ranks.rank, total - 1), tick)
            found.extend(ranks.exchange(own)[: total - len(found)])
            self.checkpoint.put(name, np.concatenate(found))
        return np.stack(found)

    def _predictions(
        self,
        task: Task,
        number: int,
        init: str,
        epochs: Sequence[int],
        queries: Tensor,
        tick: Report,
    ) -> Iterator[Tensor]:
        """Trains a copy of the backbone on one episode, and classifies `queries` after each of the
        rising `epochs`. It stays in evaluation mode, so its batch-norm statistics are frozen."""
        episodes, device, sgd = task.episodes, task.ranks.device, self.optimiser
        rows, how = episodes.support[number].flatten(), self.source.backbone.preprocessing
        y = torch.arange(episodes.way, device=device).repeat_interleave(episodes.shot)
        bank = task.features.to(device).x
        support = Support(bank, rows[None].to(device), y, episodes.way, task.seed, number, "torch")
        head = replace(sgd, init=init).start(support)[0].clone().requires_grad_()
        model = copy.deepcopy(self.source.backbone).requires_grad_()
        optimiser = torch.optim.SGD(
            [head, *model.parameters()], sgd.lr, sgd.momentum, weight_decay=sgd.weight_decay
        )
        pixels = as_input(self._decoded(task.split, how.uncropped())[rows.numpy()], device)
        asked = self._decoded(task.split, how)[queries.numpy()]
        most = max(1, _PIXELS_AT_ONCE // how.size**2)

        def scores(x: Tensor) -> Tensor:
            return torch.addmm(head[:, -1], x, head[:, :-1].T)

        for done, until in zip([0, *epochs], epochs, strict=False):
            with seeded(task.seed, number, done, device=device), torch.enable_grad():
                for epoch in range(done, until):
                    optimiser.zero_grad()
                    for x, labels in zip(pixels.split(most), y.split(most), strict=True):
                        logits = scores(model(_CROPS(x, how.size)))
                        loss = torch.nn.functional.cross_entropy(logits, labels, reduction="sum")
                        (loss / len(y)).backward()
                    optimiser.step()
                    tick(epoch / epochs[-1])
            found = scores(features_of(asked, model))
            yield found.argmax(1).where(found.isfinite().all(), _DIVERGED).cpu()

    def _decoded(self, split: str, how: Preprocessing) -> NDArray[np.uint8]:
        if (split, how) not in self._pixels:
            self._pixels[split, how] = decoded(
                self.source.images[split], how, None, lambda done: None
            )
        return self._pixels[split, how]
