"""What `leave_one_out` and `predict` give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfsl.files import FileKind, PathLike
from fastfsl.methods import Method
from fastfsl.tables import BLANK, Table, csv_text
from fastfsl.version import __version__

_COLUMNS = ("item", "class", "probability")
_CSV = FileKind("table of predictions", rf"\A{','.join(_COLUMNS)}\n")
_Z = 1.96


@dataclass(frozen=True, eq=False, repr=False)
class ExpectedAccuracy:
    """How the support's rows were classified, each by a fit that had not seen it. A class's only
    row cannot be left out; an accuracy of no rows is None."""

    method: Method
    seed: int
    classes: NDArray[Any]  # [way]
    sizes: NDArray[np.int64]  # [way] rows in each
    confusion: NDArray[np.int64]  # [way, way] rows of each true class given each class
    mistakes: list[tuple[Any, Any, Any]]  # item, true class, class given
    notes: tuple[str, ...]

    @property
    def accuracy(self) -> float | None:
        return _share(int(self.confusion.trace()), int(self.confusion.sum()))

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's, at 95%: unlike mean ± deviation, it is not empty when every row is right."""
        if (share := self.accuracy) is None:
            return None
        pull = _Z**2 / int(self.confusion.sum())
        middle, half = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
        return max(0.0, (middle - half) / (1 + pull)), min(1.0, (middle + half) / (1 + pull))

    @property
    def per_class(self) -> dict[Any, float | None]:
        shares = map(_share, self.confusion.diagonal(), self.confusion.sum(1))
        return dict(zip(self.classes.tolist(), shares, strict=True))

    def to_dict(self) -> dict[str, Any]:
        each = zip(self.per_class.items(), self.sizes.tolist(), strict=True)
        return {
            "accuracy": self.accuracy,
            "interval": self.interval,
            "per_class": [{"class": c, "rows": n, "accuracy": share} for (c, share), n in each],
            "mistakes": [{"item": i, "class": c, "predicted": p} for i, c, p in self.mistakes],
            "method": self.method.name,
            "settings": self.method.settings(),
            "seed": self.seed,
            "notes": list(self.notes),
            "version": __version__,
        }

    def __repr__(self) -> str:
        title = f"{self.method.describe()}, {len(self.classes):,} classes: "
        if self.interval is None:
            title += "no accuracy to expect, as no class has a second row to leave out"
        else:
            low, high = map(_percent, self.interval)
            title += (
                f"expect {_percent(self.accuracy)}% accuracy (95% interval {low} to {high}), by "
                f"leave-one-out on {self.confusion.sum():,} rows"
            )
        wrong = self.confusion - np.diag(self.confusion.diagonal())
        rivals = [str(self.classes[row.argmax()]) if row.any() else "" for row in wrong]
        each = zip(self.per_class.items(), self.sizes, rivals, strict=True)
        rows = [[str(c), f"{n:,}", _percent(share), rival] for (c, share), n, rival in each]
        return Table(title, ["class", "rows", "accuracy", "mistaken for"], rows, self.notes).text()


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    items: NDArray[Any]  # [n] names, or else row numbers from 0
    labels: NDArray[Any]  # [n] the likeliest class of each
    probabilities: NDArray[np.float64]  # [n, way], in the order of `classes`
    temperature: float
    calibration: str  # where the temperature came from
    expected: ExpectedAccuracy
    inputs: tuple[PathLike, ...]  # which `save` will not replace

    @property
    def classes(self) -> NDArray[Any]:
        return self.expected.classes

    def to_csv(self) -> str:
        return csv_text(_COLUMNS, self._rows())

    def save(self, path: PathLike) -> None:
        """As a CSV file of item, class and probability."""
        # An item's name may be that of a file, in bytes that are not UTF-8.
        content = self.to_csv().encode(errors="surrogateescape")
        _CSV.write(check_csv_path(path, self.inputs), content)

    def to_dict(self) -> dict[str, Any]:
        return {
            "predictions": [dict(zip(_COLUMNS, row, strict=True)) for row in self._rows()],
            "temperature": self.temperature,
            "calibration": self.calibration,
            "expected": self.expected.to_dict(),
        }

    def _rows(self) -> list[tuple[Any, ...]]:
        columns = self.items, self.labels, self.probabilities.max(1)
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def __repr__(self) -> str:
        count, mean = len(self.items), _percent(self.probabilities.max(1).mean())
        return (
            f"{self.expected}\nLabelled {count:,} item{'s' * (count > 1)}, with a mean probability "
            f"of {mean}% (temperature by {self.calibration})."
        )


def check_csv_path(path: PathLike, inputs: Sequence[PathLike]) -> Path:
    """Refuses a path that `save` would fail on. An input may be an earlier output."""
    path = Path(path).expanduser()
    if path.suffix.lower() != ".csv":
        raise ValueError(f"Predictions are CSV, so the name must end in .csv, but is {path}.")
    given = [Path(each).expanduser() for each in inputs]
    if path.exists() and any(each.exists() and each.samefile(path) for each in given):
        raise ValueError(f"{path} is an input, and is never replaced. Choose another path.")
    return _CSV.check(path)


def _share(right: int, rows: int) -> float | None:
    return float(right / rows) if rows else None


def _percent(share: float | None) -> str:
    return BLANK if share is None else f"{100 * share:.1f}"
