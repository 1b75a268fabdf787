"""Parquet tables. The features are a column each, or lists in one column, as easyfsl's are."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfsl.data import limits
from fastfsl.data.errors import whole
from fastfsl.data.readers.columns import Column, assign
from fastfsl.data.readers.rows import Request, Rows
from fastfsl.optional import library

_SAMPLE_ROWS = 200
_BATCH_VALUES = 1 << 21


def read_parquet(path: Path, request: Request) -> Rows:
    arrow = library("pyarrow", "pyarrow", "formats")
    parquet = library("pyarrow.parquet", "pyarrow", "formats")
    with whole("Parquet file"):
        # The buffer keeps it from reading a whole row group, often the whole file, at once.
        file = parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16)
    with file:
        with whole("Parquet file"):
            count, head = file.metadata.num_rows, next(file.iter_batches(_SAMPLE_ROWS), None)
            columns = [_column(arrow, field, head) for field in head.schema] if head else []
        if head is None or not columns:
            raise ValueError("it has no rows.")
        roles = assign(columns, request)
        lists = [i for i in roles.features if _is_list(arrow, head[i].type)]
        # Beside an embedding, a column of single numbers is about the item, not part of it.
        chosen = [head.schema.names[i] for i in lists or roles.features]
        if lists and len(chosen) > 1:
            raise ValueError(f"each of {chosen} may be the features. Keep one column of lists.")
        width = len(head[lists[0]][0].as_py() or ()) if lists else len(chosen)
        limits.check_array((count, width), 4)
        x, done = np.empty((count, width), np.float32), 0
        batches = file.iter_batches(max(1024, _BATCH_VALUES // max(width, 1)), columns=chosen)
        while done < count:
            with whole("Parquet file"):
                batch = next(batches)
            block = _lists(batch[0], width, done) if lists else _scalars(batch, done)
            with np.errstate(over="ignore"):  # infinities are refused later, with their place
                x[done : done + len(block)] = block
            done += len(block)

        def values(position: int | None) -> Any:
            if position is None:
                return None
            with whole("Parquet file"):
                column = file.read([head.schema.names[position]])[0]
                return np.array(column.to_pylist()) if not column.null_count else column.to_pylist()

        y = values(roles.label) if request.labelled else None
        return Rows(x, y, values(roles.name), None if lists else tuple(chosen), roles.notes)


def _is_list(arrow: Any, kind: Any) -> bool:
    return isinstance(kind, arrow.ListType | arrow.LargeListType | arrow.FixedSizeListType)


def _column(arrow: Any, field: Any, head: Any) -> Column:
    listed = _is_list(arrow, field.type)
    kind = field.type.value_type if listed else field.type
    numeric = arrow.types.is_floating(kind) or arrow.types.is_integer(kind)
    sample = [] if listed else head[field.name].to_pylist()
    if numeric:
        sample = [None if value is None else float(value) for value in sample]
    return Column(field.name.strip(), numeric, sample)


def _lists(column: Any, width: int, first: int) -> NDArray[Any]:
    lengths = np.array(column.value_lengths().fill_null(0))
    if (odd := np.flatnonzero(lengths != width)).size:
        raise ValueError(
            f"its rows are ragged: row {first + odd[0]:,} has {lengths[odd[0]]:,} features, and "
            f"row 0 has {width:,}. Remove or repair that row."
        )
    values: NDArray[Any] = column.flatten().to_numpy(zero_copy_only=False)
    return values.reshape(len(column), width)


def _scalars(batch: Any, first: int) -> NDArray[Any]:
    columns = [column.to_numpy(zero_copy_only=False) for column in batch.columns]
    for name, column, values in zip(batch.schema.names, batch.columns, columns, strict=True):
        if column.null_count:
            row = first + column.is_null().index(True).as_py()
            raise ValueError(f"row {row:,} has an empty cell in {name!r}. Fill or remove it.")
        if values.dtype.kind not in "biuf":
            raise ValueError(f"the column {name!r} holds {column.type}. Save it as numbers.")
    return np.stack(columns).T
