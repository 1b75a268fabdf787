"""Layouts that hold the pixels themselves: RFS's pickles and tiered-ImageNet's files."""

import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from fastfsl.data.pickles import read_pickle
from fastfsl.data.readers.arrays import npy_header
from fastfsl.vision.images import Images
from fastfsl.vision.layouts.folder import Folder, Splits, by_split_name


def pickles(folder: Folder) -> Splits:
    """train_phase_val and train_phase_test are more images of base classes, and match no name."""
    pattern = r"(?:.*_category_split_(?:train_phase_(?=train))?)?SPLIT\.pickle"
    found = {}
    for split, path in by_split_name(folder.path, pattern).items():
        content = read_pickle(path)
        found[split] = _images(path, _entry(path, content, "data"), _entry(path, content, "labels"))
    return found


def tiered(folder: Folder) -> Splits:
    found = {}
    for split, path in by_split_name(folder.path, r"SPLIT_labels\.pkl").items():
        labels = _entry(path, read_pickle(path), "labels", "label_specific")
        stem = path.name[: -len("labels.pkl")]
        arrays, encoded = (path.with_name(stem + end) for end in ("images.npz", "images_png.pkl"))
        if arrays.exists():
            found[split] = _images(arrays, _mapped(arrays), labels)
        elif encoded.exists():
            found[split] = _images(encoded, [bytes(file) for file in read_pickle(encoded)], labels)
        else:
            raise ValueError(f"{path} has neither {arrays.name} nor {encoded.name} beside it.")
    return found


def _entry(path: Path, content: Any, *keys: str) -> Any:
    for key in keys:
        if isinstance(content, dict) and key in content:
            return content[key]
    raise ValueError(f"{path} must hold a dict with the key {' or '.join(map(repr, keys))}.")


def _images(path: Path, sources: Any, labels: Any) -> Images:
    try:
        if len(sources) and isinstance(sources[0], str):
            raise ValueError("it holds text in place of pixels.")
        return Images(sources, labels, [f"{path.name}#{row}" for row in range(len(sources))])
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None


def _mapped(path: Path) -> Any:
    """The array `images`, unpacked to a temporary file, since it may be larger than memory."""
    try:
        with (
            zipfile.ZipFile(path) as archive,
            archive.open("images.npy") as member,
            tempfile.TemporaryFile() as file,
        ):
            shape, fortran, dtype = npy_header(member)
            if dtype != np.uint8:
                raise ValueError(f"they are {dtype}")
            shutil.copyfileobj(member, file, 1 << 20)
            file.flush()
            return np.memmap(file, dtype, "r", shape=shape, order="F" if fortran else "C")
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise ValueError(f"{path} is not a whole .npz file of uint8 images: {error}.") from None
