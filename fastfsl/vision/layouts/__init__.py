"""load_images: finds which layout a folder has, and divides its classes if it does not."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fastfsl.data.errors import MissingDataError
from fastfsl.files import PathLike
from fastfsl.ops import checks
from fastfsl.vision.images import DEALT, ImageDataset, Images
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
    if isinstance(source, Images | ImageDataset) and split is None:
        return source if isinstance(source, ImageDataset) else ImageDataset(source)
    found: Splits | Images
    notes: list[str]
    if isinstance(source, Images | ImageDataset):
        found, name, notes = source if isinstance(source, Images) else source.splits(), None, []
    elif isinstance(source, str | os.PathLike):
        (found, notes), name = _read(source, Path(root).expanduser() if root else None), str(source)
    else:
        raise ValueError(f"images must be a path or an ImageDataset, not {type(source).__name__}.")
    if isinstance(found, Images):
        splits = _divide(found, split, checks.seed_number(seed), notes)
        dealt = found if any(note.startswith(DEALT) for note in notes) else None
        return ImageDataset(**splits, name=name, notes=tuple(notes), undivided=dealt)
    if split is not None:
        raise ValueError(f"{name or 'The dataset'} has its own splits, so drop split={split}.")
    return ImageDataset(**found, name=name, notes=tuple(notes), undivided=None)


def _read(source: PathLike, root: Path | None) -> tuple[Splits | Images, list[str]]:
    path = Path(source).expanduser()
    if str(source) == cifar.NAME and not path.exists():
        return cifar.download(root), []
    if not path.is_dir():
        raise MissingDataError(f"There is no folder {path}. Give a folder of images, or cifar-fs.")
    folder = Folder(path, root)
    found = next(filter(None, (read(folder) for read in _READERS)), None) or folders.one(folder)
    return found, folder.notes()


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
            notes.append(f"{DEALT}, with seed {seed}")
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
