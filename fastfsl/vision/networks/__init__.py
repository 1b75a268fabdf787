"""The papers' architectures. Each is built for an image size, which some settings depend on."""

from collections.abc import Callable

from fastfsl.vision.networks.conv4 import Conv4, R2D2Conv4
from fastfsl.vision.networks.network import Network
from fastfsl.vision.networks.resnet12 import ResNet12
from fastfsl.vision.networks.resnet18 import ResNet18
from fastfsl.vision.networks.wrn import WideResNet

LEAST_SIZE = 16  # four halvings leave one pixel

NETWORKS: dict[str, Callable[[int], Network]] = {
    "conv4": lambda size: Conv4(),
    "conv4-r2d2": lambda size: R2D2Conv4(dropout=0.4 if size <= 32 else 0.1),
    "resnet12": lambda size: ResNet12((64, 160, 320, 640), drop_size=2 if size <= 32 else 5),
    "resnet12-512": lambda size: ResNet12((64, 128, 256, 512), drop_size=None),
    "resnet18": lambda size: ResNet18(small=size <= 84),
    "wrn28-10": lambda size: WideResNet(dropout=0.9 if size <= 32 else 0.5),
}


def build(name: str, size: int) -> Network:
    if name not in NETWORKS:
        raise ValueError(f"Unknown architecture {name!r}. Use one of: {', '.join(NETWORKS)}.")
    least = 2 * LEAST_SIZE if name == "conv4-r2d2" else LEAST_SIZE  # it pools once more
    if size < least:
        raise ValueError(f"{name} needs images of {least} px at least, not {size}. Raise size.")
    return NETWORKS[name](size)
