"""Reads pickles of plain data. Whatever is not on the allow-list is refused, so no code runs."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

_ALLOWED = {
    "numpy.ndarray",
    "numpy._core.multiarray._reconstruct",
    "numpy._core.multiarray.scalar",
    "numpy._core.numeric._frombuffer",
    "collections.OrderedDict",
    "collections.defaultdict",
    "builtins.list",
    "__builtin__.list",
    "_codecs.encode",
}


class _RefusedError(Exception):
    pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("numpy", "dtype"):
            return _plain_dtype
        if f"{module}.{name}".replace("numpy.core.", "numpy._core.") not in _ALLOWED:  # NumPy 1
            raise _RefusedError(f"{module}.{name}")
        return super().find_class(module, name)


def _plain_dtype(code: str, *flags: Any) -> Any:
    if np.dtype(code).kind not in "biufSU":
        raise _RefusedError(f"an array of the type {np.dtype(code)}")
    return np.dtype(code).newbyteorder("=")  # a copy, since the pickle goes on to set its state


def read_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return _Unpickler(file, encoding="latin1").load()  # which Python 2's arrays need
        except _RefusedError as refused:
            raise ValueError(
                f"{path} holds {refused}, which could run code and is not read. Save only plain "
                "arrays, lists and dicts."
            ) from None
        except Exception as error:  # a damaged pickle can raise anything
            raise ValueError(f"{path} is not a whole pickle: {error}.") from None
