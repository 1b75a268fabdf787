"""Tables as text, Markdown, LaTeX and CSV. Whatever is in a cell stays text in each."""

import csv
import functools
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len

BLANK = "–"

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[*"},  # after \\, these would be read as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    BLANK: "--",
}


def percent(accuracy: float, ci95: float) -> str:
    return f"{100 * accuracy:.2f} ± {100 * ci95:.2f}"


def points(difference: float, ci95: float) -> str:
    return f"{100 * difference:+.2f} ± {100 * ci95:.2f}"


def one_line(text: str) -> str:
    """With no control character, which would break a row or command a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


@dataclass(frozen=True, repr=False)
class Table:
    """The first column holds names, and is set left; the others are set right."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    legend: Sequence[str] = ()  # what the marks in the cells mean

    def text(self) -> str:
        cells = self._cells()
        widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
        lines = []
        for row in cells:
            gaps = [" " * (w - cell_len(cell)) for w, cell in zip(widths, row, strict=True)]
            others = [gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)]
            lines.append("  ".join([row[0] + gaps[0], *others]).rstrip())
        return "\n".join([*map(one_line, self.title.split("\n")), *lines, *self._below()])

    def markdown(self) -> str:
        header, *rows = (f"| {' | '.join(map(_markdown, row))} |" for row in self._cells())
        rule = "| --- |" + " ---: |" * (len(self.header) - 1)
        table = "\n".join([header, rule, *rows])
        return (
            "\n\n".join([_markdown(self._caption()), table, *map(_markdown, self._below())]) + "\n"
        )

    def latex(self) -> str:
        """A tabular that needs no package. The title and the notes are comments."""
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in self._cells())
        lines = [f"% {line}" for line in (self._caption(), *self._notes())]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}", r"\hline", header]
        keys = [rf"\multicolumn{{{len(self.header)}}}{{l}}{{{_latex(k)}}} \\" for k in self.legend]
        return "\n".join([*lines, r"\hline", *rows, r"\hline", *keys, r"\end{tabular}", ""])

    def __repr__(self) -> str:
        return self.text()

    def _cells(self) -> list[list[str]]:
        return [[one_line(cell) for cell in row] for row in (self.header, *self.rows)]

    def _caption(self) -> str:
        return one_line(self.title.replace("\n", ". "))

    def _below(self) -> list[str]:
        return [*self.legend, *self._notes()]

    def _notes(self) -> list[str]:
        return [f"Note: {one_line(note)}." for note in self.notes]


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    return csv_lines([header]) + csv_lines(rows)


def csv_lines(rows: Iterable[Sequence[Any]]) -> str:
    """Numbers stay numbers. Text that a spreadsheet would run as a formula gets a leading '."""

    @functools.cache
    def inert(cell: str) -> str:
        return "'" * one_line(cell).lstrip().startswith(tuple("=+-@")) + one_line(cell)

    out = io.StringIO()
    cells = ([inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(out, lineterminator="\n").writerows(cells)
    return out.getvalue()


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)


def _latex(text: str) -> str:
    escaped = "".join(_LATEX.get(sign, sign) for sign in text)
    return re.sub(r"^-(?=\d)", "$-$", escaped)
