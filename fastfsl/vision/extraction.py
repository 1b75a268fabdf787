"""extract: images to a folder of features."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.data import Features
from fastfsl.data.dataset import SPLITS
from fastfsl.data.npz import write_npz
from fastfsl.evaluation.devices import find_device
from fastfsl.evaluation.progress import Progress, Report
from fastfsl.evaluation.ranks import Ranks
from fastfsl.files import FolderKind, JsonKind, PathLike
from fastfsl.ops import checks
from fastfsl.ops.runtime import plain_torch
from fastfsl.tables import Table
from fastfsl.version import __version__
from fastfsl.vision.allocator import reusing_memory
from fastfsl.vision.backbone import Backbone, Preprocessing
from fastfsl.vision.images import Images
from fastfsl.vision.layouts import ImageData, load_images
from fastfsl.vision.pixels import as_input, pixel_batches
from fastfsl.vision.zoo import BackboneLike, load_backbone

_RECORD = "extraction.json"
_JSON = JsonKind("extraction")
_FOLDER = FolderKind("folder of features", _RECORD, _JSON, tuple(f"{s}.npz" for s in SPLITS))
_CPU_PIXELS_A_THREAD = 1 << 16  # so that a batch's feature maps stay in the cache
_GPU_PIXELS = 1 << 22


@dataclass(frozen=True, repr=False)
class Extraction:
    """What was written. It is also the folder's path, for any call that takes data."""

    path: Path
    images: str | None
    backbone: str
    preprocessing: Preprocessing
    precision: str
    width: int
    splits: dict[str, dict[str, int]]
    notes: tuple[str, ...]
    seconds: float

    def __fspath__(self) -> str:
        return str(self.path)

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "path": str(self.path), "version": __version__}

    def __repr__(self) -> str:
        title = (
            f"{self.path}: {self.width:,} features an image, from {self.backbone} at "
            f"{self.preprocessing.size} px ({self.precision}, {self.seconds:.1f} s)"
        )
        rows = [[s, f"{n['classes']:,}", f"{n['images']:,}"] for s, n in self.splits.items()]
        return Table(title, ["split", "classes", "images"], rows, self.notes).text()


@plain_torch()
def extract(
    images: ImageData,
    backbone: BackboneLike,
    out: PathLike,
    *,
    size: int | None = None,
    root: PathLike | None = None,
    split: Sequence[float] | None = None,
    seed: int = 0,
    batch_size: int | None = None,
    workers: int | None = None,
    precision: str = "auto",
    device: str | torch.device | None = None,
    progress: bool = True,
) -> Extraction:
    """Writes every image's features, class and name to the folder `out`, which `load` reads.

    `images`, `root`, `split` and `seed` are as for `load_images`; `backbone` and `size` as for
    `load_backbone`. `precision` "auto" is bfloat16 where the hardware has it, else float32.
    """
    started, path, place = time.perf_counter(), _FOLDER.check(out), find_device(device)
    dataset = load_images(images, root=root, split=split, seed=seed)
    dataset.check()
    model = load_backbone(backbone, size=size, images=dataset).ready(place, precision)
    dataset = dataset.after_training(model.classes).with_novel()
    width, counts = model.width(), {}
    with _FOLDER.writing(path) as draft, Progress(progress) as shown, reusing_memory():
        for name, part in dataset.splits().items():
            report = shown.stage(name, len(part), "images")
            blocks = _features(part, model, report, batch_size, workers)
            write_npz(draft / f"{name}.npz", blocks, width, part.y, part.names)
            counts[name] = {"classes": len(part.classes), "images": len(part)}
        done = Extraction(
            path, dataset.name, model.name, model.preprocessing, model.precision, width, counts,
            (*dataset.notes, *model.notes), time.perf_counter() - started,
        )  # fmt: skip
        _JSON.save(draft / _RECORD, done.to_dict())
    return done


@reusing_memory()
def embed(images: Images, model: Backbone, ranks: Ranks, report: Report) -> Features:
    """In memory. The ranks share the work, and each gets it all."""
    own = images.take(ranks.share(slice(0, len(images))))
    blocks = _features(own, model, lambda done: report(done * ranks.size), None, None)
    return Features(torch.cat(ranks.exchange(torch.cat(list(blocks)))), images.y, images.names)


def features_of(pixels: NDArray[np.uint8], model: Backbone) -> Tensor:
    """Of preprocessed images [n, h, w, 3], on the model's device."""
    size, device = _good_batch_size(model), model.scale.device
    starts = range(0, len(pixels), size)
    return torch.cat([model(as_input(pixels[first : first + size], device)) for first in starts])


def _good_batch_size(model: Backbone) -> int:
    on_cpu = model.scale.is_cpu
    pixels = _CPU_PIXELS_A_THREAD * torch.get_num_threads() if on_cpu else _GPU_PIXELS
    return max(8, pixels // model.preprocessing.size**2)


def _features(
    images: Images, model: Backbone, report: Report, batch_size: int | None, workers: int | None
) -> Iterator[Tensor]:
    size = _good_batch_size(model) if batch_size is None else batch_size
    batches = pixel_batches(
        images, model.preprocessing, checks.whole_number("batch_size", size, 1), workers
    )
    done = 0
    for pixels in batches:
        block = model(as_input(pixels, model.scale.device)).cpu()
        if not (sound := (block.abs() <= checks.LARGEST_VALUE).all(1)).all():
            raise ValueError(
                f"The backbone {model.name} gives NaN or overflows on the image "
                f"{images.names[done + checks.first_position(~sound)[0]]}. Check its weights."
            )
        report(done := done + len(block))
        yield block
