"""Files of arrays: .npy, .npz, safetensors and HDF5."""

import re
import zipfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fastfsl.data import limits
from fastfsl.data.errors import RefusedError, whole
from fastfsl.data.npz import VERSION
from fastfsl.data.readers.named import from_named
from fastfsl.data.readers.rows import Request, Rows
from fastfsl.optional import library


def read_npy(path: Path, request: Request) -> Rows:
    return Rows(_array(lambda: path.open("rb"), ".npy file"))


def read_npz(path: Path, request: Request) -> Rows:
    with zipfile.ZipFile(path) as archive:
        keys = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]

        def read(key: str) -> NDArray[Any]:
            return _array(lambda: archive.open(f"{key}.npy"), ".npz file")

        for key in keys:
            if re.fullmatch(r"fastfsl_\w+_version", key) and read(key).tolist() != VERSION:
                raise ValueError(
                    f"it has format version {read(key)}, but this fastfsl reads version "
                    f"{VERSION}. Use the fastfsl that wrote it."
                )
        return from_named(keys, read, request)


def read_safetensors(path: Path, request: Request) -> Rows:
    safetensors = library("safetensors", "safetensors", "formats")
    with whole("safetensors file"):
        file = safetensors.safe_open(
            path, "numpy", backend="pread"
        )  # a map would double the memory

    def read(key: str) -> Any:
        declared = file.get_slice(key)
        bits = re.search(r"\d+", declared.get_dtype())
        limits.check_array(declared.get_shape(), int(bits[0]) // 8 if bits else 1)
        with whole("safetensors file"):
            if declared.get_dtype().startswith(("BF", "F8")):  # which NumPy lacks
                return safetensors.safe_open(path, "pt").get_tensor(key).float()
            return file.get_tensor(key)

    with file:
        return from_named(file.keys(), read, request)


def read_hdf5(path: Path, request: Request) -> Rows:
    h5py = library("h5py", "h5py", "formats")
    with whole("HDF5 file"):
        file = h5py.File(path, "r")
    with file:
        with whole("HDF5 file"):
            arrays = {key: own for key, own in file.items() if isinstance(own, h5py.Dataset)}
            shapes = {key: own.shape or () for key, own in arrays.items()}
            # CloserLook and S2M2 pad to whole batches, and `count` the rows that are real.
            padded = shapes.get("count") in ((), (1,))
            count = int(arrays["count"][...].item()) if padded else None

        def read(key: str) -> Any:
            stored, *rest = shapes[key] or (0,)
            rows = stored if count is None else count
            if not 0 < rows <= stored:
                raise ValueError(f"its count is {rows:,}, and {key!r} has {stored:,} rows.")
            limits.check_array((rows, *rest), arrays[key].dtype.itemsize)
            with whole("HDF5 file"):
                return arrays[key][:rows]

        return from_named(arrays, read, request)


def npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether the order is Fortran's, and the type."""
    if np.lib.format.read_magic(file)[0] == 1:
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def _array(opened: Callable[[], AbstractContextManager[IO[bytes]]], kind: str) -> NDArray[Any]:
    with whole(kind), opened() as file:
        shape, _, dtype = npy_header(file)
    if dtype.hasobject:
        raise RefusedError("pickled objects")
    limits.check_array(shape, dtype.itemsize)
    with whole(kind), opened() as file:
        return np.lib.format.read_array(file, allow_pickle=False)
