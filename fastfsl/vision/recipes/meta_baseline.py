"""Meta-Baseline (Chen et al., 2021): classification, then episodes scored by cosine."""

import torch
from torch import Tensor, nn

from fastfsl.vision.augmentation import Augmentation
from fastfsl.vision.backbone import Backbone, Preprocessing
from fastfsl.vision.recipes.recipe import Objective, Recipe, Stage, drops, episode_loss, sgd
from fastfsl.vision.recipes.rfs import Classification
from fastfsl.vision.sampling import Episodic, Shuffled


class CosineEpisodes(Objective):
    """The first image of each class is its support."""

    def __init__(self, backbone: Backbone, width: int, classes: int) -> None:
        super().__init__(backbone, width, classes)
        self.temperature = nn.Parameter(torch.tensor(10.0))

    def forward(self, pixels: Tensor, y: Tensor) -> Tensor:
        x = nn.functional.normalize(self.backbone(pixels), dim=1).view(*y.shape, -1)
        return episode_loss(self.temperature * x[:, :, 1:] @ x[:, None, :, 0].mT)


def recipe(size: int) -> Recipe:
    crops = Augmentation(resized_crop=True, flip=True)
    episodes = Episodic(way=5, rows=16, episodes=4, steps=200)
    stages = (
        Stage("classes", Classification, Shuffled(128), crops, sgd, 0.1, 100, drops(0.9)),
        Stage("episodes", CosineEpisodes, episodes, Augmentation(), sgd, 0.001, 20),
    )
    return Recipe("resnet12-512", Preprocessing(size), stages)
