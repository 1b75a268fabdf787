"""load_images: finds which layout a folder has, and divides its classes if it does not."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fastfsl.data.loading import MissingDataError
from fastfsl.files import PathLike
from fastfsl.ops import checks
from fastfsl.vision.images import ImageDataset, Images
from fastfsl.vision.layouts import archives, cifar, folders, listings
from fastfsl.vision.layouts.folder import Folder, Splits

ImageData = ImageDataset | Images | PathLike

_SHARES = (64, 16, 20)  # as in mini-ImageNet and CIFAR-FS
_LEAST_CLASSES = 5  # for a 5-way episode
_READERS = (
    listings.csv_files,
    listings.json_files,
    archives.tiered,
    archives.pickles,
    folders.by_lists,
    folders.by_split,
)


def load_images(
    source: ImageData,
    *,
    root: PathLike | None = None,
    split: Sequence[float] | None = None,
    seed: int = 0,
) -> ImageDataset:
    """Reads a folder in any layout of docs/images.md, or "cifar-fs". No image is decoded yet.

    `root` is where the images that CSV or JSON files list now are, or where CIFAR-100 is kept.
    Classes that come undivided go to base, val and novel in the proportions `split`, by `seed`.
    """
    if isinstance(source, Images):
        source = ImageDataset(source)
    if isinstance(source, ImageDataset):
        return source
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"images must be a path or an ImageDataset, not {type(source).__name__}.")
    path, notes = Path(source).expanduser(), []
    place = None if root is None else Path(root).expanduser()
    if str(source) == cifar.NAME and not path.exists():
        found: Splits | Images = cifar.download(place)
    elif not path.is_dir():
        raise MissingDataError(f"There is no folder {path}. Give a folder of images, or cifar-fs.")
    else:
        folder = Folder(path, place)
        found = next(filter(None, (read(folder) for read in _READERS)), None) or folders.one(folder)
        notes = folder.notes()
    if isinstance(found, Images):
        found = _divide(found, split, checks.seed_number(seed), notes)
    elif split is not None:
        raise ValueError(f"{path} has its own splits, so split={split} cannot apply. Drop it.")
    _check_apart(found)
    return ImageDataset(**found, name=str(source), notes=tuple(notes))


def _divide(images: Images, shares: Sequence[float] | None, seed: int, notes: list[str]) -> Splits:
    classes = images.classes
    if shares is None and (standard := cifar.standard_split(classes)):
        chosen = standard
        notes.append("the classes are CIFAR-100's, and were divided as in CIFAR-FS")
    elif shares is None and len(classes) < 3 * _LEAST_CLASSES:
        notes.append(f"{len(classes)} classes are too few to divide, so all are novel")
        return {"novel": images}
    else:
        counts = _counts(len(classes), shares)
        # Unlike default_rng, its numbers are fixed across versions.
        shuffled = np.random.RandomState(divmod(seed, 2**32)).permutation(classes)
        parts = np.split(shuffled, np.cumsum(counts)[:2])
        chosen = dict(zip(("base", "val", "novel"), parts, strict=True))
        if len(classes) not in counts:
            notes.append(f"the classes were divided at random, with seed {seed}")
    return {s: images.take(np.isin(images.y, own)) for s, own in chosen.items() if len(own)}


def _counts(total: int, shares: Sequence[float] | None) -> list[int]:
    if shares is None:
        val, novel = (max(_LEAST_CLASSES, round(total * share / 100)) for share in _SHARES[1:])
        return [total - val - novel, val, novel]
    if len(shares) != 3 or not sum(checks.real_number("split", s, 0) for s in shares):
        raise ValueError(f"split is three shares, such as (64, 16, 20), but is {shares}.")
    ends = np.round(np.cumsum([0, *shares]) / sum(shares) * total)
    counts = [int(count) for count in np.diff(ends)]
    if any(share and not count for share, count in zip(shares, counts, strict=True)):
        raise ValueError(f"{total} classes are too few for split={shares}. Change it.")
    return counts


def _check_apart(splits: Splits) -> None:
    for (one, first), (other, second) in itertools.combinations(splits.items(), 2):
        # Numbered labels often start again in each split.
        if first.y.dtype.kind == second.y.dtype.kind == "U":
            shared = np.intersect1d(first.y, second.y).tolist()
            if shared:
                raise ValueError(
                    f"The {one} and {other} splits share {len(shared)} of their classes, such as "
                    f"{shared[0]!r}, which would leak. Keep each class in one split, or rename it."
                )
