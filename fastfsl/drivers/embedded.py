"""The images that `run_hft` needs, with their backbone and the features that it gives them."""

from dataclasses import dataclass

from fastfsl.data import Dataset
from fastfsl.evaluation.progress import Progress
from fastfsl.evaluation.ranks import Ranks
from fastfsl.vision import Backbone, ImageDataset, Images
from fastfsl.vision.extraction import embed


@dataclass(frozen=True)
class Embedded:
    backbone: Backbone  # our own copy, which is never trained
    images: dict[str, Images]  # val and novel
    features: Dataset  # row for row
    notes: tuple[str, ...]

    def fingerprint(self) -> list[str]:
        return [self.backbone.fingerprint(), *(each.fingerprint() for each in self.images.values())]


def embedded(
    given: ImageDataset, backbone: Backbone, way: int, seed: int, ranks: Ranks, progress: Progress
) -> Embedded:
    dataset, held = given.after_training(backbone.classes).with_novel().with_val(way, seed)
    dataset.check("val", "novel")
    images = {split: each for split, each in dataset.splits().items() if split != "base"}
    features = {
        split: embed(each, backbone, ranks, progress.stage(split, len(each), "images"))
        for split, each in images.items()
    }
    seen = (f"{note}; if the backbone has seen them, they are easier than novel" for note in held)
    notes = (*dataset.notes, *backbone.notes, *seen)
    splits = Dataset(features["novel"], val=features["val"], name=dataset.name)
    return Embedded(backbone, images, splits, notes)
