"""torchvision's ResNet-18."""

from collections.abc import Sequence

from torch import nn
from torchvision.models import resnet18

from fastfsl.vision.networks.network import Network, Step, conv, start_as_he


class ResNet18(Network):
    """For `small` images the stem is 3 × 3, and neither strides nor pools."""

    def __init__(self, small: bool) -> None:
        super().__init__()
        whole = resnet18()
        first, pool = (conv(3, 64), nn.Identity()) if small else (whole.conv1, whole.maxpool)
        stem = nn.Sequential(first, whole.bn1, whole.relu, pool, whole.layer1)
        self.blocks = nn.ModuleList([stem, whole.layer2, whole.layer3, whole.layer4])
        start_as_he(first)

    def groups(self) -> Sequence[Step]:
        return list(self.blocks)
