"""The dataset that stands in when none is given. glyphs/README.md tells how it was made."""

import functools
from pathlib import Path

from fastfsl.data.dataset import SPLITS, Dataset
from fastfsl.data.reading import read_features

NOTE = "the bundled glyphs, as no data was given"
FOLDER = Path(__file__).with_name("glyphs")


class Bundled(Dataset):
    """Results on it say so."""


@functools.cache
def bundled() -> Dataset:
    return Bundled(*(read_features(FOLDER / f"{split}.npz") for split in SPLITS), name="glyphs")
