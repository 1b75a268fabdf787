"""Random crops, flips and colour jitter for a whole batch, on its device.

torchvision's would either treat a batch's images all alike, or cost more than a small network.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

_AREAS, _ASPECT, _TRIES = (0.08, 1.0), 4 / 3, 10  # as in torchvision's RandomResizedCrop
_LUMA = (0.299, 0.587, 0.114)


@dataclass(frozen=True)
class Augmentation:
    resized_crop: bool = False
    padding: int = 0  # for a shifted crop: black pixels on each side
    flip: bool = False
    jitter: float = 0.0  # of brightness, contrast and saturation

    def __call__(self, pixels: Tensor, size: int) -> Tensor:
        """From uint8 [n, 3, h, h] to [n, 3, size, size], still of 0 to 255."""
        count, _, side, _ = pixels.shape
        if self == Augmentation() and side == size:
            return pixels
        # Each crop's half-widths and centre, [n, 2], where the image spans -1 to 1.
        spans = torch.full((count, 2), size / side, device=pixels.device)
        centres = torch.full_like(spans, (side - size) % 2 / -side)
        if self.resized_crop:
            spans = _spans(count, pixels.device)
            centres = (1 - spans) * torch.empty_like(spans).uniform_(-1, 1)
        elif self.padding:
            centres += torch.randint_like(spans, -self.padding, self.padding + 1) * (2 / side)
        if self.flip:
            spans[:, 0] *= torch.randint_like(spans[:, 0], 2) * 2 - 1
        steps = (2 * torch.arange(size, device=pixels.device) + 1) / size - 1
        across, down = (centres[..., None] + spans[..., None] * steps).unbind(1)
        grid = torch.stack(torch.broadcast_tensors(across[:, None], down[..., None]), 3)
        x = torch.nn.functional.grid_sample(
            pixels.to(torch.float32, memory_format=torch.contiguous_format),
            grid,
            padding_mode="zeros" if self.padding else "border",
            align_corners=False,
        )
        return self._jittered(x) if self.jitter else x

    def _jittered(self, x: Tensor) -> Tensor:
        factors = x.new_empty(3, len(x), 1, 1, 1).uniform_(1 - self.jitter, 1 + self.jitter)
        x.mul_(factors[0]).clamp_(0, 255)
        x.lerp_(_grey(x.mean((2, 3), keepdim=True)), 1 - factors[1]).clamp_(0, 255)
        return x.lerp_(_grey(x), 1 - factors[2]).clamp_(0, 255)


def _grey(x: Tensor) -> Tensor:
    red, green, blue = x[:, :1], x[:, 1:2], x[:, 2:]
    return (red * _LUMA[0]).add_(green, alpha=_LUMA[1]).add_(blue, alpha=_LUMA[2])


def _spans(count: int, device: torch.device) -> Tensor:
    """The first of several tries that fits the image, or else all of it."""
    areas = torch.empty(count, _TRIES, device=device).uniform_(*_AREAS)
    aspects = torch.empty_like(areas).uniform_(-math.log(_ASPECT), math.log(_ASPECT)).exp()
    tries = torch.stack([areas * aspects, areas / aspects], 2).sqrt()
    tries[:, -1] = 1
    first = (tries <= 1).all(2).byte().argmax(1)
    return tries[torch.arange(count, device=device), first]
