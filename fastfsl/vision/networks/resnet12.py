"""ResNet-12: four residual blocks of three convolutions, with no stem."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fastfsl.vision.networks.network import Network, Step, conv, start_as_he

_DROP_RATE = 0.1
_RAMP_STEPS = 40_000


class DropBlock(nn.Module):
    """Zeroes squares, at a rate that rises with training. torchvision's takes no even size."""

    steps: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("steps", torch.zeros((), dtype=torch.int64))

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        self.steps += 1
        count, channels, height, width = x.shape
        size = min(self.size, height, width)
        corners = torch.rand(count, channels, height - size + 1, width - size + 1, device=x.device)
        rate = _DROP_RATE * (self.steps / _RAMP_STEPS).clamp(max=1)
        chosen = corners < rate * height * width / size**2 / corners[0, 0].numel()
        kept = 1 - nn.functional.max_pool2d(
            nn.functional.pad(chosen.float(), [size - 1] * 4), size, 1
        )
        return x * (kept / kept.mean().clamp(min=1e-3)).to(x.dtype)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, drop: nn.Module) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for width in (inputs, outputs, outputs):
            layers += [conv(width, outputs), nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1)]
        self.path = nn.Sequential(*layers[:-1])
        self.shortcut = nn.Sequential(conv(inputs, outputs, 1), nn.BatchNorm2d(outputs))
        self.end = nn.Sequential(nn.MaxPool2d(2), nn.LeakyReLU(0.1), drop)

    def forward(self, x: Tensor) -> Tensor:
        return self.end(self.path(x) + self.shortcut(x))  # type: ignore[no-any-return]


class ResNet12(Network):
    """With a `drop_size` it is RFS's and SKD's; without, Meta-Baseline's, which drops nothing."""

    def __init__(self, widths: Sequence[int], drop_size: int | None) -> None:
        super().__init__()
        drops: list[nn.Module] = [nn.Identity()] * 4
        if drop_size:
            drops = [*[nn.Dropout(_DROP_RATE)] * 2, DropBlock(drop_size), DropBlock(drop_size)]
        self.blocks = nn.ModuleList(map(_Block, (3, *widths), widths, drops))
        start_as_he(self)

    def groups(self) -> Sequence[Step]:
        return list(self.blocks)
