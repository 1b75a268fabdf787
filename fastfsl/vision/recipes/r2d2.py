"""R2D2 (Bertinetto et al., 2019): episodes solved by ridge regression, and trained through it."""

import torch
from torch import Tensor, nn

from fastfsl.vision.augmentation import Augmentation
from fastfsl.vision.backbone import Backbone, Preprocessing
from fastfsl.vision.recipes.recipe import Objective, Recipe, Stage, adam, episode_loss
from fastfsl.vision.sampling import Episodic

_RIDGE, _MOST_SHOT, _IMAGES = 50, 9, 240


class RidgeEpisodes(Objective):
    """The authors' learned offset is left out: it is the same for every class, so the softmax
    cancels it."""

    def __init__(self, backbone: Backbone, width: int, classes: int) -> None:
        super().__init__(backbone, width, classes)
        self.gain = nn.Parameter(torch.tensor(10.0 if backbone.preprocessing.size <= 32 else 1e-4))

    def forward(self, pixels: Tensor, y: Tensor, shot: int | None = None) -> Tensor:
        shot, way = shot or int(torch.randint(1, _MOST_SHOT + 1, ())), y.shape[1]
        x = nn.functional.pad(self.backbone(pixels), (0, 1), value=1).view(*y.shape, -1)
        support, count = x[:, :, :shot].flatten(1, 2), way * shot
        onehot = torch.eye(way, device=x.device).repeat_interleave(shot, 0).expand(len(x), -1, -1)
        gram = support @ support.mT + count * _RIDGE * torch.eye(count, device=x.device)
        weight = support.mT @ torch.cholesky_solve(onehot, torch.linalg.cholesky_ex(gram).L)
        return episode_loss(self.gain * x[:, :, shot:] @ weight[:, None])


def recipe(size: int) -> Recipe:
    way = 20 if size <= 32 else 16
    episodes = Episodic(way, rows=_IMAGES // way, episodes=1, steps=200)
    stage = Stage(
        "episodes", RidgeEpisodes, episodes, Augmentation(), adam, 0.005, 600,
        lambda epoch, epochs: 0.5 ** (epoch // 10), patience=100,
    )  # fmt: skip
    return Recipe("conv4-r2d2", Preprocessing(size, mean=(0, 0, 0), std=(1, 1, 1)), (stage,))
