"""CSV and TSV tables."""

import math
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastfsl.data import limits
from fastfsl.data.readers.columns import Roles, as_typed, assign
from fastfsl.data.readers.dialect import Dialect, find_dialect, lines, number
from fastfsl.data.readers.rows import Request, Rows, plain
from fastfsl.optional import library

_BLOCK_BYTES = 1 << 25  # which must hold a line


def read_delimited(path: Path, request: Request) -> Rows:
    limits.check_size("its content", path.stat().st_size)
    try:
        return _read(path, request)
    except UnicodeDecodeError:
        raise ValueError(
            "it is neither UTF-8 text nor of a known format. If it is a table, save it as "
            "CSV UTF-8."
        ) from None


def _read(path: Path, request: Request) -> Rows:
    dialect = find_dialect(path)
    roles = assign(dialect.columns, request)
    limits.check_width(len(roles.features))
    label = roles.label if request.labelled else None
    arrow = library("pyarrow", "pyarrow", "formats")
    try:
        table = _table(arrow, path, dialect, roles)
    except arrow.ArrowInvalid as error:
        _explain(path, dialect, roles, label, str(error)[:200])
    if any(table[i].null_count for i in roles.features):
        filled = _filled(table)
        # With no label or name, a row is known by its place, and may be one of missing values.
        if len(roles.features) == table.num_columns and (filled[1:] > filled[:-1]).any():
            raise ValueError(
                f"its row {filled.argmin():,} of data, counted from 0, has only empty cells. Fill "
                "or remove it."
            )
        table = table.filter(filled)
    x = np.empty((len(table), len(roles.features)), np.float32)
    done = 0
    for batch in table.select(roles.features).to_batches():
        if any(column.null_count for column in batch.columns):
            _explain(path, dialect, roles, label, "a cell is empty")
        x[done : done + len(batch)] = np.stack([own.to_numpy() for own in batch.columns]).T
        done += len(batch)
    y = None
    if label is not None:
        coded = table[label].combine_chunks().dictionary_encode()
        y = as_typed(coded.indices.to_numpy(), coded.dictionary.to_pylist())
        if y.dtype.kind == "U" and (y == "").any():
            _explain(path, dialect, roles, label, "a label is empty")
        if y.dtype.kind == "U" and (y == dialect.columns[label].name).any():
            _check_lines(path, dialect, roles, label)  # a header of numbers would pass for a row
    if not np.isfinite(x).all():
        _check_lines(path, dialect, roles, label)
    if y is not None and _ends_in_totals(x, y):
        raise ValueError(f"its last row, {str(y[-1])!r}, holds the columns' sums. Remove that row.")
    names = None if roles.name is None else [own.strip() for own in table[roles.name].to_pylist()]
    columns = tuple(dialect.columns[i].name for i in roles.features) if dialect.headed else None
    return Rows(x, y, names if names and any(names) else None, columns, roles.notes)


def _ends_in_totals(x: NDArray[np.float32], y: NDArray[Any]) -> bool:
    if len(y) < 3 or plain(y[-1]) not in ("total", "totals", "grandtotal", "sum"):
        return False
    return np.allclose(x[:-1].sum(0, np.float64), x[-1], 1e-3, 1e-2)


def _table(arrow: Any, path: Path, dialect: Dialect, roles: Roles) -> Any:
    csv = library("pyarrow.csv", "pyarrow", "formats")
    types = {str(i): arrow.string() for i in range(len(dialect.columns))}
    types |= {str(i): arrow.float32() for i in roles.features}

    def odd_row(row: Any) -> str:
        return "error" if row.text.strip(dialect.delimiter + ' \t"') else "skip"

    with arrow.OSFile(str(path)) as file:  # given a name, it would unpack by the suffix
        return csv.read_csv(
            file,
            csv.ReadOptions(
                column_names=list(types), skip_rows=dialect.skipped, block_size=_BLOCK_BYTES
            ),
            csv.ParseOptions(
                delimiter=dialect.delimiter, newlines_in_values=True, invalid_row_handler=odd_row
            ),
            csv.ConvertOptions(
                column_types=types, null_values=["", " "], decimal_point=dialect.decimal
            ),
        )


def _filled(table: Any) -> NDArray[np.bool_]:
    """Which rows are more than delimiters."""
    filled = np.zeros(len(table), bool)
    for column in table.columns:
        if column.type == "string":
            filled |= [bool(cell.strip()) for cell in column.to_pylist()]
        else:
            filled |= np.array(column.is_valid())
    return filled


def _explain(path: Path, dialect: Dialect, roles: Roles, label: int | None, cause: str) -> NoReturn:
    _check_lines(path, dialect, roles, label)
    raise ValueError(f"it is not a whole table: {cause}.")


def _check_lines(path: Path, dialect: Dialect, roles: Roles, label: int | None) -> None:
    """Reads the table again, slowly, for the line of its first fault."""
    width, header = len(dialect.columns), [column.name for column in dialect.columns]
    with path.open(encoding="utf-8-sig", newline="") as file:
        for line, cells in lines(file, dialect.delimiter):
            if line <= dialect.skipped:
                continue
            if len(cells) != width:
                raise ValueError(
                    f"its rows are ragged, or it is cut off: line {line:,} has {len(cells):,} "
                    f"cells, and the others have {width:,}. Repair or remove that line."
                )
            if cells == header:
                raise ValueError(f"line {line:,} repeats the header. Remove that line.")
            for i in roles.features if label is None else (label, *roles.features):
                place = f"line {line:,}, column {dialect.columns[i].name!r}"
                if not cells[i]:
                    raise ValueError(f"{place} is an empty cell. Fill it, or remove that line.")
                value = 0 if i == label else number(cells[i], dialect.decimal)
                if value is None or not math.isfinite(value):
                    raise ValueError(
                        f"{place} holds {cells[i][:40]!r}, which is not a number such as "
                        f"-1234{dialect.decimal}5. Repair it, or remove that line or column."
                    )
