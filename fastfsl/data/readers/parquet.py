"""Parquet tables. The features are a column each, or lists in one column, as easyfsl's are."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfsl.data import limits
from fastfsl.data.errors import whole
from fastfsl.data.readers.columns import Column, assign
from fastfsl.data.readers.dialect import text_column
from fastfsl.data.readers.rows import Request, Rows
from fastfsl.optional import library

_SAMPLE_ROWS = 200
_BATCH_VALUES = 1 << 21
_TILE_ROWS, _TILE_COLUMNS = 1000, 64


def read_parquet(path: Path, request: Request) -> Rows:
    arrow = library("pyarrow", "pyarrow", "formats")
    parquet = library("pyarrow.parquet", "pyarrow", "formats")
    with whole("Parquet file"):
        # The buffer keeps it from reading a whole row group, often the whole file, at once.
        file = parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16)
    with file:
        with whole("Parquet file"):
            count, schema = file.metadata.num_rows, file.schema_arrow
            sampled = [field.name for field in schema if not _is_numbered(arrow, field)]
            head: Any = next(file.iter_batches(_SAMPLE_ROWS, columns=sampled), None)
            columns = [_column(arrow, field, head) for field in schema] if count else []
        if not columns:
            raise ValueError("it has no rows.")
        roles = assign(columns, request)
        lists = [i for i in roles.features if _is_list(arrow, schema[i].type)]
        # Beside an embedding, a column of single numbers is about the item, not part of it.
        chosen = [schema[i].name for i in lists or roles.features]
        if lists and len(chosen) > 1:
            raise ValueError(f"each of {chosen} may be the features. Keep one column of lists.")
        width = len(head[chosen[0]][0].as_py() or ()) if lists else len(chosen)
        limits.check_array((count, width), 4)
        x = np.empty((count, width), np.float32)
        with np.errstate(over="ignore"):  # infinities are refused later, with their place
            (_read_lists if lists else _read_scalars)(file, chosen, x)

        def values(position: int | None) -> Any:
            if position is None:
                return None
            with whole("Parquet file"):
                column = file.read([schema[position].name])[0]
                return np.array(column.to_pylist()) if not column.null_count else column.to_pylist()

        y = values(roles.label) if request.labelled else None
        if isinstance(y, np.ndarray) and y.dtype.kind == "U":
            y = np.char.strip(y)
            if (empty := np.flatnonzero(y == "")).size:
                raise ValueError(f"the label of row {empty[0]:,} is empty. Label or drop that row.")
        return Rows(x, y, values(roles.name), None if lists else tuple(chosen), roles.notes)


def _is_list(arrow: Any, kind: Any) -> bool:
    return isinstance(kind, arrow.ListType | arrow.LargeListType | arrow.FixedSizeListType)


def _is_numbered(arrow: Any, field: Any) -> bool:
    """Floats called f0, f1, ... need no sample, which would decode the dictionary of each."""
    return arrow.types.is_floating(field.type) and re.search(r"\d", field.name) is not None


def _column(arrow: Any, field: Any, head: Any) -> Column:
    if _is_numbered(arrow, field):
        return Column(field.name.strip(), True, [0.5])  # any fraction
    listed = _is_list(arrow, field.type)
    kind = field.type.value_type if listed else field.type
    numeric = arrow.types.is_floating(kind) or arrow.types.is_integer(kind)
    sample = [] if arrow.types.is_nested(field.type) else head[field.name].to_pylist()
    if sample and all(isinstance(value, str) for value in sample):
        return text_column(field.name.strip(), sample)
    if numeric:
        sample = [None if value is None else float(value) for value in sample]
    return Column(field.name.strip(), numeric, sample)


def _read_lists(file: Any, names: list[str], x: NDArray[np.float32]) -> None:
    width, done = x.shape[1], 0
    batches = file.iter_batches(max(1, _BATCH_VALUES // max(width, 1)), columns=names)
    while done < len(x):
        with whole("Parquet file"):
            column = next(batches)[0]
        lengths = np.array(column.value_lengths().fill_null(0))
        if (odd := np.flatnonzero(lengths != width)).size:
            raise ValueError(
                f"its rows are ragged: row {done + odd[0]:,} has {lengths[odd[0]]:,} features, "
                f"and row 0 has {width:,}. Remove or repair that row."
            )
        values = column.flatten().to_numpy(zero_copy_only=False)
        x[done : done + len(column)] = values.reshape(len(column), width)
        done += len(column)


def _read_scalars(file: Any, names: list[str], x: NDArray[np.float32]) -> None:
    """A few whole columns at a time, as they are stored, turned into rows while in the cache."""
    for first in range(0, len(names), _TILE_COLUMNS):
        some = names[first : first + _TILE_COLUMNS]
        with whole("Parquet file"):
            table = file.read(some)
        columns = [_numbers(table, name, len(x)) for name in some]
        for row in range(0, len(x), _TILE_ROWS):
            tile = np.array([column[row : row + _TILE_ROWS] for column in columns], np.float32)
            place = x[row : row + _TILE_ROWS, first : first + _TILE_COLUMNS]
            place[:] = tile.T


def _numbers(table: Any, name: str, count: int) -> NDArray[Any]:
    column = table[name]
    if column.null_count:
        row = column.is_null().index(True).as_py()
        raise ValueError(f"row {row:,} has an empty cell in {name!r}. Fill or remove it.")
    values: NDArray[Any] = column.to_numpy()
    if values.dtype.kind not in "biuf":
        raise ValueError(f"the column {name!r} holds {column.type}. Save it as numbers.")
    if len(values) != count:
        raise ValueError(f"it is damaged: {name!r} has {len(values):,} of its {count:,} rows.")
    return values
