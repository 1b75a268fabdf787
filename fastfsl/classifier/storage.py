"""A Model as one .npz file of plain arrays, which is read without pickle."""

import io
from collections import namedtuple
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.classifier.model import Model
from fastfsl.data import limits
from fastfsl.data.errors import naming, whole
from fastfsl.files import FileKind, JsonKind, PathLike
from fastfsl.methods import Method
from fastfsl.methods.registry import METHODS, MethodLike, resolve, storable_settings
from fastfsl.ops.runtime import plain_torch
from fastfsl.version import __version__

_HEADER = JsonKind("classifier")
# A zip file ends with its members' names, and the header is the last of them.
_FILE = FileKind("classifier", rf"{_HEADER.format}\.npy")

Arrays = dict[str, NDArray[Any]]


def save_model(model: Model, path: PathLike, **about: Any) -> None:
    """`about` must be in JSON's types, and `load_model` gives it back."""
    method, classes = model.method, model.classes
    classes = np.array(classes.tolist()) if classes.dtype == object else classes
    if classes.dtype == object:
        raise ValueError(
            f"Labels of type {type(classes[0]).__name__} cannot be saved without pickle. Fit with "
            "text or numbers."
        )
    arrays: dict[str, Any] = {"classes": classes, "weight": model.weight, "bias": model.bias}
    header = {
        "method": method.name,
        "built_in": METHODS.get(method.name) is type(method),
        "settings": storable_settings(method),
        "state": _stored(method, model.state, arrays),
        "width": model.width,
        "temperature": model.temperature,
        "calibration": model.calibration,
        "about": about,
        "version": __version__,
    }
    arrays[_HEADER.format] = np.array(_HEADER.text(header).encode())
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)
    _FILE.write(path, content.getvalue())


@plain_torch()
def load_model(path: PathLike, method: MethodLike | None) -> tuple[Model, dict[str, Any]]:
    """The file only chooses among the built-in methods, so any other is given as `method`."""
    path = Path(path).expanduser()
    arrays = _read(path)
    header = _HEADER.parse(path, arrays[_HEADER.format].tobytes())
    try:
        found, state = _method(path, header, method), _restored(header["state"], arrays)
        classes, weight, bias = arrays["classes"], arrays["weight"], arrays["bias"]
        if not (weight.ndim == 2 and weight.shape[:1] == bias.shape == classes.shape):
            raise TypeError("its classes, weight and bias differ in length")
        width, temperature = header["width"], header["temperature"]
        if not (0 < width <= limits.MOST_WIDTH and 0 < temperature < np.inf):
            raise TypeError("its width or temperature is out of range")
        model = Model(
            found, state, classes, width, weight, bias, temperature, header["calibration"]
        )
        model.logits(np.ones((1, width)))  # its parts must fit each other
        return model, dict(header["about"])
    except (AttributeError, KeyError, RuntimeError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}. Save the classifier again.") from None


def _read(path: Path) -> Arrays:
    if not path.is_file():
        raise ValueError(f"There is no classifier {path}.")
    with (
        naming(path),
        whole("classifier file"),
        path.open("rb") as handle,
        np.lib.npyio.NpzFile(handle, allow_pickle=False) as file,
    ):
        arrays = dict(file) if _HEADER.format in file else None
    if arrays is None:
        raise ValueError(f"{path} is not a classifier. Give a file that save wrote.")
    return arrays


def _method(path: Path, header: dict[str, Any], given: MethodLike | None) -> Method:
    name = header["method"]
    if given is None and not (header["built_in"] and name in METHODS):
        raise ValueError(
            f"{path} was fitted with {name!r}, which is not built in. Pass its class as method."
        )
    # JSON has no tuples, and a frozen method no lists.
    settings = {n: tuple(v) if isinstance(v, list) else v for n, v in header["settings"].items()}
    found = resolve(METHODS[name] if given is None else given, **settings)
    if found.name != name:
        raise ValueError(f"{path} was fitted with {name!r}, not {found.name!r}. Pass that method.")
    return found


def _stored(method: Method, state: Any, arrays: Arrays) -> dict[str, Any]:
    """The state's outline, with its arrays moved to `arrays`."""
    if isinstance(state, Tensor | np.ndarray | np.generic):
        array = state.numpy(force=True) if isinstance(state, Tensor) else np.asarray(state)
        if array.dtype != object:
            arrays[name := f"state {len(arrays)}"] = array
            return {"tensor" if isinstance(state, Tensor) else "array": name}
    elif state is None or isinstance(state, int | float | str):
        return {"value": state}
    elif isinstance(state, tuple | list):
        items = [_stored(method, item, arrays) for item in state]
        fields = getattr(state, "_fields", None)
        return {"items": items, "fields": fields, "type": type(state).__name__}
    elif type(state) is dict:
        return {"pairs": _stored(method, list(state.items()), arrays)}
    raise ValueError(
        f"{method.name}'s state holds a {type(state).__name__}, which cannot be saved without "
        "pickle. Give the method a transform_state that returns tensors and numbers, alone or in "
        "tuples and dicts."
    )


def _restored(outline: dict[str, Any], arrays: Arrays) -> Any:
    if "tensor" in outline:
        return torch.from_numpy(arrays[outline["tensor"]])
    if "array" in outline:
        return arrays[outline["array"]]
    if "pairs" in outline:
        return dict(_restored(outline["pairs"], arrays))
    if "items" not in outline:
        return outline["value"]
    items = [_restored(item, arrays) for item in outline["items"]]
    if outline["fields"] is None:
        return items if outline["type"] == "list" else tuple(items)
    return _named_tuple(outline["type"], tuple(outline["fields"]))._make(items)


def _named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    """The latest class so defined, since it may have methods; or else a plain one."""
    known = [c for c in tuple.__subclasses__() if c.__name__ == name]
    found = [c for c in known if getattr(c, "_fields", None) == fields]
    return found[-1] if found else namedtuple(name, fields)
