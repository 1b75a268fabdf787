"""Four blocks of convolution, batch norm and pooling, 64 channels wide."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fastfsl.vision.networks.network import Network, Step, conv


def _block(inputs: int, *last: nn.Module, stride: int = 2) -> nn.Sequential:
    # Pooling commutes with the rectifier, and leaves it a quarter of the work.
    return nn.Sequential(conv(inputs, 64), nn.BatchNorm2d(64), nn.MaxPool2d(2, stride), *last)


class Conv4(Network):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(_block(inputs, nn.ReLU()) for inputs in (3, 64, 64, 64))

    def groups(self) -> Sequence[Step]:
        return list(self.blocks)

    def finish(self, x: Tensor) -> Tensor:
        return x.flatten(1)


class R2D2Conv4(Network):
    """Leaky, with dropout, and with the last two blocks' outputs joined."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        leaky, drop = nn.LeakyReLU(0.1), nn.Dropout(dropout)
        self.blocks = nn.ModuleList([_block(3, leaky), _block(64, leaky), _block(64, leaky, drop)])
        self.last = _block(64, leaky, drop, stride=1)

    def groups(self) -> Sequence[Step]:
        return list(self.blocks)

    def finish(self, x: Tensor) -> Tensor:
        return torch.cat([nn.functional.max_pool2d(x, 2, 1), self.last(x)], 1).flatten(1)
