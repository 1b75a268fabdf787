"""RFS-simple (Tian et al., 2020): plain classification of the base classes."""

from dataclasses import replace

from torch import Tensor, nn

from fastfsl.vision.augmentation import Augmentation
from fastfsl.vision.backbone import Backbone, Preprocessing
from fastfsl.vision.recipes.recipe import Objective, Recipe, Stage, drops, sgd
from fastfsl.vision.sampling import Shuffled

_CIFAR = Preprocessing(mean=(0.5071, 0.4867, 0.4408), std=(0.2675, 0.2565, 0.2761))


class Classification(Objective):
    def __init__(self, backbone: Backbone, width: int, classes: int) -> None:
        super().__init__(backbone, width, classes)
        self.head = nn.Linear(width, classes)

    def forward(self, pixels: Tensor, y: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.head(self.backbone(pixels)), y)


def recipe(size: int) -> Recipe:
    augmentation = Augmentation(padding=4 if size <= 32 else 8, flip=True, jitter=0.4)
    stage = Stage(
        "classes", Classification, Shuffled(64), augmentation, sgd, 0.05, 100, drops(0.6, 0.8)
    )
    return Recipe(
        "resnet12", replace(_CIFAR if size <= 32 else Preprocessing(), size=size), (stage,)
    )
