"""Times load against each library's own call: python -m benchmarks.reading"""

import multiprocessing
import pickle
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow.csv
import pyarrow.parquet
import safetensors.numpy
import torch
import typer

import fastfsl
from benchmarks.markdown import head, row
from tests import formats


def _npz(path: Path) -> Any:
    with np.load(path) as file:
        return dict(file)


def _hdf5(path: Path) -> Any:
    with h5py.File(path) as file:
        return {key: array[...] for key, array in file.items()}


def _pickle(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


# By the names of their writers. None of them checks a value, or joins rows into one array.
LIBRARIES: dict[str, Callable[[Path], Any]] = {
    "npz": _npz,
    "npy": np.load,
    "safetensors": safetensors.numpy.load_file,
    "closerlook": _hdf5,
    "torch": torch.load,
    "dc 4": _pickle,
    "tim": _pickle,
    "easyfsl pickle": _pickle,
    "easyfsl parquet": pyarrow.parquet.read_table,
    "parquet": pyarrow.parquet.read_table,
    "csv": pyarrow.csv.read_csv,
}
_TEXT_SHARE = 25  # a text table gets a 25th of the rows


def _write(kind: str, path: Path, rows: int, width: int) -> None:
    x = np.random.default_rng(0).random((rows, width), np.float32)
    formats.WRITERS[kind](path, x, np.arange(rows) // 1000)


def _memory(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _measure(kind: str, path: Path, ours: bool) -> tuple[float, int]:
    """CPU seconds, and the bytes that the peak of resident memory grew by."""
    read, before = fastfsl.load if ours else LIBRARIES[kind], _memory("VmRSS")
    started = time.process_time()
    kept = read(path)  # noqa: F841 - freeing it is no part of reading
    return time.process_time() - started, _memory("VmHWM") - before


def _alone(call: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, whose peak is then the call's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(call, *arguments).result()


def main(
    kinds: str = ",".join(LIBRARIES), rows: int = 500_000, width: int = 640, repeats: int = 3
) -> None:
    """The least CPU seconds from the page cache, and peak memory in arrays. Linux only."""
    head("format", "rows", "load", "library", "ratio", "memory", "library's memory")
    for kind in kinds.split(","):
        count = rows // _TEXT_SHARE if kind == "csv" else rows
        with tempfile.TemporaryDirectory() as folder:
            _alone(_write, kind, path := Path(folder, "novel.bin"), count, width)
            runs = [
                [_alone(_measure, kind, path, ours) for ours in (True, False)]
                for _ in range(repeats)
            ]
        (own, own_peak), (other, other_peak) = (
            map(min, zip(*side, strict=True)) for side in zip(*runs, strict=True)
        )
        size = 4 * count * width
        row(kind, f"{count:,}", own, other, own / other, own_peak / size, other_peak / size)


if __name__ == "__main__":
    typer.run(main)
