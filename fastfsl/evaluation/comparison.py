"""The outcome of `compare`, and its tables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from fastfsl import plots
from fastfsl.evaluation.exports import Exports
from fastfsl.evaluation.result import Result, ci95
from fastfsl.files import PathLike
from fastfsl.tables import BLANK, Table, csv_text, percent, points

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = (
    *("label", "shot", "accuracy", "ci95", "reference", "difference", "difference_ci95"),
    *("seconds", "method", "way", "query", "episodes", "split", "seed", "backend", "notes"),
    *("transductive", "balanced", "sampler", "dirichlet", "drop_small", "separate"),
    *("data_hash", "version"),
)
_EXPORTS = Exports(",".join(_COLUMNS[:7]))
check_table_path = _EXPORTS.check
_MARKS = {
    "transductive": ("†", "transductive: it sees all the queries of an episode at once"),
    "balanced": ("‡", "assumes as many queries of each class"),
}


@dataclass(frozen=True)
class Entry:
    """One method at one shot, beside the reference on the same episodes."""

    label: str
    result: Result
    reference: str
    difference: float  # in accuracy, from the reference
    difference_ci95: float  # half its 95% interval, from the episodes' own differences

    @classmethod
    def paired(cls, label: str, results: dict[str, Result], reference: str) -> "Entry":
        gaps = results[label].per_episode - results[reference].per_episode
        return cls(label, results[label], reference, float(gaps.numpy().mean()), ci95(gaps))

    @property
    def shot(self) -> int:
        return self.result.episodes.shot

    def to_dict(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "result"}
        return {**own, **self.result.to_dict()}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`comparison[label]`, or `comparison[label, shot]` among several shots, is an Entry."""

    entries: list[Entry]  # by method in the order given, then by shot
    shots: tuple[int, ...]
    remarks: tuple[str, ...]  # the notes that belong to no one result

    @property
    def results(self) -> list[Result]:
        return [entry.result for entry in self.entries]

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(entry.label for entry in self.entries))

    @property
    def notes(self) -> list[str]:
        owners: dict[str, dict[str, None]] = {}
        for entry in self.entries:
            for note in entry.result.notes:
                owners.setdefault(note, {})[entry.label] = None
        everyone = len(self.labels)
        notes = [n if len(o) == everyone else f"{', '.join(o)}: {n}" for n, o in owners.items()]
        return list(dict.fromkeys([*notes, *self.remarks]))

    @property
    def legend(self) -> list[str]:
        """What the marks on the labels in its tables mean."""
        used = "".join(map(self._marks, self.labels))
        return [f"{sign} {meaning}" for sign, meaning in _MARKS.values() if sign in used]

    def __getitem__(self, key: str | tuple[str, int]) -> Entry:
        found = [entry for entry in self.entries if key in (entry.label, (entry.label, entry.shot))]
        if len(found) != 1:
            known = [(entry.label, entry.shot) for entry in self.entries]
            raise KeyError(f"{key!r} does not name one entry. Use one of {known}.")
        return found[0]

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def table(self, wide: bool = False) -> Table:
        """A row for each method and shot; or, if `wide`, accuracies with a column a shot."""
        if wide:
            cells = {(e.label, e.shot): percent(e.result.accuracy, e.result.ci95) for e in self}
            return self._by_shot(self._title(), cells, self.notes)
        rows = [
            [
                self._marked(e.label),
                str(e.shot),
                percent(e.result.accuracy, e.result.ci95),
                "reference" if e.label == e.reference else points(e.difference, e.difference_ci95),
                f"{e.result.seconds:.2f}",
            ]
            for e in sorted(self.entries, key=lambda entry: self.shots.index(entry.shot))
        ]
        header = ["method", "shot", "accuracy", "paired difference", "seconds"]
        return Table(self._title(), header, rows, self.notes, self.legend)

    def to_markdown(self, *, wide: bool = False) -> str:
        return self.table(wide).markdown()

    def to_latex(self, *, wide: bool = False) -> str:
        return self.table(wide).latex()

    def to_csv(self) -> str:
        """A row for each entry, with accuracies as fractions in full precision."""
        rows = [
            {
                **e.to_dict(),
                "method": e.result.method.describe(),
                "notes": "; ".join(e.result.notes),
            }
            for e in self.entries
        ]
        return csv_text(_COLUMNS, ([row[name] for name in _COLUMNS] for row in rows))

    def to_dict(self) -> dict[str, Any]:
        results = [entry.to_dict() for entry in self.entries]
        shots = list(self.shots)
        return {"results": results, "shots": shots, "notes": self.notes, "legend": self.legend}

    def save(self, path: PathLike, *, wide: bool = False) -> None:
        """Writes CSV, Markdown, LaTeX or JSON, as the name ends in .csv, .md, .tex or .json."""
        _EXPORTS.save(path, self.to_dict, self.to_csv, lambda: self.table(wide))

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The accuracies and the paired differences, with their intervals."""
        shots: dict[int, tuple[str, list[plots.Point]]] = {}
        for e in sorted(self.entries, key=lambda entry: self.shots.index(entry.shot)):
            figures = e.result.accuracy, e.result.ci95, e.difference, e.difference_ci95
            point = plots.Point(self._marked(e.label), *figures)
            shots.setdefault(e.shot, (e.reference, []))[1].append(point)
        title = f"{self._task()}, with 95% intervals"
        return plots.save(plots.comparison(shots, title, self.legend), path)

    def _marks(self, label: str) -> str:
        methods = [entry.result.method for entry in self.entries if entry.label == label]
        return "".join(s for n, (s, _) in _MARKS.items() if any(getattr(m, n) for m in methods))

    def _marked(self, label: str) -> str:
        return f"{label} {marks}" if (marks := self._marks(label)) else label

    def _by_shot(self, title: str, cells: dict[tuple[str, int], str], notes: list[str]) -> Table:
        rows = [
            [self._marked(label), *(cells.get((label, shot), BLANK) for shot in self.shots)]
            for label in dict.fromkeys(label for label, _ in cells)
        ]
        header = ["method", *(f"{shot}-shot" for shot in self.shots)]
        return Table(title, header, rows, notes, self.legend)

    def _paper_tables(self) -> str:
        """The accuracies, the differences from one reference, and the notes."""
        others = [entry for entry in self.entries if entry.label != entry.reference]
        cells = {(e.label, e.shot): points(e.difference, e.difference_ci95) for e in others}
        title = f"Paired difference from {self.entries[0].reference}, in points"
        accuracies = replace(self.table(wide=True), notes=())
        return f"{accuracies.text()}\n\n{self._by_shot(title, cells, self.notes).text()}"

    def _task(self) -> str:
        first = self.entries[0].result
        return first.described(f"{first.episodes.way}-way ")

    def _title(self) -> str:
        return f"Accuracy in % on {self._task()}, ± the 95% interval"

    def __repr__(self) -> str:
        return self.table().text()
