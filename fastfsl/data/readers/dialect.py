"""How a text table was typed: its delimiter, its decimal mark, and where its header is."""

import csv
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fastfsl.data.readers.columns import UNNAMED, Column
from fastfsl.data.readers.rows import LABEL_NAMES, plain

_DELIMITERS = "\t;,| "  # the earlier wins a tie, since a comma may be a decimal mark
_HEAD_LINES, _HEAD_CHARACTERS = 200, 1 << 20
_PROBED_LINES = 12
_FEW_NUMBERS, _MANY_NUMBERS = 4, 12  # so many are all but never in order by chance
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

Line = tuple[int, list[str]]  # its number from 1, and its cells


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    decimal: str
    skipped: int  # lines before the first row of data
    columns: list[Column]
    headed: bool


def lines(text: Iterable[str], delimiter: str) -> Iterator[Line]:
    """Those that are not blank."""
    reader = csv.reader(text, delimiter=delimiter)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num:,} is no row of a table: {error}.") from None


def number(cell: str, decimal: str = ".,") -> float | None:
    """With one of the marks in `decimal`."""
    if not cell.isascii() or "_" in cell or any(m in cell for m in ".," if m not in decimal):
        return None
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def find_dialect(path: Path) -> Dialect:
    with path.open(encoding="utf-8-sig", newline="") as file:
        text, size, count = [], 0, 0
        for line in file:
            text.append(line)
            size, count = size + len(line), count + bool(line.strip(_DELIMITERS + "\r\n"))
            if count >= _HEAD_LINES or (size > _HEAD_CHARACTERS and count >= _PROBED_LINES):
                break
    delimiter = max(_DELIMITERS, key=lambda delimiter: _fit(text, delimiter))
    head = list(lines(text, delimiter))
    if not any(_numbers(cells) for _, cells in head):
        raise ValueError(
            "it is text, but has no rows of numbers. Give a table with a column for each feature."
        )
    position = _header_position([cells for _, cells in head])
    body = [cells for _, cells in head[position + 1 :]]
    if not body:
        raise ValueError("it has a header, but no rows.")
    width = statistics.mode(map(len, body))
    body = [cells for cells in body if len(cells) == width]
    headed = position >= 0 and _filled(head[position][1]) >= min(2, width)
    names = (
        _names(head[position], body) if headed else [UNNAMED.format(i + 1) for i in range(width)]
    )
    columns = [text_column(*own) for own in zip(names, zip(*body, strict=True), strict=True)]
    cells = [c for row in body for c, own in zip(row, columns, strict=True) if own.numeric]
    skipped = head[position][0] if position >= 0 else 0
    return Dialect(delimiter, _decimal(cells, delimiter), skipped, columns, headed)


def _fit(text: Sequence[str], delimiter: str) -> int:
    """The right delimiter sets the most numbers apart."""
    last = [line for line in text if line.strip()][-_PROBED_LINES:]
    rows = [line.replace('"', "").split(delimiter) for line in last]
    return sum(len(_numbers(cell.strip() for cell in row)) for row in rows if len(row) > 1)


def _header_position(rows: Sequence[list[str]]) -> int:
    """Of the rows above the data, the one most like a header; -1 if there is none."""
    some = rows[-_PROBED_LINES:]
    numbers = statistics.median_high(len(_numbers(row)) for row in some)
    filled = statistics.median_high(map(_filled, some))

    def is_above(row: list[str]) -> bool:
        own = _numbers(row)
        # pandas calls the columns of an array 0, 1, 2, ...
        if _names_a_label(row):
            own = [f"{number(cell):g}" for cell in own]  # a spreadsheet may have made 1 into 1.00
        counted = own in ([str(i + first) for i in range(len(own))] for first in (0, 1))
        is_title = 2 * len(own) <= numbers or (len(own) == 1 and _filled(row) < filled - 1)
        return counted or is_title or _is_header_of_numbers(row, rows)

    def likeness(position: int) -> tuple[bool, bool, int]:
        row = rows[position]
        return _filled(row) >= max(filled - 1, min(2, filled)), _names_a_label(row), _filled(row)

    above = len(list(itertools.takewhile(is_above, rows)))
    best = max(range(above), key=likeness, default=-1)
    return best if best < 0 or _filled(rows[best]) >= min(2, filled) else above - 1


def _is_header_of_numbers(row: list[str], rows: Sequence[list[str]]) -> bool:
    """Such as wavelengths, or pandas's numbers with some dropped: what no row of data is like."""

    def is_whole(cells: list[str]) -> bool:
        return all(value is None or value.is_integer() for value in map(number, cells))

    def is_sorted(cells: list[str]) -> bool:
        values = [value for value in map(number, cells) if value is not None]
        return sorted(set(values)) in (values, values[::-1])

    others, count = [other for other in rows if other is not row], len(_numbers(row))
    if labels := {cell for cell in row if plain(cell) in LABEL_NAMES}:
        return (is_whole(row) or is_sorted(row)) and all(map(labels.isdisjoint, others))
    others = others[-_PROBED_LINES:]
    if count < _FEW_NUMBERS or not others or not is_sorted(row) or any(map(is_sorted, others)):
        return False
    return count >= _MANY_NUMBERS or (is_whole(row) and not any(map(is_whole, others)))


def _names(header: Line, body: Sequence[list[str]]) -> list[str]:
    line, names = header[0], list(header[1])
    width = len(body[0])
    if len(names) > width and names[0] == "#":  # np.savetxt's mark of a header
        del names[0]
    while len(names) > width and not names[-1]:
        names.pop()
    while len(names) < width and not any(row[len(names)] for row in body):
        names.append("")
    if len(names) == width - 1 and len({row[0] for row in body}) == len(body):
        first = [number(row[0]) for row in body]
        if all(value is None or value.is_integer() for value in first):
            names.insert(0, "")  # R gives its column of row names no header
    if len(names) != width:
        raise ValueError(
            f"the header on line {line:,} has {len(names):,} cells, but the rows have {width:,}. "
            "Give each column a name, and quote cells that hold the delimiter."
        )
    return names


def text_column(name: str, cells: Sequence[str]) -> Column:
    """One number makes it numeric, so that a stray word among features is an error."""
    values = [number(cell) for cell in cells]
    if not any(value is not None for value in values):
        return Column(name, False, cells)
    return Column(name, True, values)


def _decimal(cells: Sequence[str], delimiter: str) -> str:
    commas = [cell for cell in cells if "," in cell and number(cell) is not None]
    points = sum("." in cell for cell in cells)
    if commas and delimiter != ";" and all(map(_THOUSANDS.fullmatch, commas)):
        raise ValueError(
            f"the comma in {commas[0]!r} may mark decimals or thousands. Save the numbers with "
            "decimal points, and no marks between thousands."
        )
    return "," if len(commas) > points or (delimiter == ";" and not points) else "."


def _names_a_label(cells: Iterable[str]) -> bool:
    return any(plain(cell) in LABEL_NAMES for cell in cells)


def _numbers(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if number(cell) is not None]


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))
