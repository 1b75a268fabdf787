"""The one training loop, which runs any recipe's stages and can be resumed after any epoch."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch import distributed as dist

from fastfsl.evaluation.progress import Progress
from fastfsl.evaluation.ranks import Ranks
from fastfsl.vision.allocator import reusing_memory
from fastfsl.vision.backbone import Backbone
from fastfsl.vision.pixels import as_input
from fastfsl.vision.randomness import seeded
from fastfsl.vision.recipes.recipe import Objective, Stage

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Epoch:
    stage: str
    epoch: int  # of its stage, from 1
    loss: float
    val: dict[str, float]  # accuracy, by task
    seconds: float  # of training alone
    data_seconds: float  # those spent fetching and augmenting images

    @property
    def score(self) -> float:
        return sum(self.val.values()) / len(self.val)


@dataclass
class State:
    """All that a run carries from one epoch to the next. Its random draws are seeded afresh."""

    history: list[Epoch] = field(default_factory=list)
    model: Tensors = field(default_factory=dict)  # the last objective's: backbone and heads
    optimiser: Tensors = field(default_factory=dict)
    best: Tensors = field(default_factory=dict)  # the network that did best on val

    def stored(self) -> tuple[Tensors, list[dict[str, Any]]]:
        parts = {"model": self.model, "optimiser": self.optimiser, "best": self.best}
        tensors = {f"{p}/{name}": t for p, part in parts.items() for name, t in part.items()}
        return tensors, [asdict(epoch) for epoch in self.history]

    @classmethod
    def restored(cls, tensors: Tensors, history: list[dict[str, Any]]) -> "State":
        state = cls([Epoch(**epoch) for epoch in history])
        for key, tensor in tensors.items():
            part, name = key.split("/", 1)
            vars(state)[part][name] = tensor
        return state


def best_epoch(history: Sequence[Epoch]) -> Epoch:
    return max(history, key=lambda epoch: epoch.score)


@dataclass
class Trainer:
    backbone: Backbone
    pixels: NDArray[np.uint8]  # the base images, [n, h, w, 3]
    codes: NDArray[np.int64]  # their classes, from 0
    validate: Callable[[], dict[str, float]]
    save: Callable[[State], None]
    ranks: Ranks
    seed: int
    progress: Progress

    @reusing_memory()
    def run(self, stages: Sequence[Stage], state: State) -> None:
        for number, stage in enumerate(stages):
            later = {each.name for each in stages[number + 1 :]}
            if not any(epoch.stage in later for epoch in state.history):
                self._stage(number, stage, state)

    def _stage(self, number: int, stage: Stage, state: State) -> None:
        device, own = self.ranks.device, [e for e in state.history if e.stage == stage.name]
        with seeded(self.seed, number):
            width, classes = self.backbone.eval().width(), int(self.codes.max()) + 1
            objective = stage.objective(self.backbone, width, classes).to(device)
        objective.load_state_dict(state.model, strict=False)
        optimiser = stage.optimiser(objective.parameters(), stage.lr)
        if own:
            _restore(optimiser, state.optimiser)
        model: nn.Module = objective
        if self.ranks.size > 1:
            model = nn.parallel.DistributedDataParallel(objective, broadcast_buffers=False)
        report = self.progress.stage(stage.name, stage.epochs, "epochs")
        while len(own) < stage.epochs and not _stalled(own, stage.patience):
            done = len(own)
            if stage.decay:
                optimiser.param_groups[0]["lr"] = stage.lr * stage.decay(done, stage.epochs)
            random = np.random.default_rng([self.seed, number, done])
            batches = stage.batches.draw(self.codes, random)[:, self.ranks.rank :: self.ranks.size]
            with seeded(self.seed, number, done, self.ranks.rank, device=device):
                loss, *times = self._epoch(
                    model, optimiser, stage, batches, lambda share: report(len(own) + share)
                )
            loss = sum(self.ranks.exchange(loss)) / self.ranks.size
            if not math.isfinite(loss):
                raise ValueError(
                    f"Training diverged in epoch {done + 1} of {stage.name}. Lower lr."
                )
            self._settle(objective)
            own.append(Epoch(stage.name, done + 1, loss, self.validate(), *times))
            state.history.append(own[-1])
            state.model, state.optimiser = _copied(objective.state_dict()), _flat(optimiser)
            if best_epoch(state.history) is own[-1]:
                state.best = _copied(self.backbone.network.state_dict())
            self.save(state)

    def _epoch(
        self,
        model: nn.Module,
        optimiser: torch.optim.Optimizer,
        stage: Stage,
        batches: NDArray[np.int64],
        report: Callable[[float], None],
    ) -> tuple[float, float, float]:
        """The mean loss, the seconds, and those of them that went to data."""
        device, size = self.ranks.device, self.backbone.preprocessing.size
        labels = torch.from_numpy(self.codes[batches]).to(device)
        total, started, waited = torch.zeros((), device=device), time.perf_counter(), 0.0
        model.train()
        for step, rows in enumerate(batches):
            asked = time.perf_counter()
            pixels = stage.augmentation(as_input(self.pixels[rows.ravel()], device), size)
            waited += time.perf_counter() - asked
            optimiser.zero_grad()
            with torch.enable_grad():
                loss = model(pixels, labels[step])
                loss.backward()
            optimiser.step()
            total += loss.detach()  # reading it now would make a GPU wait
            report((step + 1) / len(batches))
        return float(total) / len(batches), time.perf_counter() - started, waited

    def _settle(self, objective: Objective) -> None:
        """For validation: evaluation mode, and rank 0's batch-norm statistics on every rank."""
        objective.eval()
        for buffer in objective.buffers() if self.ranks.size > 1 else ():
            dist.broadcast(buffer, 0)


def _stalled(epochs: list[Epoch], patience: int | None) -> bool:
    return bool(patience and epochs and len(epochs) - best_epoch(epochs).epoch >= patience)


def _copied(tensors: Tensors) -> Tensors:
    return {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()}


def _flat(optimiser: torch.optim.Optimizer) -> Tensors:
    state = optimiser.state_dict()["state"]
    return _copied({f"{n}.{name}": t for n, each in state.items() for name, t in each.items()})


def _restore(optimiser: torch.optim.Optimizer, flat: Tensors) -> None:
    parameters = optimiser.param_groups[0]["params"]
    for key, tensor in flat.items():
        number, name = key.split(".")
        parameter = parameters[int(number)]
        # A moment takes its parameter's device and layout. Adam's step count stays as it is.
        kept = tensor if name == "step" else torch.empty_like(parameter).copy_(tensor)
        optimiser.state[parameter][name] = kept
