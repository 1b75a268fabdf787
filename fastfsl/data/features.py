"""One split: rows of features, and their labels."""

import copy
import threading
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.data import limits
from fastfsl.data.column_order import Columns, named_columns, reordering
from fastfsl.ops import checks
from fastfsl.ops.runtime import plain_torch, settle


class Features:
    """Rows `x` [n, d] of any float or integer type, and labels `y` [n] of any one type.

    It owns a float32 copy of the rows, checked once, so statistics cached on it stay true.
    `names` [n] may say what each row is, such as its image's file.
    """

    columns: Columns = None  # their names, if it came from a table

    def __init__(self, x: Any, y: Any, names: Any = None) -> None:
        self._keep(as_rows(x, copy=True), y, names)
        self.columns = named_columns(x)

    @classmethod
    def adopting(cls, x: Any, y: Any, names: Any = None) -> "Features":
        """Without the copy, for an `x` that nothing else holds."""
        features = cls.__new__(cls)
        features._keep(as_rows(x, copy=False), y, names)
        return features

    @plain_torch()
    def _keep(self, rows: Tensor, y: Any, names: Any) -> None:
        self._x, self._y = rows, as_labels(y)
        if len(self._y) != len(rows):
            raise ValueError(
                f"There are {len(rows):,} rows of features but {len(self._y):,} labels. "
                "Give one label a row."
            )
        self.names = None if names is None else np.array(names, str)
        if self.names is not None and self.names.shape != self._y.shape:
            raise ValueError(f"There are {len(rows):,} rows, but {self.names.size:,} names.")
        self._classes, codes, sizes = np.unique(self._y, return_inverse=True, return_counts=True)
        self._y.flags.writeable = self._classes.flags.writeable = False
        self.codes = torch.from_numpy(codes).int()  # [n] each row's position in `classes`
        self.sizes = torch.from_numpy(sizes)  # [classes] rows in each
        self.members = self.codes.argsort(stable=True).int()  # [n] row numbers, class by class
        self._forget()

    @property
    def x(self) -> Tensor:
        """The rows, float32 [n, d]."""
        if self._x._version != self._checked_version:  # someone wrote to it after all
            checks.check_finite("features", self._x)
            self._forget()
        return self._x

    @property
    def y(self) -> NDArray[Any]:
        """The labels, [n]."""
        return self._y

    @property
    def classes(self) -> NDArray[Any]:
        """The distinct labels, sorted."""
        return self._classes

    @property
    def width(self) -> int:
        return self._x.shape[1]

    def groups(self) -> tuple[Tensor, ...]:
        """Each class's row numbers."""
        return torch.split(self.members, self.sizes.tolist())

    def class_name(self, code: int) -> str:
        return repr(self._classes[code : code + 1].tolist()[0])

    def cached[Value](self, name: str, settings: Hashable, compute: Callable[[], Value]) -> Value:
        """What `compute` gives, kept until `name` is asked for with other settings."""
        self.x  # noqa: B018 - drops what has gone stale
        with self._lock:
            if name not in self._cache or self._cache[name][0] != settings:
                self._cache.pop(name, None)  # first, so that two large values never coexist
                self._cache[name] = settings, compute()
                settle(self._x.device)
            value: Value = self._cache[name][1]
            return value

    def in_order(self, columns: Columns) -> "Features":
        """These features, with their columns as another table lists them."""
        if (order := reordering(self.columns, columns)) is None:
            return self
        moved = Features.adopting(self.x[:, order], self.y, self.names)
        moved.columns = columns
        return moved

    def to(self, device: torch.device) -> "Features":
        """These features on `device`, where they then stay."""

        def move() -> Features:
            moved = copy.copy(self)
            moved._x, moved.codes = self._x.to(device), self.codes.to(device)
            moved.members = self.members.to(device)
            moved._forget()
            return moved

        return self if device == self._x.device else self.cached(f"on {device}", None, move)

    def _forget(self) -> None:
        self._cache: dict[str, tuple[Hashable, Any]] = {}
        self._lock = threading.RLock()
        self._checked_version = self._x._version

    def __len__(self) -> int:
        return len(self._y)

    def __repr__(self) -> str:
        return f"Features({len(self):,} rows, width {self.width}, {len(self._classes)} classes)"

    def __copy__(self) -> "Features":
        twin = object.__new__(Features)
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> "Features":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Features, (self._x, self._y, self.names), {"columns": self.columns}


@plain_torch()
def as_rows(x: Any, *, copy: bool) -> Tensor:
    """Checked, contiguous float32 [n, d] on the CPU."""
    given = rows = checks.numeric("features", x, "rows, d")
    limits.check_width(given.shape[1])
    # A tensor made in inference mode does not count the writes to it.
    ready = given.dtype == torch.float32 and given.is_contiguous() and not given.is_inference()
    if copy or not ready:
        limits.check_array(given.shape, 4)
        rows = torch.empty(given.shape, dtype=torch.float32, device="cpu").copy_(given)
    checks.check_finite("features", rows, original=given)
    return rows


def as_array(values: Any) -> NDArray[Any]:
    if isinstance(values, Tensor):
        values = values.detach().cpu()
        values = (values.double() if values.is_floating_point() else values).numpy()
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValueError(f"the rows are ragged, or not an array: {error}") from None


def as_labels(y: Any) -> NDArray[Any]:
    if isinstance(y, Tensor):
        y = as_array(y)
    labels = np.array(y)
    if labels.ndim != 1:
        raise ValueError(f"labels must have shape [n], but have {list(labels.shape)}.")
    is_object = labels.dtype == object
    missing = np.array([_is_missing(own) for own in labels]) if is_object else labels != labels
    if missing.any():
        raise ValueError(f"The label of row {missing.argmax()} is missing. Label or drop that row.")
    # NumPy would make 1 and "1" the same class, and cannot sort them as objects.
    if labels.dtype == object or (labels.dtype.kind in "US" and not isinstance(y, np.ndarray)):
        kinds = {"str" if isinstance(label, str) else type(label).__name__ for label in y}
        if len(kinds) > 1:
            raise ValueError(f"labels must be of one type, but mix {' and '.join(sorted(kinds))}.")
    return labels


def _is_missing(label: Any) -> bool:
    """None, NaN, or pandas's NA, which is neither equal to itself nor unequal."""
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)
