"""Which columns of a table are features, which is the label, and which names the row."""

import collections
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfsl.data.errors import listing
from fastfsl.data.readers.rows import LABEL_NAMES, LABELS_OPTION, Request, plain

UNNAMED = "column {}"  # in a table with no header
_THING = "(file|image|img|item|sample|row|record|example|instance|photo)"
_IDENTIFIER = re.compile(
    rf"{_THING}?(u?u?id|index|idx|no|nr|num|number|(file)?(name|path)|url)?|{_THING}file|fname"
    r"|unnamed\d+|(index)?level\d|(s|sl|sr|serial)(no|number)"
)
_ENDS_IN_ID = re.compile(r".*([\W_](?i:id)|[a-z]I[Dd])")
_LEAST_SERIES = 4  # columns such as f0, f1, ... that show what the features are called
_LEAST_COUNTED = 4  # rows


@dataclass(frozen=True)
class Column:
    name: str
    numeric: bool
    sample: Sequence[Any]  # its first values, as floats if it is numeric; none if they are lists


@dataclass(frozen=True)
class Roles:
    """Positions among the columns."""

    features: list[int]
    label: int | None
    name: int | None
    notes: tuple[str, ...]


def assign(columns: Sequence[Column], request: Request) -> Roles:
    series = _series(columns)
    rivals = _label_columns(columns)
    label, notes = _label(columns, rivals, series, request)
    rest = [i for i in range(len(columns)) if i != label and i not in rivals]
    ids = [i for i in rest if i not in series and _is_identifier(columns[i])]
    rest = [i for i in rest if i not in ids]
    if rest and rest[0] not in series and _is_index(*(columns[i] for i in rest)):
        ids.append(rest[0])
    features = [i for i in rest if i in series or (i not in ids and _measures(columns[i], series))]
    features = _asked_for(columns, request) or features
    if not features:
        raise ValueError(
            f"it has no columns of numbers to take as features, only {_names(columns)}. Give "
            "each feature a column."
        )
    # Of several, a file name says more than a number does.
    filled = [i for i in ids if set(columns[i].sample) - {"", None}]
    name = min(filled, key=lambda i: (columns[i].numeric, not plain(columns[i].name)), default=None)
    left = sorted(set(range(len(columns))) - {*features, label, name})
    if told := [columns[i] for i in left if columns[i].name]:
        notes += (f"not read as features: {_names(told)}",)
    return Roles(features, label, name, notes)


def _asked_for(columns: Sequence[Column], request: Request) -> list[int]:
    """The features that the request names, if the table has them all: a few rows may not show
    by themselves which columns those are."""
    names = [column.name.casefold() for column in columns]
    if request.columns is None:
        unheaded = names[0] == UNNAMED.format(1) and all(map(_is_scalar, columns))
        return list(range(len(names))) if unheaded and len(names) == request.width else []
    wanted = {name.casefold() for name in request.columns}
    found = [i for i, name in enumerate(names) if name in wanted and columns[i].numeric]
    return found if len(found) == len(request.columns) else []


def as_typed(codes: NDArray[Any], texts: Sequence[str]) -> NDArray[Any]:
    """Labels, each a code into `texts`. They are integers only if that changes no spelling."""
    labels = np.array([text.strip() for text in texts])
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in labels):
        labels = labels.astype(np.int64)
    return labels[codes]  # type: ignore[no-any-return]


def _label_columns(columns: Sequence[Column]) -> list[int]:
    """Any of them would give the class away, so none is a feature."""
    names = [plain(column.name) for column in columns]
    found = [i for i, name in enumerate(names) if name in LABEL_NAMES]
    # y may also be a coordinate.
    has_x = any(name == "x" and _is_scalar(own) for name, own in zip(names, columns, strict=True))
    found = [i for i in found if names[i] != "y" or not (has_x or _has_fractions(columns[i]))]
    return sorted(found, key=lambda i: LABEL_NAMES.index(names[i]))


def _label(
    columns: Sequence[Column], rivals: list[int], series: set[int], request: Request
) -> tuple[int | None, tuple[str, ...]]:
    advice = f"Name the column of labels with {LABELS_OPTION}."
    if request.labels:
        wanted = request.labels.strip().casefold()
        found = [i for i, column in enumerate(columns) if column.name.casefold() == wanted]
        if not found and request.labelled:
            raise ValueError(f"it has no column {request.labels!r}, but {_names(columns)}.")
        return (found[0] if found else None), ()
    if not request.labelled:
        return None, ()
    if len({_grouping(columns[i]) for i in rivals}) > 1:
        raise ValueError(f"each of {_names(columns[i] for i in rivals)} may be the label. {advice}")
    if rivals:
        return rivals[0], ()
    texts = [
        i
        for i, column in enumerate(columns)
        if not (column.numeric or i in series or (column.name and _is_identifier(column)))
        and 0 < len(set(column.sample) - {"", None}) < len(column.sample)
    ]
    if len(texts) != 1:
        raise ValueError(f"none of its columns is called 'label': {_names(columns)}. {advice}")
    return texts[0], (f"the labels are the column {columns[texts[0]].name!r}",)


def _series(columns: Sequence[Column]) -> set[int]:
    """The columns that differ from several others only in a number, if most do."""
    stems = [re.sub(r"\d+", "0", column.name.casefold()) for column in columns]
    counts = collections.Counter(s for s in stems if "0" in s and s != UNNAMED.format(0))
    counts = collections.Counter({stem: n for stem, n in counts.items() if n >= _LEAST_SERIES})
    if counts.total() < len(columns) / 2:
        return set()
    # One that is empty, or NA throughout, is still a feature, and so an error.
    features = (own.numeric or len(set(own.sample)) == 1 for own in columns)
    return {i for i, feature in enumerate(features) if feature and stems[i] in counts}


def _measures(column: Column, series: set[int]) -> bool:
    """Beside a series, a column of whole numbers is bookkeeping, such as a fold or a cluster."""
    if series and _is_scalar(column) and not re.search(r"\d", column.name):
        return _has_fractions(column)
    return column.numeric


def _is_index(column: Column, *others: Column) -> bool:
    """It counts the rows; or, with no header, holds distinct whole numbers before fractions."""
    values = column.sample
    if not _is_scalar(column) or len(values) < _LEAST_COUNTED or _has_fractions(column):
        return False
    if values[0] in (0, 1) and all(value == values[0] + row for row, value in enumerate(values)):
        return True
    distinct = column.name == UNNAMED.format(1) and len(set(values)) == len(values)
    return distinct and any(map(_has_fractions, others))


def _is_identifier(column: Column) -> bool:
    named = _IDENTIFIER.fullmatch(plain(column.name)) or _ENDS_IN_ID.fullmatch(column.name)
    return bool(named and column.sample and (column.name or not _has_fractions(column)))


def _has_fractions(column: Column) -> bool:
    return column.numeric and not all(own is None or own.is_integer() for own in column.sample)


def _is_scalar(column: Column) -> bool:
    return column.numeric and len(column.sample) > 0


def _grouping(column: Column) -> tuple[int, ...]:
    seen: dict[Any, int] = {}
    return tuple(seen.setdefault(value, len(seen)) for value in column.sample)


def _names(columns: Iterable[Column]) -> str:
    return listing(column.name for column in columns)
