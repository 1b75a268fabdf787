"""Every method on shapes that nobody tuned for: python -m benchmarks.sweep"""

import time
from typing import NamedTuple
from unittest import mock

import torch
import typer

import fastfsl
from benchmarks import inputs
from benchmarks.markdown import head, row
from fastfsl.methods.registry import METHODS
from fastfsl.ops import native


class Shape(NamedTuple):
    way: int
    shot: int
    width: int


SHAPES = [
    Shape(2, 1, 16),
    Shape(2, 100, 16),
    Shape(10, 3, 100),
    Shape(5, 100, 384),
    Shape(100, 1, 64),
    Shape(100, 5, 768),
    Shape(20, 20, 1024),
    Shape(3, 2, 4096),
    Shape(5, 40, 4096),
]


def each_episode(data: fastfsl.Dataset, method: str, shape: Shape, backend: str, budget: float):
    """The seconds that one more episode takes, and the share of them spent in our kernels."""
    in_kernels, launch = [], native.Target.launch

    def timed_launch(*arguments) -> None:
        started = time.perf_counter()
        launch(*arguments)
        in_kernels.append(time.perf_counter() - started)

    def run(count: int) -> tuple[float, float]:
        in_kernels.clear()
        task = {"way": shape.way, "shot": shape.shot, "episodes": count, "backend": backend}
        with mock.patch.object(native.Target, "launch", timed_launch):
            seconds = fastfsl.evaluate(data, method, device="cpu", progress=False, **task).seconds
        return seconds, sum(in_kernels)

    few = count = torch.get_num_threads()
    run(few)
    start = end = run(few)
    while count == few or end[0] - start[0] < budget:
        count *= 4 if end[0] - start[0] < budget / 4 else 2
        end = run(count)
    end = min(end, run(count))  # the first such run also fills DC's pool
    extra = max(end[0] - start[0], 1e-9)
    return extra / (count - few), min(1, (end[1] - start[1]) / extra)


def main(methods: str = ",".join(METHODS), shapes: str = "", budget: float = 0.2) -> None:
    """`shapes` is WAY:SHOT:WIDTH, with commas between."""
    chosen = [Shape(*map(int, shape.split(":"))) for shape in shapes.split(",") if shape]
    head("way", "shot", "d", "method", "native, ms", "torch backend, ms", "ratio")
    for shape in chosen or SHAPES:
        data = inputs.synthetic(max(shape.way, 20), shape.shot + 30, shape.width)
        for method in methods.split(","):
            ours, share = each_episode(data, method, shape, "auto", budget)
            twin, _ = each_episode(data, method, shape, "torch", budget) if share > 0.05 else (0, 0)
            times = 1e3 * ours, 1e3 * twin or None, twin / ours or None
            row(*map(str, shape), method, *times)


if __name__ == "__main__":
    typer.run(main)
