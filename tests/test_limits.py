"""Requests past a limit, or past free memory, are refused before anything is allocated."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch

from fastfsl import DC, CalibratedLDA, Dataset, Features, evaluate, load, ops

WIDE = 72_576
TASK = {"way": 2, "shot": 2, "query": 1, "episodes": 4}
SQUARE = "At d = 72,576 a d × d matrix is 21 GB, so .* would take [0-9,]+ GB, and 8 GB .* is free"


@pytest.fixture(autouse=True)
def memory(monkeypatch):
    found = SimpleNamespace(available=8 * 10**9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: found)
    return found


def dataset(rng, width):
    y = np.repeat(range(3), 4)
    return Dataset(
        *(
            Features(rng.random((12, width)) + np.eye(3, 3).repeat(width // 3, 1)[y], y)
            for _ in "nb"
        )
    )


@pytest.mark.parametrize("method", ["clda", "dc", "psdc"])
def test_wide_base_statistics_are_refused_with_a_way_out(rng, method):
    with pytest.raises(ValueError, match=f"{SQUARE}.*whitening=0"):
        evaluate(dataset(rng, WIDE), method, device="cpu", **TASK)


@pytest.mark.parametrize("backend", ["auto", "torch"])
@pytest.mark.parametrize("method", [CalibratedLDA(whitening=0), "fslda"], ids=["clda", "fslda"])
def test_the_ways_out_work(rng, method, backend):
    data = dataset(rng, 999_999)  # a d × d matrix would be 4 TB
    assert evaluate(data, method, backend=backend, device="cpu", **TASK).per_episode.eq(1).all()


def test_no_whitening_is_the_limit_of_a_little(rng):
    data = dataset(rng, 6)
    none, little = (
        method.transform(method.prepare(data.base), data.novel.x)
        for method in (CalibratedLDA(whitening=0), CalibratedLDA(whitening=1e-30))
    )
    torch.testing.assert_close(none, little)


def test_the_ops_refuse_a_result_that_would_not_fit():
    with pytest.raises(ValueError, match=f"{SQUARE}.*fslda"):
        ops.shrinkage_precision(torch.ones(1, 2, 2, WIDE))
    with pytest.raises(ValueError, match=r"draws would take 32 GB.*Lower count"):
        ops.sample_gaussian(torch.ones(1, 4), torch.eye(4)[None], 2 * 10**9)


@pytest.mark.parametrize(
    ("samples", "message"),
    [(8 * 10**6, "would take .* GB"), (10**7, "past the limit of 16,777,200")],
)
def test_too_many_samples(rng, samples, message):
    with pytest.raises(ValueError, match=f"samples={samples:,} .*{message}.*Lower samples"):
        evaluate(dataset(rng, 120), DC(samples=samples), device="cpu", **TASK)


@pytest.mark.parametrize(
    ("way", "message"), [(30_000, r"would take 11 GB.*Lower way"), (32_768, "at most 32,767")]
)
def test_too_many_classes(rng, way, message):
    features = Features(rng.random((2 * way, 2)), np.arange(2 * way) // 2)
    with pytest.raises(ValueError, match=message):
        evaluate(features, way=way, shot=1, query=1, episodes=1, device="cpu")


def test_rows_past_free_memory(tmp_path, memory):
    np.savez_compressed(
        tmp_path / "a.npz", features=np.zeros((5000, 1000), "f4"), labels=[0] * 5000
    )
    memory.available = 10**7
    with pytest.raises(ValueError, match=r"a\.npz: .* would take 0.02 GB, and 0.01 GB"):
        load(tmp_path)
    with pytest.raises(ValueError, match=r"would take 0\.02 GB"):
        Features(torch.zeros(1).expand(5000, 1000), [0] * 5000)
