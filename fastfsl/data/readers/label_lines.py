"""Text with the labels of another file's rows: a label a line, or a table with a column of them."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfsl.data.readers.columns import as_typed
from fastfsl.data.readers.dialect import Line, lines
from fastfsl.data.readers.rows import LABEL_NAMES, plain

_DELIMITERS = "\t;,"
_HEADERS = (*LABEL_NAMES, "0")  # the last is what pandas calls a lone column


def read_label_lines(path: Path, count: int) -> NDArray[Any]:
    try:
        text = path.read_text("utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text. Save it as that.") from None
    tables = [list(lines(text, delimiter)) for delimiter in _DELIMITERS]
    rows = max(
        tables, key=lambda table: min((len(cells) for _, cells in table[-count:]), default=0)
    )
    # Lines beyond the count can only be a title and a header.
    for position, (_, cells) in enumerate(rows[: max(0, len(rows) - count)]):
        names = [plain(cell) for cell in cells]
        if known := [name for name in _HEADERS if name in names]:
            return _column(rows[position + 1 :], names.index(known[0]), len(cells))
    if len(rows) == count and len({tuple(cells) for _, cells in rows}) < count:
        # Lines that repeat are no table with an index, so a delimiter is part of the label.
        return _column(tables[0], 0, 1)
    return _column(rows, 0, 1)


def _column(rows: list[Line], position: int, width: int) -> NDArray[Any]:
    for line, cells in rows:
        if any(cells[width:]) or not any(cells[position : position + 1]):
            raise ValueError(
                f"line {line:,} does not hold one label. Give a label a line, quoted if it has a "
                "comma, or a header that calls their column 'label'."
            )
    return as_typed(np.arange(len(rows)), [cells[position] for _, cells in rows])
