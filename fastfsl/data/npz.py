"""One split as an .npz file, with the arrays `features` [n, d] and `labels` [n]."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from fastfsl.data.features import Features


def read_npz(path: Path) -> Features:
    try:
        with path.open("rb") as handle, np.lib.npyio.NpzFile(handle, allow_pickle=False) as file:
            if not {"features", "labels"} <= set(file.files):
                raise ValueError(
                    "it needs the arrays 'features' and 'labels', but holds "
                    f"{', '.join(map(repr, file.files[:10])) or 'none'}."
                )
            return Features(file["features"], file["labels"])
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{path} is not a whole .npz file: {error}.") from None
    except ValueError as error:
        if "allow_pickle" in str(error):
            raise ValueError(
                f"{path} holds pickled objects, which could run code and are not read. Save plain "
                "arrays, such as labels.astype(str)."
            ) from None
        raise ValueError(f"{path}: {error}") from None
