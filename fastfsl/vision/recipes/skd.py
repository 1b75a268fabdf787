"""SKD-GEN0 (Rajasegaran et al., 2020): RFS, with the rotation predicted from the class logits."""

from dataclasses import replace

from torch import Tensor, nn

from fastfsl.vision.backbone import Backbone
from fastfsl.vision.recipes import rfs
from fastfsl.vision.recipes.recipe import Objective, Recipe, drops, rotated


class RotationFromLogits(Objective):
    def __init__(self, backbone: Backbone, width: int, classes: int) -> None:
        super().__init__(backbone, width, classes)
        self.head, self.rotation = nn.Linear(width, classes), nn.Linear(classes, 4)

    def forward(self, pixels: Tensor, y: Tensor) -> Tensor:
        pixels, y, turns = rotated(pixels, y)
        logits = self.head(self.backbone(pixels))
        targets = nn.functional.one_hot(turns, 4).float()
        rotation = nn.functional.binary_cross_entropy_with_logits(self.rotation(logits), targets)
        return nn.functional.cross_entropy(logits, y) + 2 * rotation


def recipe(size: int) -> Recipe:
    plain = rfs.recipe(size)
    stage = replace(
        plain.stages[0],
        name="rotations",
        objective=RotationFromLogits,
        epochs=65,
        decay=drops(60 / 65),
    )
    return replace(plain, stages=(stage,))
