"""Writes one split as an .npz file: `features` [n, d], `labels` [n], and any names."""

import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

VERSION = 1
COLUMNS = "fastfsl_columns"


def write_npz(
    path: Path,
    blocks: Iterable[Tensor],
    width: int,
    labels: NDArray[Any],
    names: NDArray[Any] | None,
    columns: tuple[str, ...] | None = None,
) -> None:
    """The features come in `blocks` of float32 rows, and are never all in memory."""
    plain = np.array(labels.tolist())  # objects would be pickled
    arrays: dict[str, Any] = {"labels": plain.astype(str) if plain.dtype == object else plain}
    if names is not None:
        arrays["file_names"] = names
    if columns is not None:
        arrays[COLUMNS] = np.array(columns)
    with path.open("xb") as file:
        np.savez(file, **arrays, fastfsl_features_version=VERSION)
    with path.open("r+b") as file:
        with (
            zipfile.ZipFile(file, "a") as archive,
            archive.open("features.npy", "w", force_zip64=True) as member,
        ):
            header = {"descr": "<f4", "fortran_order": False, "shape": (len(labels), width)}
            np.lib.format.write_array_header_1_0(member, header)
            for block in blocks:
                member.write(block.numpy().astype("<f4", copy=False).tobytes())
        file.flush()
        os.fsync(file.fileno())
