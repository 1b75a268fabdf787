"""FewShotClassifier's speed and calibration: python -m benchmarks.classifier --help"""

import statistics
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Any

import numpy as np
import torch
import typer
from sklearn.linear_model import LogisticRegression

from benchmarks.inputs import dataset, fresh
from benchmarks.markdown import head, row
from fastfsl import Episodes, Features, FewShotClassifier

app = typer.Typer(add_completion=False)
Path = Annotated[str | None, typer.Argument(help="A folder of splits. The glyphs if left out.")]
Tasks = Iterable[tuple[np.ndarray, np.ndarray]]  # the rows of each support, and of its queries


@app.command()
def speed(
    path: Path = None,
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
    supports = [support for support, _ in episodes(data.novel, repeats, shot, way)]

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


@app.command()
def calibration(path: Path = None, count: int = 1000) -> None:
    """The expected calibration error, over 15 equal bins of the top probability."""
    data = dataset(path)
    head("support", "accuracy", "mean probability", "calibration error")
    for name, base in (("base", data.base), ("no base", None)):
        for way, shot in ((5, 1), (5, 2), (5, 5), (20, 1)):
            tasks = episodes(data.novel, count * 5 // way, shot, way)
            row(f"{way}-way {shot}-shot, {name}", *_figures(data.novel, tasks, base))
    parts = data.novel, data.base
    pool = Features(torch.cat([p.x for p in parts]), np.concatenate([p.y for p in parts]))
    row("40 classes of 3 to 12, no base", *_figures(pool, unequal(pool, count // 20), None))


def episodes(features: Features, count: int, shot: int, way: int) -> Tasks:
    drawn = Episodes.sample(features, count, way=way, shot=shot)
    return zip(drawn.support.flatten(1).numpy(), drawn.query.numpy(), strict=True)


def unequal(features: Features, count: int) -> Tasks:
    rng, groups = np.random.default_rng(0), [group.numpy() for group in features.groups()]
    for _ in range(count):
        drawn = [rng.permutation(groups[c]) for c in rng.permutation(len(groups))[:40]]
        support = [rows[15 : 15 + rng.integers(3, 13)] for rows in drawn]
        yield np.concatenate(support), np.concatenate([rows[:15] for rows in drawn])


def _figures(features: Features, tasks: Tasks, base: Features | None) -> list[str]:
    x, y, confidence, right = features.x.numpy(), features.y, [], []
    for support, query in tasks:
        model = FewShotClassifier(base=base).fit(x[support], y[support])
        probabilities = model.predict_proba(x[query])
        confidence += probabilities.max(1).tolist()
        right += (model.classes_[probabilities.argmax(1)] == y[query]).tolist()
    gaps, _ = np.histogram(confidence, 15, (0, 1), weights=np.subtract(confidence, right))
    figures = np.mean(right), np.mean(confidence), np.abs(gaps).sum() / len(right)
    return [f"{figure:.3f}" for figure in figures]


if __name__ == "__main__":
    app()
