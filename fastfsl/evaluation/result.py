"""The outcome of one evaluation."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastfsl import plots
from fastfsl.data import Episodes
from fastfsl.data.hashes import LazyHash, short_hash
from fastfsl.data.sampling import Sampling
from fastfsl.evaluation.exports import Exports
from fastfsl.evaluation.outcomes import QUERY_COLUMNS, Labels, Outcomes
from fastfsl.files import PathLike
from fastfsl.methods import Method
from fastfsl.tables import Table, one_line
from fastfsl.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EXPORTS = Exports(",".join(QUERY_COLUMNS))
check_result_path = _EXPORTS.check


def ci95(values: Tensor) -> float:
    """Half the 95% interval of the mean of `values` [E]."""
    return 1.96 * float(values.numpy().std()) / math.sqrt(len(values))


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    method: Method
    episodes: Episodes
    predictions: Tensor  # int16 [E, n], positions along `way`
    per_episode: Tensor  # float64 [E], each episode's accuracy
    backend: str  # what really ran, such as "native-avx2" or "torch-cpu"
    device: torch.device
    seconds: float
    seed: int
    data: str | None
    split: str
    notes: tuple[str, ...]
    labels: Labels
    hashes: tuple[LazyHash | None, ...]  # of the split, base and the support pool

    # NumPy sums in one fixed order, whatever the thread count.
    @property
    def accuracy(self) -> float:
        return float(self.per_episode.numpy().mean())

    @property
    def ci95(self) -> float:
        """Half the 95% interval of `accuracy`, over the drawing of episodes from these rows."""
        return ci95(self.per_episode)

    @property
    def query(self) -> int | None:
        """Queries per class; None if the episodes were made from row numbers."""
        return self.episodes.sampling.query if self.episodes.sampling else None

    @property
    def data_hash(self) -> str | None:
        """Of the rows and labels of the split, base and the support pool, as they were scored.
        None if they were written to before it was first asked for."""
        values = ["" if each is None else each.value() for each in self.hashes]
        return None if None in values else short_hash(*map(str, values))

    @property
    def classes(self) -> NDArray[Any]:
        """The split's labels, sorted: the axes of `confusion`."""
        return self.labels.classes

    @property
    def per_class(self) -> dict[Any, float]:
        """{label: the share of its queries that were right}, for the classes that had any."""
        return {label: right / asked for label, asked, right in self._outcomes.by_class()}

    @property
    def confusion(self) -> NDArray[np.int64]:
        """Counts of queries, [true class, predicted class]."""
        return self._outcomes.confusion()

    def queries(self) -> dict[str, NDArray[Any]]:
        """Columns with an entry for every query: episode, row, name, true, predicted, correct."""
        return self._outcomes.columns(slice(0, len(self.episodes)))

    def table(self) -> Table:
        """The accuracy of each class, the worst first."""
        found = sorted(self._outcomes.by_class(), key=lambda own: own[2] / own[1])
        rows = [[str(name), f"{n:,}", f"{100 * right / n:.2f}"] for name, n, right in found]
        title = f"Accuracy in % by class: {self._title()}"
        return Table(title, ["class", "queries", "accuracy"], rows, self.notes)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The confusion matrix of the classes that were drawn."""
        counts = self.confusion
        seen = np.flatnonzero(counts.any(0) | counts.any(1))
        names = [str(label) for label in self.classes[seen].tolist()]
        return plots.save(plots.confusion(counts[np.ix_(seen, seen)], names, self._title()), path)

    def save(self, path: PathLike) -> None:
        """As the name ends: every query in .csv, `to_dict` in .json, or `table` in .md or .tex."""
        _EXPORTS.save(path, self.to_dict, self._outcomes.csv, self.table)

    def to_dict(self) -> dict[str, Any]:
        """The figures, and the settings needed to repeat them, in JSON's types."""
        drawn = self.episodes.sampling
        return {
            "accuracy": self.accuracy,
            "ci95": self.ci95,
            "method": self.method.name,
            "settings": self.method.settings(),
            "transductive": self.method.transductive,
            "balanced": self.method.balanced,
            "data": self.data,
            "data_hash": self.data_hash,
            "split": self.split,
            "way": self.episodes.way,
            "shot": self.episodes.shot,
            "query": self.query,
            "episodes": len(self.episodes),
            "seed": self.seed,
            **(drawn.options() if drawn else dict.fromkeys(Sampling().options())),
            "separate": self.episodes.separate,
            "dropped": list(self.episodes.dropped),
            "episodes_seed": drawn and drawn.seed,
            "episodes_hash": short_hash(self.episodes.support, self.episodes.query),
            "backend": self.backend,
            "device": str(self.device),
            "seconds": self.seconds,
            "notes": list(self.notes),
            "version": __version__,
            "per_class": {str(label): share for label, share in self.per_class.items()},
        }

    def described(self, kind: str = "") -> str:
        """The episodes, such as "600 novel episodes (sampler=dc)", with `kind` before the split."""
        count, traits = len(self.episodes), ", ".join(self.episodes.traits())
        return f"{count:,} {kind}{self.split} episode{'s' * (count > 1)}" + f" ({traits})" * bool(
            traits
        )

    @property
    def _outcomes(self) -> Outcomes:
        return Outcomes(self.episodes, self.predictions, self.labels)

    def _title(self) -> str:
        task = f"{self.episodes.way}-way {self.episodes.shot}-shot"
        return f"{self.method.name}, {task}, {self.described()}"

    def __repr__(self) -> str:
        line = (
            f"{self._title()}: {100 * self.accuracy:.2f}% ± {100 * self.ci95:.2f} "
            f"({self.backend}, {self.seconds:.2f} s)"
        )
        return one_line("; ".join([line, *self.notes]))
