"""Episodes as an .npz file: `support`, `query`, and in `about` a JSON object of all else."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfsl.data.errors import listing, whole
from fastfsl.data.readers import arrays, reader_of
from fastfsl.files import FileKind, PathLike

VERSION = 1
_VERSION_KEY = "fastfsl_episodes_version"
EPISODES_FILE = FileKind("file of episodes", rf"{_VERSION_KEY}\.npy")


def write(
    path: PathLike, support: NDArray[Any], query: NDArray[Any], about: dict[str, Any]
) -> None:
    stored: dict[str, Any] = {"about": json.dumps(about, default=repr), _VERSION_KEY: VERSION}
    np.savez(content := io.BytesIO(), support=support, query=query, **stored)
    EPISODES_FILE.write(path, content.getvalue())


def read(path: Path) -> tuple[NDArray[Any], NDArray[Any], Any]:
    """What `write` was given."""
    if reader_of(path) is not arrays.read_npz:
        raise ValueError("it is not an .npz file of episodes, as Episodes.save writes.")
    with np.load(path, allow_pickle=False) as file:
        if _VERSION_KEY not in file:
            raise ValueError(
                f"it holds {listing(file)}, and is not a file that Episodes.save wrote. For row "
                "numbers of your own, use Episodes(support, query)."
            )
        with whole("file of episodes"):
            if (version := file[_VERSION_KEY].tolist()) == VERSION:
                return file["support"], file["query"], json.loads(file["about"].item())
    raise ValueError(
        f"it has format version {version}, but this fastfsl reads version {VERSION}. Use the "
        "fastfsl that wrote it."
    )
