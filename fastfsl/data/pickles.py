"""Reads pickles of plain data. Whatever is not on the allow-list is refused, so no code runs."""

import collections
import io
import pickle
import re
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch

from fastfsl.data.errors import RefusedError, naming, whole


def read_pickle(path: Path) -> Any:
    with naming(path):
        return unpickle(path)


def unpickle(path: Path) -> Any:
    with path.open("rb") as file, whole("pickle"):
        return _Unpickler(file, encoding="latin1").load()  # which Python 2's arrays need


def untorch(file: BinaryIO) -> Any:
    """What `torch.save` wrote: a zip archive through torch's own allow-list, and the format of
    before torch 1.6, which torch no longer reads safely, through ours."""
    with whole("torch file"):
        is_zipped = file.read(2) == b"PK"
        file.seek(0)
        return _zipped(file) if is_zipped else _StorageUnpickler(file).load_filled()


def _zipped(file: BinaryIO) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Detected pickle protocol")
        try:
            return torch.load(file, "cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            if refused := re.search(r"GLOBAL (\S+)", str(error)):
                hint = " (a torch file must hold tensors)" * refused[1].startswith("numpy")
                raise RefusedError(refused[1] + hint) from None
            raise pickle.UnpicklingError("torch does not know its content") from None


def _plain_dtype(code: str, *flags: Any) -> Any:
    if np.dtype(code).kind not in "biufSU":
        raise RefusedError(f"an array of the type {np.dtype(code)}")
    return np.dtype(code).newbyteorder("=")  # a copy, since the pickle goes on to set its state


def _tensor(storage: Any, offset: int, shape: Any, strides: Any, *training: Any) -> torch.Tensor:
    """Unlike torch's own, it refuses a view that reaches past its storage."""
    return torch.as_strided(storage, shape, strides, offset)


# Several stand in for the real thing, which would do more than rebuild data.
_ALLOWED: dict[str, Any] = {
    "numpy.dtype": _plain_dtype,
    "numpy.ndarray": None,  # only ever an argument of _reconstruct
    "numpy._core.multiarray._reconstruct": lambda *_: np.empty(0, np.int8),
    "numpy._core.multiarray.scalar": np.int8(0).__reduce__()[0],
    "numpy._core.numeric._frombuffer": np.empty(1).__reduce_ex__(5)[0],
    "collections.OrderedDict": collections.OrderedDict,
    "collections.defaultdict": collections.defaultdict,
    "builtins.list": list,
    "__builtin__.list": list,
    "_codecs.encode": lambda text, encoding: text.encode("latin1"),
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda tensor, *training: tensor,
    "torch.storage._load_from_bytes": lambda stored: untorch(io.BytesIO(stored)),
    "torch.BFloat16Storage": torch.bfloat16,
    "torch.BoolStorage": torch.bool,
    "torch.ByteStorage": torch.uint8,
    "torch.CharStorage": torch.int8,
    "torch.DoubleStorage": torch.float64,
    "torch.FloatStorage": torch.float32,
    "torch.HalfStorage": torch.float16,
    "torch.IntStorage": torch.int32,
    "torch.LongStorage": torch.int64,
    "torch.ShortStorage": torch.int16,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        known = f"{module}.{name}".replace("numpy.core.", "numpy._core.")  # NumPy 1's spelling
        if known not in _ALLOWED:
            raise RefusedError(f"{module}.{name}")
        return _ALLOWED[known]


class _StorageUnpickler(_Unpickler):
    """torch's old format, which a plain pickle also uses for each tensor: three pickles of header,
    the content, the keys of its storages, and then each storage's length and values."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file, encoding="latin1")
        self._file, self._unclaimed = file, file.seek(0, io.SEEK_END)
        self._storages: dict[str, torch.Tensor] = {}
        file.seek(0)

    def persistent_load(self, reference: Any) -> torch.Tensor:
        _, dtype, key, _device, length, view = reference
        if key not in self._storages:
            self._unclaimed -= length * dtype.itemsize
            if self._unclaimed < 0:
                raise EOFError("its tensors are larger than the file")
            self._storages[key] = torch.empty(length, dtype=dtype, device="cpu")
        if view is not None:
            raise pickle.UnpicklingError("it has the storage views of torch 0.3")
        return self._storages[key]

    def load_filled(self) -> Any:
        for _ in range(3):
            _Unpickler(self._file).load()
        content = self.load()
        for key in _Unpickler(self._file, encoding="latin1").load():
            storage, length = self._storages.pop(key), int.from_bytes(self._file.read(8), "little")
            filled = self._file.readinto(storage.view(torch.uint8).numpy())  # type: ignore[attr-defined]
            if length != len(storage) or filled != storage.nbytes:
                raise EOFError("a tensor is incomplete")
        if self._storages:
            raise EOFError("a tensor is missing")
        return content
