"""Finds the features, labels and names among arrays that have names."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from fastfsl.data.errors import listing
from fastfsl.data.npz import COLUMNS
from fastfsl.data.readers.rows import LABEL_NAMES, LABELS_OPTION, Request, Rows, plain

_FEATURES = (
    "features", "feature", "feats", "embeddings", "embedding", "allfeats", "concatfeatures", "x",
    "arr0",
)  # fmt: skip
_LABELS = (*LABEL_NAMES, "arr1")  # np.savez(file, x, y) calls them arr_0 and arr_1
_NAMES = ("filenames", "names", "paths", "files", "ids")


def names_arrays(keys: Collection[Any]) -> bool:
    """Rather than classes, one of which may well be called x."""
    names = set(map(plain, keys))
    return names <= {*_FEATURES, *_LABELS, *_NAMES} or not (names - {"x"}).isdisjoint(_FEATURES)


def from_named(keys: Collection[Any], read: Callable[[Any], Any], request: Request) -> Rows:
    """`read` is called only for the arrays that are needed."""
    features = next(iter(keys)) if len(keys) == 1 else _first(keys, _FEATURES)
    labels = _first(keys, [plain(request.labels)] if request.labels else _LABELS)
    if features is None or (labels is None and request.labelled and len(keys) > 1):
        raise ValueError(
            f"it needs the arrays 'features' and {request.labels or 'labels'!r}, but holds "
            f"{listing(keys)}. Rename them, or name the labels' array with {LABELS_OPTION}."
        )
    names = _first(keys, _NAMES)
    y = read(labels) if request.labelled and labels not in (None, features) else None
    names = None if names in (None, features, labels) else read(names)
    columns = tuple(map(str, read(COLUMNS))) if COLUMNS in keys else None
    return Rows(read(features), y, names, columns)


def _first(keys: Iterable[Any], wanted: Iterable[str]) -> Any:
    found = {plain(key): key for key in keys}
    return next((found[name] for name in wanted if name in found), None)
