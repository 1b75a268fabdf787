import pytest

from benchmarks.inputs import fresh
from fastfsl import Episodes, evaluate
from fastfsl.methods.registry import METHODS


@pytest.mark.parametrize("backend", ["native", "torch"])
@pytest.mark.parametrize("shot", [1, 5])
@pytest.mark.parametrize("method", [name for name in METHODS if name != "finetune"])
def test_evaluate(benchmark, data, device, method, shot, backend):
    count = 100 if method.endswith("dc") else 10_000
    episodes = Episodes.sample(data.novel, count, shot=shot)
    how = {"episodes": episodes, "backend": backend, "device": device, "progress": False}
    benchmark.group = f"{method}, {count:,} episodes of {shot}-shot, {data.name}"
    benchmark.pedantic(evaluate, setup=lambda: ((fresh(data), method), how), rounds=3)


@pytest.mark.parametrize("backend", ["native", "torch"])
def test_sample(benchmark, data, backend):
    benchmark.group = f"drawing 10,000 episodes, {data.name}"
    benchmark(Episodes.sample, data.novel, 10_000, shot=5, backend=backend)
