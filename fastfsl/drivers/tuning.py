"""The outcome of `tune`."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from torch import Tensor

from fastfsl import plots
from fastfsl.evaluation.result import ci95
from fastfsl.files import PathLike
from fastfsl.methods import Method, Range
from fastfsl.methods.registry import save_method
from fastfsl.tables import Table, percent, points
from fastfsl.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Step:
    """One proposal. The accuracies are estimates, from the episodes that each setting needed."""

    settings: dict[str, Any]
    accuracy: float
    episodes: int
    temperature: float
    threshold: float  # the least gain over the current settings that would be accepted
    accepted: bool
    current_accuracy: float  # after this step
    best_accuracy: float


@dataclass(frozen=True, eq=False, repr=False)
class Search:
    """One method's annealing, and its confirmation on episodes that the annealing never saw."""

    start: Method
    winner: Method
    ranges: dict[str, Range]
    start_estimate: float  # the start's accuracy, on the footing of the history's
    history: list[Step]
    unsure: int  # proposals that the bound on episodes cut short
    start_scores: Tensor  # float64 [E], each fresh episode's accuracy
    winner_scores: Tensor
    episodes_evaluated: int
    backend: str

    @property
    def gain(self) -> float:
        """The winner's accuracy less the start's."""
        return float((self.winner_scores - self.start_scores).numpy().mean())

    @property
    def gain_ci95(self) -> float:
        return ci95(self.winner_scores - self.start_scores)

    @property
    def method(self) -> Method:
        return self.winner if self.gain > 0 else self.start

    @property
    def scores(self) -> Tensor:
        return self.winner_scores if self.gain > 0 else self.start_scores

    @property
    def accuracy(self) -> float:
        return float(self.scores.numpy().mean())

    @property
    def notes(self) -> list[str]:
        name, notes = self.start.describe(), []
        if self.history and self.method is self.start:
            notes.append(f"{name} keeps its settings: the search found none that did better")
        if self.unsure:
            notes.append(
                f"{self.unsure} late proposals of {name} were judged on fewer episodes than they "
                "needed, to bound the cost; more queries would make each episode less noisy"
            )
        return notes

    def trace(self, title: str) -> plots.Trace:
        columns = ("accuracy", "accepted", "current_accuracy", "best_accuracy")
        return plots.Trace(
            title,
            self.start_estimate,
            *([getattr(s, name) for s in self.history] for name in columns),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "method": self.method.name,
            "settings": self.method.settings(),
            "accuracy": self.accuracy,
            "ci95": ci95(self.scores),
            "start": self.start.settings(),
            "winner": self.winner.settings(),
            "gain": self.gain,
            "gain_ci95": self.gain_ci95,
            "ranges": {name: asdict(span) for name, span in self.ranges.items()},
            "backend": self.backend,
            "history": [asdict(step) for step in self.history],
        }


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    searches: list[Search]  # one a method, in the order given
    task: dict[str, Any]  # the settings of the call
    seconds: float
    notes: tuple[str, ...]

    @property
    def best(self) -> Search:
        return max(self.searches, key=lambda search: search.accuracy)

    @property
    def method(self) -> Method:
        """The tuned method, for `evaluate`."""
        return self.best.method

    @property
    def accuracy(self) -> float:
        """That of `method`, on fresh val episodes."""
        return self.best.accuracy

    @property
    def history(self) -> list[Step]:
        return self.best.history

    @property
    def episodes_evaluated(self) -> int:
        return sum(search.episodes_evaluated for search in self.searches)

    def save(self, path: PathLike) -> None:
        """Writes the tuned method as JSON, which any call then takes in place of a method."""
        about = {**self.task, "val_accuracy": self.accuracy, "notes": list(self.notes)}
        save_method(self.method, path, tuned=about, version=__version__)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The annealing trace of each method."""
        traces = [s.trace(s.start.describe()) for s in self.searches if s.history]
        return plots.save(plots.annealing(traces, self._title()), path)

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.best.to_dict(),
            **self.task,
            "episodes_evaluated": self.episodes_evaluated,
            "others": [search.to_dict() for search in self.searches if search is not self.best],
            "seconds": self.seconds,
            "notes": list(self.notes),
            "version": __version__,
        }

    def _title(self) -> str:
        return "Annealing on {way}-way {shot}-shot val episodes".format_map(self.task)

    def __repr__(self) -> str:
        rows, notes = [], list(self.notes)
        for search in self.searches:
            kept = search.method is search.start
            gain = "–" if kept else points(search.gain, search.gain_ci95)
            rows.append(
                [search.method.describe(), percent(search.accuracy, ci95(search.scores)), gain]
            )
        if len(rows) > 1:
            notes.insert(0, f"the best is {self.method.describe()}")
        title = (
            f"{self._title()}: {self.episodes_evaluated:,} scored in {self.seconds:.1f} s\n"
            f"Accuracy in % on {self.task['episodes']:,} fresh ones, ± the 95% interval"
        )
        return Table(title, ["tuned method", "accuracy", "gain over start"], rows, notes).text()
