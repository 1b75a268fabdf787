"""From images to features: datasets, backbones, pretraining and extraction.

It needs the extra `vision`. The rest of the package imports it only when it is given images.
"""

from fastfsl.optional import library

library("PIL", "pillow", "vision")
for _name in ("safetensors", "torchvision", "timm"):
    library(_name, _name, "vision")

from fastfsl.vision.backbone import Backbone, Preprocessing  # noqa: E402
from fastfsl.vision.extraction import Extraction, extract  # noqa: E402
from fastfsl.vision.images import ImageDataset, Images  # noqa: E402
from fastfsl.vision.layouts import load_images  # noqa: E402
from fastfsl.vision.pretraining import Pretraining, pretrain  # noqa: E402
from fastfsl.vision.zoo import load_backbone  # noqa: E402

__all__ = [
    "Backbone",
    "Extraction",
    "ImageDataset",
    "Images",
    "Preprocessing",
    "Pretraining",
    "extract",
    "load_backbone",
    "load_images",
    "pretrain",
]
