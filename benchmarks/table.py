"""Prints the speed tables, in Markdown: python -m benchmarks.table [PATH]"""

import platform
from functools import partial
from pathlib import Path
from typing import Annotated

import torch
import typer
from threadpoolctl import threadpool_limits
from typer import Argument, Option

import fastfsl
from benchmarks import inputs
from benchmarks.markdown import head, row
from benchmarks.op_cases import OP_CASES
from benchmarks.timing import Race, seconds, thread_counts

CASES = "prototypes:5,clda:5,fslda:1,fslda:5,fslda:30,dc:1,dc:5,psdc:1,psdc:5"


def main(
    path: Annotated[
        str | None, Argument(help="As for fastfsl.load. The bundled data if left out.")
    ] = None,
    cases: Annotated[str, Option(help="METHOD:SHOT pairs, or '' for none.")] = CASES,
    way: int = 5,
    episodes: int = 10_000,
    width: Annotated[int | None, Option(help="Project the features to this width.")] = None,
    base_classes: Annotated[int | None, Option(help="Blend this many base classes.")] = None,
    device: str = "cpu",
    twin: Annotated[bool, Option(help="Time the torch backend.")] = True,
    per_episode: Annotated[bool, Option(help="Time the per-episode yardstick.")] = True,
    ops: Annotated[bool, Option(help="Time the public ops.")] = True,
    budget: Annotated[float, Option(help="Seconds to sample a slow contender for.")] = 2.0,
) -> None:
    """Time each method and op: native, the torch backend and the yardsticks, side by side."""
    data = inputs.dataset(path, width, base_classes)
    facts = fastfsl.info()
    print(f"Data: {data.name}. Novel: {data.novel}. Base: {data.base}.")
    print(
        f"Hardware: {_hardware(device)}, {facts['threads']} threads, {facts['instruction_set']}; "
        f"torch {facts['torch']}."
    )
    if cases:
        print(f"\nSeconds for {episodes:,} episodes, {way}-way, 15 queries a class:\n")
        head(
            "method",
            "shot",
            "native",
            "torch backend",
            "batched",
            "per-episode",
            "× batched",
            "× per-episode",
        )
    for method, shot in (case.split(":") for case in cases.split(",") if case):
        if int(shot) + 15 > data.novel.sizes.min() or (method.endswith("dc") and not data.base):
            row(method, shot, "not possible on this data")
            continue
        drawn = fastfsl.Episodes.sample(data.novel, episodes, way=way, shot=int(shot))
        race = Race(data, method, drawn, device, budget)
        native, torch_backend = race.native(), race.torch_backend() if twin else None
        others = race.batched(), race.per_episode() if per_episode else None
        row(method, shot, native, torch_backend, *others, *(t and t / native for t in others))
    if ops:
        print("\nMilliseconds for one call:\n")
        head("op", "size", "native", "torch backend", "obvious call", "its time", "ratio")
    for name, make in OP_CASES.items() if ops else ():
        case = make(data, device)
        native, torch_backend = (
            1e3 * seconds(partial(case.call, b), 5) for b in ("native", "torch")
        )
        times = []
        for count in thread_counts():
            with threadpool_limits(count):
                times.append(1e3 * seconds(partial(case.call, "obvious"), 5))
        row(
            name,
            case.size,
            native,
            torch_backend,
            case.obvious_name,
            min(times),
            min(times) / native,
        )


def _hardware(device: str) -> str:
    if device != "cpu":
        return torch.cuda.get_device_name(device)
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


if __name__ == "__main__":
    typer.run(main)
