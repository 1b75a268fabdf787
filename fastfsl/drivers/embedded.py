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
    dataset, held = given.with_val(way, seed)
    if dataset.novel is None or dataset.val is None:
        raise ValueError("The images have no novel or test split, which episodes are drawn from.")
    dataset.check("val", "novel")
    images = {"val": dataset.val, "novel": dataset.novel}
    features = {
        split: embed(each, backbone, ranks, progress.stage(split, len(each), "images"))
        for split, each in images.items()
    }
    seen = (f"{note}; if the backbone has seen them, they are easier than novel" for note in held)
    notes = (*dataset.notes, *backbone.notes, *seen)
    return Embedded(backbone, images, Dataset(**features, name=dataset.name), notes)
