"""What a recipe is: stages, each a loss and a schedule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fastfsl.vision.augmentation import Augmentation
from fastfsl.vision.backbone import Backbone, Preprocessing
from fastfsl.vision.sampling import Episodic, Shuffled

Parameters = Iterable[nn.Parameter]


class Objective(nn.Module):
    """A backbone and its heads. `forward(pixels, y)` is a batch's loss, where the labels `y` have
    the shape of the batch's row numbers. A head that the last stage also had carries over."""

    def __init__(self, backbone: Backbone, width: int, classes: int) -> None:
        super().__init__()
        self.backbone = backbone


def sgd(parameters: Parameters, lr: float) -> torch.optim.Optimizer:
    return torch.optim.SGD(parameters, lr, momentum=0.9, weight_decay=5e-4)


def adam(parameters: Parameters, lr: float) -> torch.optim.Optimizer:
    return torch.optim.Adam(parameters, lr)


def drops(*shares: float) -> Callable[[int, int], float]:
    """Tenfold, after each of these shares of the epochs, so that a shorter run keeps its shape."""
    return lambda epoch, epochs: (
        0.1 ** sum(epoch >= max(1, min(round(s * epochs), epochs - 1)) for s in shares)
    )


@dataclass(frozen=True)
class Stage:
    name: str
    objective: Callable[[Backbone, int, int], Objective]
    batches: Shuffled | Episodic
    augmentation: Augmentation
    optimiser: Callable[[Parameters, float], torch.optim.Optimizer]
    lr: float
    epochs: int
    decay: Callable[[int, int], float] | None = None  # lr's factor, from the epoch and their number
    patience: int | None = None  # epochs with no gain on val that end it


@dataclass(frozen=True)
class Recipe:
    architecture: str  # the authors'
    preprocessing: Preprocessing
    stages: tuple[Stage, ...]


def rotated(pixels: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Every image at all four right angles, with its class and its number of quarter turns."""
    turns = torch.arange(4, device=y.device).repeat_interleave(len(y))
    return torch.cat([pixels.rot90(turn, (2, 3)) for turn in range(4)]), y.repeat(4), turns


def episode_loss(scores: Tensor) -> Tensor:
    """The mean cross-entropy of scores [E, way, queries, way], whose second axis is the class."""
    return -scores.log_softmax(3).diagonal(dim1=1, dim2=3).mean()
