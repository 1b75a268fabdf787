"""Native results have the same bits whatever the threads, the chunks or the company."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import samples
import torch

from fastfsl import DC, PSDC, CalibratedLDA, Episodes, Support, evaluate
from fastfsl.evaluation.predictor import Predictor
from fastfsl.methods.registry import resolve

METHODS = ["prototypes", "fslda", CalibratedLDA(), DC(samples=60), PSDC(samples=200, beta=0.7)]


def heads(engine, method, chunk):
    """Every bit of 12 episodes' heads, from fresh data, fitted `chunk` at a time."""
    data, device = samples.dataset(150, 300), engine.put(torch.zeros(1)).device
    predictor = Predictor(resolve(method), data.novel, data.base, device, "native")
    index = engine.put(Episodes.sample(data.novel, 12, way=3, shot=4).support.flatten(1))
    y = engine.put(torch.arange(3).repeat_interleave(4))
    parts = [
        predictor.method.fit(
            predictor.state, Support(predictor._bank, index[e : e + chunk], y, 3, 0, e)
        )
        for e in range(0, 12, chunk)
    ]
    return torch.cat([torch.cat([weight, bias[..., None]], 2) for weight, bias in parts])


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_threads_and_chunks_change_no_bit(kernels, method, set_threads):
    expected = heads(kernels, method, 12)
    for threads, chunk in [(1, 12), (2, 5), (3, 1)]:
        set_threads(threads)
        assert torch.equal(heads(kernels, method, chunk), expected)


@pytest.mark.parametrize("method", ["clda", PSDC(samples=20)], ids=str)
def test_an_episode_ignores_the_count_and_the_chunk(engine, method, monkeypatch):
    expected = engine.evaluate(samples.dataset(), method, episodes=11).predictions
    monkeypatch.setattr(Predictor, "chunk_size", lambda self, episodes: 3)
    found = engine.evaluate(samples.dataset(), method, episodes=8).predictions
    assert torch.equal(found, expected[:8])


def test_calls_from_several_threads():
    def run(data, seed):
        return evaluate(data, METHODS[seed % 5], shot=2, episodes=30, seed=seed).predictions

    shared, threads = samples.dataset(), torch.get_num_threads()
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda seed: run(shared, seed), range(20)))
        assert pool.submit(torch.get_num_threads).result() == threads
    for seed, found in enumerate(together):
        assert torch.equal(found, run(samples.dataset(), seed))


def test_the_callers_torch_settings_change_nothing():
    data = samples.dataset()
    expected = evaluate(samples.dataset(), "psdc", episodes=4).predictions
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), torch.autocast("cpu"):
            evaluate(data, "psdc", episodes=2)
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(evaluate(data, "psdc", episodes=4).predictions, expected)
