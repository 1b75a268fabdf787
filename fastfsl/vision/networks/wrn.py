"""WRN-28-10. Its layers have the names that S2M2's published checkpoints give them."""

from collections import OrderedDict
from collections.abc import Sequence

from torch import Tensor, nn

from fastfsl.vision.networks.network import Network, Step, conv, start_as_he


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, dropout: float) -> None:
        super().__init__()
        self.bn1, self.conv1 = nn.BatchNorm2d(inputs), conv(inputs, outputs, 3, stride)
        self.bn2, self.conv2 = nn.BatchNorm2d(outputs), conv(outputs, outputs)
        self.convShortcut = conv(inputs, outputs, 1, stride) if inputs != outputs else None
        self.drop = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        active = self.bn1(x).relu()
        change: Tensor = self.conv2(self.drop(self.bn2(self.conv1(active)).relu()))
        return change + (x if self.convShortcut is None else self.convShortcut(active))


def _group(inputs: int, outputs: int, stride: int, dropout: float) -> nn.Module:
    rest = (_Block(outputs, outputs, 1, dropout) for _ in range(3))
    return nn.Sequential(
        OrderedDict(layer=nn.Sequential(_Block(inputs, outputs, stride, dropout), *rest))
    )


class WideResNet(Network):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.conv1 = conv(3, 16)
        self.block1 = _group(16, 160, 1, dropout)
        self.block2 = _group(160, 320, 2, dropout)
        self.block3 = _group(320, 640, 2, dropout)
        self.bn1 = nn.BatchNorm2d(640)
        start_as_he(self)

    def groups(self) -> Sequence[Step]:
        return [lambda x: self.block1(self.conv1(x)), self.block2, self.block3]

    def finish(self, x: Tensor) -> Tensor:
        return super().finish(self.bn1(x).relu())
