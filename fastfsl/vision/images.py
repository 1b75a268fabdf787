"""Labelled images, one split and a whole dataset."""

import copy
import itertools
import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fastfsl.data.features import as_labels
from fastfsl.data.validation import held_out_rows
from fastfsl.vision.decoding import check_file, decode

DEALT = "the classes were divided at random"
_SAMPLED = 64


class Images:
    """One split. Each of `sources` is a path, a file's bytes, or uint8 pixels [h, w, 3] or [h, w];
    an array [n, h, w, 3] will do. Nothing is decoded until it is read."""

    def __init__(self, sources: Any, y: Any, names: Sequence[str] | None = None) -> None:
        self.y = as_labels(y)
        if not len(sources) == len(self.y) > 0:
            raise ValueError(
                f"There are {len(sources):,} images and {len(self.y):,} labels. Give one label an "
                "image, and one image at least."
            )
        self.are_files = isinstance(sources[0], str | os.PathLike)
        self._sources = [os.fspath(path) for path in sources] if self.are_files else sources
        self._rows = np.arange(len(self.y))
        if names is None:
            names = self._sources if self.are_files else [f"#{row}" for row in self._rows]
        self.names = np.array(names, str)

    def read(self, row: int) -> Image.Image:
        """In RGB."""
        source = self._sources[self._rows[row]]
        if isinstance(source, str | bytes):
            return decode(source, source if isinstance(source, str) else self.names[row])
        pixels = np.asarray(source)
        if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)):
            raise ValueError(
                f"The image {self.names[row]} must be uint8 [h, w, 3] or [h, w], but is "
                f"{pixels.dtype} {list(pixels.shape)}."
            )
        image = Image.fromarray(pixels)
        return image if pixels.ndim == 3 else image.convert("RGB")

    def take(self, rows: Any) -> "Images":
        """Those that a slice, a mask or row numbers select."""
        taken = copy.copy(self)
        taken.y, taken.names, taken._rows = self.y[rows], self.names[rows], self._rows[rows]
        return taken

    def paths(self) -> list[str]:
        """Of the images that are files."""
        return [self._sources[row] for row in self._rows] if self.are_files else []

    def problems(self) -> list[str]:
        """What is wrong with each file that is missing, cut off or no image."""
        found = []
        for path in self.paths():
            try:
                check_file(path)
            except ValueError as error:
                found.append(str(error))
        return found

    def side(self) -> int:
        """A typical image's shorter side."""
        return int(np.median([min(self.read(row).size) for row in self._sample()]))

    def fingerprint(self) -> str:
        """Tells one split from another, by its labels, its names and some of its pixels."""
        value = zlib.crc32(self.names.tobytes(), zlib.crc32(self.y.astype(str).tobytes()))
        for row in self._sample():
            value = zlib.crc32(self.read(row).tobytes(), value)
        return f"{len(self):,} images, {value:08x}"

    def _sample(self) -> range:
        return range(0, len(self), -(-len(self) // _SAMPLED))

    @property
    def classes(self) -> NDArray[Any]:
        return np.unique(self.y)

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return f"Images({len(self):,} in {len(self.classes)} classes)"


@dataclass(frozen=True)
class ImageDataset:
    """The splits of `Dataset`, as images. Any may be absent."""

    novel: Images | None = None
    base: Images | None = None
    val: Images | None = None
    _: KW_ONLY
    name: str | None = None
    notes: tuple[str, ...] = ()  # how it was split, and what was left out
    undivided: Images | None = None  # all of them, if their classes were dealt out at random

    def __post_init__(self) -> None:
        for (one, first), (other, second) in itertools.combinations(self.splits().items(), 2):
            # Numbered labels often start again in each split.
            named = first.y.dtype.kind == second.y.dtype.kind == "U"
            classes = np.intersect1d(first.y, second.y).tolist() if named else []
            if shared := classes or sorted(set(first.paths()) & set(second.paths())):
                raise ValueError(
                    f"The {one} and {other} splits share {len(shared):,} of their "
                    f"{'classes' if classes else 'files'}, such as {shared[0]!r}, which would "
                    "leak. Keep each in one split."
                )

    def splits(self) -> dict[str, Images]:
        found = {"base": self.base, "val": self.val, "novel": self.novel}
        return {split: images for split, images in found.items() if images is not None}

    def check(self, *splits: str) -> None:
        """Names the broken files of `splits`, or of all, before any work is spent."""
        chosen = [images for s, images in self.splits().items() if s in splits or not splits]
        if problems := [problem for images in chosen for problem in images.problems()]:
            more = [f"So are {len(problems) - 5:,} more."] * (len(problems) > 5)
            raise ValueError("\n".join([*problems[:5], *more]))

    def after_training(self, used: Mapping[str, Sequence[str]]) -> "ImageDataset":
        """For a backbone that `used` these base and val classes. A random division gives way to
        that one, since another seed or one more class would deal trained classes to novel."""
        trained, whole = list(used.get("base", ())), self.undivided
        if whole is not None and 2 * np.isin(trained, whole.y.astype(str)).sum() > len(trained):
            rows = {split: np.isin(whole.y.astype(str), used[split]) for split in ("base", "val")}
            rows["novel"] = ~(rows["base"] | rows["val"])
            splits = {split: whole.take(own) for split, own in rows.items() if own.any()}
            notes = [note for note in self.notes if not note.startswith(DEALT)]
            notes.append("the classes were divided as when the backbone was trained")
            return ImageDataset(**splits, name=self.name, notes=tuple(notes), undivided=None)
        scored = [each.classes.tolist() for each in (self.val, self.novel) if each]
        if seen := sorted({label for each in scored for label in each} & set(trained)):
            note = (
                f"the backbone was trained on classes named as {len(seen)} of those in val and "
                f"novel, such as {seen[0]!r}; if they are the same, accuracies are too high"
            )
            return replace(self, notes=(*self.notes, note))
        return self

    def with_novel(self) -> "ImageDataset":
        if self.novel is None:
            raise ValueError(
                "The images have no novel or test split, which episodes are drawn from. Add one."
                + self._remarks()
            )
        return self

    def with_val(self, way: int, seed: int) -> tuple["ImageDataset", tuple[str, ...]]:
        """With some base classes as val if there is none, and a note that says so."""
        if self.val is not None:
            return self, ()
        if self.base is None:
            raise ValueError(
                "Choices are never made on the novel split, and the images have neither val nor "
                "base. Add one of them, or divide the classes with split, such as 6,2,2."
                + self._remarks()
            )
        held = held_out_rows(np.unique(self.base.y, return_inverse=True)[1], way, seed)
        base, val = self.base.take(~held), self.base.take(held)
        note = f"no val split, so {len(val.classes)} of the base classes were held out"
        return ImageDataset(self.novel, base, val, name=self.name, notes=self.notes), (note,)

    def _remarks(self) -> str:
        return "".join(f" Note: {note}." for note in self.notes)
