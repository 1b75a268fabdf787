"""Times FewShotClassifier against LogisticRegression: python -m benchmarks.classifier [PATH]"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import typer
from sklearn.linear_model import LogisticRegression

from benchmarks.inputs import dataset, fresh
from benchmarks.table import _head as head
from benchmarks.table import _row as row
from fastfsl import Episodes, FewShotClassifier


def main(
    path: str | None = typer.Argument(None, help="A folder of splits. The glyphs if left out."),
    way: int = 5,
    shot: int = 5,
    rows: int = 1000,
    repeats: int = 200,
    cpu_time: bool = typer.Option(False, help="Count CPU time, for one thread on a busy machine."),
) -> None:
    """Median milliseconds to fit a support set and predict `rows` rows, taking turns."""
    data, clock = fresh(dataset(path)), time.process_time if cpu_time else time.perf_counter
    x, y = data.novel.x.numpy(), data.novel.y
    unlabelled = x[np.random.default_rng(0).integers(len(x), size=rows)]
    supports = Episodes.sample(data.novel, repeats, way=way, shot=shot).support.flatten(1).numpy()

    def milliseconds(make: Callable[[], Any], support: np.ndarray) -> float:
        started = clock()
        make().fit(x[support], y[support]).predict(unlabelled)
        return 1000 * (clock() - started)

    contenders = {"LogisticRegression": LogisticRegression, "FewShotClassifier": FewShotClassifier}
    if data.base is not None:
        contenders["FewShotClassifier with base"] = partial(FewShotClassifier, base=data.base)
    times = [[milliseconds(make, each) for make in contenders.values()] for each in supports]
    medians = [statistics.median(own) for own in zip(*times, strict=True)]
    head("classifier", "first call", "later calls", "speed-up")
    for name, first, later in zip(contenders, times[0], medians, strict=True):
        row(name, first, later, medians[0] / later)


if __name__ == "__main__":
    typer.run(main)
