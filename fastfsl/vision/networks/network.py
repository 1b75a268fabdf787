"""What the architectures share."""

from collections.abc import Callable, Sequence

from torch import Tensor, nn

Step = Callable[[Tensor], Tensor]


class Network(nn.Module):
    """Images [n, 3, h, w] to features [n, d], in groups of layers that mixup can come between."""

    def groups(self) -> Sequence[Step]:
        """Three at least."""
        raise NotImplementedError

    def finish(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))

    def forward(self, x: Tensor, mix: Step | None = None, after: int = 0) -> Tensor:
        """`mix` is applied to the output of the group numbered `after`; 0 is the input."""
        for number, group in enumerate([*self.groups(), self.finish]):
            x = group(mix(x) if mix and number == after else x)
        return x


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    """With no bias, which the batch norm that follows would cancel."""
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)


def start_as_he(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out")
