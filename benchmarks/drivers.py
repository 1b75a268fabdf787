"""Measures fine-tuning, compare and tune: python -m benchmarks.drivers --help"""

import statistics
from dataclasses import replace
from functools import partial

import numpy as np
import torch
import typer
from threadpoolctl import threadpool_limits

import fastfsl
from benchmarks import inputs
from benchmarks.table import _head as head
from benchmarks.table import _row as row
from benchmarks.timing import seconds, thread_counts
from fastfsl.drivers.racing import INDIFFERENCE

app = typer.Typer(add_completion=False, no_args_is_help=True)


def sgd_loop(x: torch.Tensor, y: torch.Tensor, epochs: int) -> None:
    """The yardstick: one task's head, trained the usual way."""
    layer = torch.nn.Linear(x.shape[1], int(y.max()) + 1, device=x.device)
    optimiser = torch.optim.SGD(layer.parameters(), lr=0.001, momentum=0.9, weight_decay=0.0005)
    for _ in range(epochs):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(layer(x), y).backward()
        optimiser.step()


@app.command()
def finetune(
    path: str | None = typer.Argument(None),
    shots: str = "1,5,30",
    way: int = 5,
    tasks: int = 100,
    epochs: int = 2000,
    width: int | None = None,
    device: str = "cpu",
) -> None:
    """Milliseconds a task: FineTune, with its FSLDA start and scoring, against an SGD loop."""
    data = inputs.dataset(path, width)
    head("way", "shot", "d", "FineTune", "SGD loop", "ratio")
    for shot in map(int, shots.split(",")):
        episodes = fastfsl.Episodes.sample(data.novel, tasks, way=way, shot=shot)
        how = {"episodes": episodes, "device": device, "progress": False}
        batched = partial(fastfsl.evaluate, data, fastfsl.FineTune(epochs), **how)
        x = data.novel.x[episodes.support[0].flatten()].to(device)
        loop = partial(
            sgd_loop, x, torch.arange(way, device=device).repeat_interleave(shot), epochs
        )
        ours, theirs = [], {count: [] for count in thread_counts()}
        for _ in range(5):  # in turns, so that both meet the same moods of the machine
            ours.append(seconds(batched) / tasks)
            for count, times in theirs.items():
                with threadpool_limits(count):
                    times.append(seconds(loop))
        own, best = statistics.median(ours), min(map(statistics.median, theirs.values()))
        row(str(way), str(shot), str(data.novel.width), 1e3 * own, 1e3 * best, best / own)


@app.command()
def compare(
    path: str | None = typer.Argument(None),
    methods: str = "prototypes,fslda,clda",
    shots: str = "1,5",
    counts: str = "100,10000",
    device: str = "cpu",
) -> None:
    """Milliseconds for compare, and for one evaluate a method and shot, with nothing cached."""
    data, names = inputs.dataset(path), methods.split(",")
    each_shot = [int(shot) for shot in shots.split(",")]

    def together(data: fastfsl.Dataset, **how: object) -> object:
        return fastfsl.compare(data, names, shot=each_shot, **how)

    def alone(data: fastfsl.Dataset, **how: object) -> object:
        return [fastfsl.evaluate(data, name, shot=s, **how) for name in names for s in each_shot]

    head("episodes", "compare", "each alone", "ratio")
    for count in map(int, counts.split(",")):
        how = {"episodes": count, "device": device, "progress": False}
        times = [
            [seconds(partial(run, inputs.fresh(data), **how)) for run in (together, alone)]
            for _ in range(7)
        ]
        one, several = np.median(times, 0).tolist()
        row(f"{count:,}", 1e3 * one, 1e3 * several, one / several)


@app.command()
def decisions(
    path: str | None = typer.Argument(None),
    method: str = "psdc",
    shot: int = 5,
    episodes: int = 10_000,
    proposals: int = 200,
    checkpoint: str | None = None,
) -> None:
    """How often tune's early decisions are those of scoring every val episode."""
    data = fastfsl.load(path) if path else None
    task = {"shot": shot, "episodes": episodes}
    tuning = fastfsl.tune(data, method, proposals=proposals, checkpoint=checkpoint, **task)

    def accuracy(settings: dict) -> float:
        tried = replace(tuning.method, **settings)
        return fastfsl.evaluate(data, tried, split="val", progress=False, **task).accuracy

    current, agreed = accuracy(tuning.best.start.settings()), []
    for step in tuning.history:
        proposed = accuracy(step.settings)
        margin = proposed - current - step.threshold
        if abs(margin) > INDIFFERENCE:
            agreed.append(step.accepted == (margin > 0))
        current = proposed if step.accepted else current
    head("method", "shot", "episodes scored", "clear decisions", "the same")
    row(method, str(shot), f"{tuning.episodes_evaluated:,}", str(len(agreed)), str(sum(agreed)))


if __name__ == "__main__":
    app()
