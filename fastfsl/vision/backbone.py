"""A network together with the preprocessing that it expects."""

import copy
import functools
import itertools
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from timm.data.transforms_factory import transforms_imagenet_eval
from torch import Tensor, nn

from fastfsl.ops import checks, native

PRECISIONS = ("auto", "float32", "bfloat16")
MOST_SIZE = 4096


@dataclass(frozen=True)
class Preprocessing:
    """Resizes an image to `size` / `crop`, keeps its central `size` × `size`, and standardises
    values of 0 to 1. `mode` "center" resizes the shorter side, and "squash" both."""

    size: int = 224
    crop: float = 1.0
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)  # ImageNet's
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    interpolation: str = "bilinear"
    mode: str = "center"

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", checks.whole_number("size", self.size, 1, MOST_SIZE))
        checks.real_number("crop", self.crop, 0.1, 2)
        for name, least in (("mean", -1e3), ("std", 1e-6)):
            values = tuple(checks.real_number(name, value, least) for value in getattr(self, name))
            if len(values) != 3:
                raise ValueError(f"{name} needs a value for each of R, G and B, but is {values}.")
            object.__setattr__(self, name, values)

    def pixels(self, image: Image.Image) -> NDArray[np.uint8]:
        """[size, size, 3]"""
        if self.crop != 1 or image.size != (self.size, self.size):
            image = _resizer(self)(image)
        return np.asarray(image)

    def uncropped(self) -> "Preprocessing":
        """With the margin kept, for random crops to use."""
        return replace(self, size=max(self.size, int(self.size / self.crop)), crop=1.0)


@functools.cache
def _resizer(how: Preprocessing) -> Callable[[Image.Image], Image.Image]:
    steps = transforms_imagenet_eval(
        how.size, how.crop, how.mode, interpolation=how.interpolation, use_prefetcher=True
    )
    del steps.transforms[-1]  # which would make an array with its channels first
    return steps  # type: ignore[no-any-return]


class Backbone(nn.Module):
    """Maps pixels [n, 3, size, size] of 0 to 255, of any type, to float32 features [n, d]."""

    shift: Tensor
    scale: Tensor

    def __init__(
        self,
        network: nn.Module,
        preprocessing: Preprocessing,
        name: str,
        notes: tuple[str, ...] = (),
    ) -> None:
        super().__init__()
        self.network, self.preprocessing, self.name, self.notes = (
            network,
            preprocessing,
            name,
            notes,
        )
        self.precision = "float32"
        self.classes: dict[str, list[str]] = {}  # the base and val ones of its pretraining
        mean, std = (torch.tensor(v).view(3, 1, 1) for v in (preprocessing.mean, preprocessing.std))
        self.register_buffer("shift", -mean / std, persistent=False)
        self.register_buffer("scale", 1 / (255 * std), persistent=False)
        self._layout = torch.channels_last

    def forward(self, pixels: Tensor, **options: Any) -> Tensor:
        x = pixels.to(torch.float32, memory_format=self._layout, copy=True)
        x = x.mul_(self.scale).add_(self.shift)
        kind, mixed = x.device.type, self.precision == "bfloat16"
        # The cache of cast weights outlives a step inside any other autocast, even one that is off.
        with torch.autocast(kind if mixed else "cpu", torch.bfloat16, mixed, cache_enabled=False):
            features = self.network(x, **options)
        if not isinstance(features, Tensor) or features.dim() < 2 or len(features) != len(x):
            found = list(features.shape) if isinstance(features, Tensor) else type(features)
            raise ValueError(f"The backbone {self.name} must return a tensor [n, d], not {found}.")
        return features.flatten(1).float()

    def ready(self, device: torch.device, precision: str) -> "Backbone":
        """A copy on `device`, in evaluation mode, that has shown that it runs."""
        if precision not in PRECISIONS:
            raise ValueError(f"precision must be among {', '.join(PRECISIONS)}, not {precision!r}.")
        own = copy.deepcopy(self).to(device, torch.float32).eval()
        quick = precision == "bfloat16" or (precision == "auto" and _has_bfloat16(device))
        own.precision = "bfloat16" if quick else "float32"
        # A network that calls view on its feature maps cannot have its channels last.
        for layout in (torch.channels_last, torch.contiguous_format):
            own._layout = layout
            for tensor in own.parameters():
                if tensor.dim() == 4:
                    tensor.data = tensor.data.clone(memory_format=layout)
            try:
                own.width()
                return own
            except (RuntimeError, AssertionError) as error:
                cause = str(error).split("\n")[0].rstrip(".")
        raise ValueError(
            f"The backbone {self.name} fails on {own.precision} RGB images of "
            f"{self.preprocessing.size} px: {cause}. Set size, or precision='float32'."
        )

    @torch.no_grad()
    def width(self) -> int:
        """Of the features. Ask in evaluation mode."""
        size = self.preprocessing.size
        return int(self(self.scale.new_zeros(2, 3, size, size)).shape[1])

    def fingerprint(self) -> str:
        value = zlib.crc32(repr((self.preprocessing, self.precision)).encode())
        for tensor in itertools.chain(self.parameters(), self.buffers()):
            value = zlib.crc32(tensor.detach().cpu().numpy().tobytes(), value)
        return f"{value:08x}"


def _has_bfloat16(device: torch.device) -> bool:
    """Natively: where torch only emulates it, float32 is quicker."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and "avx512bf16" in native.instruction_sets()
