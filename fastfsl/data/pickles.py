"""Reads pickles of plain data. Whatever is not on the allow-list is refused, so no code runs."""

import collections
import io
import pickle
import re
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

from fastfsl.data.errors import RefusedError, naming, whole


def read_pickle(path: Path) -> Any:
    with naming(path):
        return unpickle(path)


def unpickle(path: Path) -> Any:
    with path.open("rb") as file, whole("pickle"):
        return _Unpickler(file, encoding="latin1").load()  # which Python 2's arrays need


def untorch(file: IO[bytes]) -> Any:
    """What `torch.save` wrote, through torch's own allow-list."""
    with whole("torch file"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Detected pickle protocol")
        try:
            return torch.load(file, "cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            refused = re.search(r"GLOBAL (\S+)", str(error))
            if refused and file.read(1):  # else it ends in the middle of that name
                raise RefusedError(refused[1]) from None
            raise pickle.UnpicklingError("torch does not know its content") from None


def _plain_dtype(code: str, *flags: Any) -> Any:
    if np.dtype(code).kind not in "biufSU":
        raise RefusedError(f"an array of the type {np.dtype(code)}")
    return np.dtype(code).newbyteorder("=")  # a copy, since the pickle goes on to set its state


def _tensor(storage: Any, offset: int, shape: Any, strides: Any, *training: Any) -> torch.Tensor:
    """Unlike torch's own, it refuses a view that reaches past its storage."""
    return torch.empty(0, dtype=storage.dtype).set_(storage).as_strided(shape, strides, offset)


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
    "torch.storage._load_from_bytes": lambda stored: untorch(io.BytesIO(stored)),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        known = f"{module}.{name}".replace("numpy.core.", "numpy._core.")  # NumPy 1's spelling
        if known not in _ALLOWED:
            raise RefusedError(f"{module}.{name}")
        return _ALLOWED[known]
