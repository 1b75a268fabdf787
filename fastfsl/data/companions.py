"""The file of labels that goes with a file that holds nothing but features."""

import re
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from fastfsl.data.errors import naming
from fastfsl.data.features import as_array
from fastfsl.data.readers import reader_of
from fastfsl.data.readers.delimited import read_delimited
from fastfsl.data.readers.label_lines import read_label_lines
from fastfsl.data.readers.rows import Request

FEATURE_WORDS = "features|feature|feats|feat|embeddings|embedding|emb|data|keys|x|f"
LABEL_WORDS = "labels|label|targets|values|y|l"


def word(choices: str) -> str:
    """A pattern for one of them as a whole word of a file's name, in lower case."""
    return rf"(?<![a-z0-9])(?:{choices})(?![a-z0-9])"


def labels_beside(path: Path) -> Path | None:
    """Such as test_l.pt for test_f.pt, y_val.npy for X_val.npy, or a_labels.txt for a.npy."""
    stem = path.stem.lower()
    patterns = [rf"({re.escape(stem)}[-_.]labels?|labels?[-_.]{re.escape(stem)})"] + [
        f"{re.escape(stem[: found.start()])}({LABEL_WORDS}){re.escape(stem[found.end() :])}"
        for found in re.finditer(word(FEATURE_WORDS), stem)
    ]
    files = [
        f for f in sorted(path.parent.iterdir()) if re.fullmatch("|".join(patterns), f.stem.lower())
    ]
    found = [file for file in files if file.suffix == path.suffix] or files
    if len(found) > 1:
        raise ValueError(f"Both {found[0]} and {found[1].name} may hold its labels. Move one.")
    return found[0] if found else None


def read_labels(path: Path, count: int) -> NDArray[Any]:
    """An array, or text with a label a line. There should be `count`."""
    with naming(path):
        reader = reader_of(path)
        if reader is read_delimited:
            return read_label_lines(path, count)
        return as_array(reader(path, Request(labelled=False)).x)
