"""S2M2_R (Mangla et al., 2020): rotations, then manifold mixup, under a cosine head."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from fastfsl.vision.augmentation import Augmentation
from fastfsl.vision.backbone import Backbone, Preprocessing
from fastfsl.vision.recipes.recipe import Objective, Recipe, Stage, adam, rotated
from fastfsl.vision.sampling import Shuffled


class CosineHead(nn.Module):
    """Twice the cosine, times a learned norm for each class."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.direction = nn.Linear(width, classes).weight
        self.norm = nn.Parameter(self.direction.detach().norm(dim=1))

    def forward(self, x: Tensor) -> Tensor:
        return 2 * self.norm * (normalize(x, dim=1) @ normalize(self.direction, dim=1).T)


class Rotations(Objective):
    def __init__(self, backbone: Backbone, width: int, classes: int) -> None:
        super().__init__(backbone, width, classes)
        self.head, self.rotation = CosineHead(width, classes), nn.Linear(width, 4)

    def forward(self, pixels: Tensor, y: Tensor) -> Tensor:
        pixels, y, turns = rotated(pixels, y)
        x = self.backbone(pixels)
        return (cross_entropy(self.head(x), y) + cross_entropy(self.rotation(x), turns)) / 2


class Mixup(Rotations):
    """Above CIFAR's size, the rotations go on for a quarter of the batch, which is shuffled."""

    def __init__(self, backbone: Backbone, width: int, classes: int) -> None:
        super().__init__(backbone, width, classes)
        self.rotates = backbone.preprocessing.size > 32
        self.rotation.requires_grad_(self.rotates)

    def forward(self, pixels: Tensor, y: Tensor) -> Tensor:
        share, after = float(torch.distributions.Beta(2.0, 2.0).sample()), int(torch.randint(4, ()))
        loss = self.mixed(pixels, y, share, torch.randperm(len(y), device=y.device), after)
        some = slice(max(1, len(y) // 4))
        return loss + super().forward(pixels[some], y[some]) if self.rotates else loss

    def mixed(
        self, pixels: Tensor, y: Tensor, share: float, partners: Tensor, after: int
    ) -> Tensor:
        x = self.backbone(pixels, mix=lambda x: x[partners].lerp(x, share), after=after)
        logits = self.head(x)
        return share * cross_entropy(logits, y) + (1 - share) * cross_entropy(logits, y[partners])


def recipe(size: int) -> Recipe:
    augmentation = Augmentation(resized_crop=True, flip=True, jitter=0.4)
    stages = (
        Stage("rotations", Rotations, Shuffled(64), augmentation, adam, 0.001, 400),
        Stage("mixup", Mixup, Shuffled(256 if size <= 32 else 64), augmentation, adam, 0.001, 100),
    )
    return Recipe("wrn28-10", Preprocessing(size, crop=1 / 1.15, mode="squash"), stages)
