"""How the CUDA kernels are launched: through the emulator, and on a GPU where there is one."""

import ctypes

import emulator
import pytest
import samples
import small_cases
import torch

import fastfsl
from fastfsl import PSDC, evaluate, ops
from fastfsl.evaluation.predictor import Predictor
from fastfsl.ops import native
from fastfsl.ops.pool import Pool

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
METHOD, TASK = PSDC(samples=10), {"way": 3, "shot": 2, "episodes": 9, "device": "cpu"}


@pytest.fixture
def emulated(monkeypatch):
    if not emulator.AVAILABLE:
        pytest.skip("needs g++ on Linux")
    return emulator.use("emulator-forward", monkeypatch)


def test_emulator_launches_do_not_grow_with_the_episodes(emulated):
    def launches(count):
        before = emulator.reading("launches")
        result = evaluate(samples.dataset(), METHOD, **TASK | {"episodes": count})
        assert result.backend == "native-cuda"
        return emulator.reading("launches") - before

    assert launches(1) == launches(9) == 6  # episodes, top-k, two Philox, the pool, the fit


def test_emulator_sees_the_sanitizers_cases_reach_every_kernel(emulated, monkeypatch):
    seen, launch = set(), native.Target.launch
    monkeypatch.setattr(native.Target, "launch", lambda *a: seen.add(a[1]) or launch(*a))
    small_cases.run("cpu")
    assert seen == {name for name in dir(native.kernels) if name[0] != "_"} - {"tables", "probe"}


def test_emulator_workspace_is_capped_and_shrinks_with_the_same_result(emulated, monkeypatch):
    support = torch.randn(7, 3, 20, 150)
    expected = ops.shrinkage_precision(support)
    assert emulator.reading("blocks") == 6
    with monkeypatch.context() as capped:
        capped.setattr(native, "GPU_WORKSPACE_BYTES", 1)
        assert torch.equal(ops.shrinkage_precision(support), expected)
        assert emulator.reading("blocks") == 1

    def short_of_memory(teams, *size, empty=torch.empty, **how):
        if teams > 3:
            raise torch.cuda.OutOfMemoryError
        return empty(teams, *size, **how)

    monkeypatch.setattr(torch, "empty", short_of_memory)
    assert torch.equal(ops.shrinkage_precision(support), expected)
    assert emulator.reading("blocks") == 3


def test_emulator_is_given_the_targets_stream(emulated, monkeypatch):
    monkeypatch.setattr(native.Target, "stream", 2**40 + 8)
    ops.topk_nearest(torch.eye(2), torch.eye(2), 1)
    assert emulator.reading("stream") == 2**40 + 8


def test_emulator_error_becomes_an_exception_and_the_next_call_works(emulated):
    attributes = (ctypes.c_int * 4).in_dll(emulated, "emulator_attributes")
    before, attributes[3] = attributes[3], 1 << 20
    with pytest.raises(RuntimeError, match="CUDA error: more shared memory"):
        ops.topk_nearest(torch.eye(2), torch.eye(2), 1)
    attributes[3] = before
    assert ops.topk_nearest(torch.eye(2), torch.eye(2), 1)[1].tolist() == [[0], [1]]


def test_rows_past_two_billion_entries(kernels, tmp_path):
    rows, width = 2**21 + 8, 1024
    if kernels.device == "cpu":  # a sparse file, of which only the last rows are ever touched
        path = str(tmp_path / "bank")
        bank = torch.from_file(path, True, rows * width).view(rows, width)
    elif torch.cuda.mem_get_info()[0] > 5 * rows * width:
        bank = torch.empty(rows, width, device="cuda")
    else:
        pytest.skip("needs 11 GB on the GPU")
    bank[-4:] = torch.randn(4, width)
    index, y = kernels.put(torch.arange(rows - 4, rows)[None]), kernels.put(torch.arange(4))
    head = fastfsl.Prototypes().fit(None, fastfsl.Support(bank, index, y, 4, backend="native"))
    torch.testing.assert_close(head.weight[0], bank[-4:] - bank[-4:].mean(0))


def test_a_chunk_that_runs_out_of_memory_is_halved(monkeypatch):
    expected, sizes, room = evaluate(samples.dataset(), METHOD, **TASK).predictions, [], 2

    def predict(self, episodes, part, seed, predict=Predictor._predict):
        sizes.append(part.stop - part.start)
        if sizes[-1] > room:
            raise torch.cuda.OutOfMemoryError
        return predict(self, episodes, part, seed)

    monkeypatch.setattr(Predictor, "_predict", predict)
    assert torch.equal(evaluate(samples.dataset(), METHOD, **TASK).predictions, expected)
    assert sizes == [9, 5, 3, 2, 2, 2, 2, 1]
    room = 0
    with pytest.raises(MemoryError, match="even one episode"):
        evaluate(samples.dataset(), METHOD, **TASK)


def test_a_pool_that_does_not_fit_is_halved(monkeypatch):
    expected, tried = evaluate(samples.dataset(), METHOD, **TASK).predictions, []

    def empty(self, capacity, empty=Pool._empty):
        tried.append(capacity)
        if len(tried) < 3:
            raise torch.cuda.OutOfMemoryError
        empty(self, capacity)

    monkeypatch.setattr(Pool, "_empty", empty)
    assert torch.equal(evaluate(samples.dataset(), METHOD, **TASK).predictions, expected)
    assert tried[1:3] == [tried[0] // 2, tried[0] // 4]


@pytest.mark.skipif(native.kernels is None, reason="the kernels were not built")
@pytest.mark.parametrize("built", [False, True])
def test_a_gpu_that_the_kernels_cannot_use_is_never_passed_over_in_silence(monkeypatch, built):
    if not built:
        monkeypatch.delitem(native.tables, "cuda", raising=False)
    elif "cuda" not in native.tables:
        pytest.skip("the CUDA kernels were not built")
    monkeypatch.setattr(native, "current", lambda device: torch.no_grad())
    absent = torch.device("cuda", 90 + built)
    message = "cannot run on cuda:91 .CUDA error" if built else "were not built.*nvcc"
    assert fastfsl.info()["cuda_kernels"] is built
    with pytest.raises(ValueError, match=message):
        native.choose("native", absent)
    with pytest.warns(RuntimeWarning, match=message):
        assert native.choose("auto", absent) is None


@needs_gpu
def test_the_gpu_is_the_default():
    result = evaluate(samples.dataset(), METHOD, episodes=5)
    assert (result.backend, result.device.type) == ("native-cuda", "cuda")


@needs_gpu
def test_kernels_wait_for_the_current_stream():
    centres, side = torch.randn(50, 8, device="cuda"), torch.cuda.Stream()
    points, target = torch.zeros_like(centres), native.choose("native", centres.device)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(200_000_000)
        points.copy_(centres)
        nearest = ops.topk.nearest(points, centres, 1, target)[1]  # no check, so no wait
        assert nearest.flatten().tolist() == list(range(50))


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_kernels_run_on_the_tensors_gpu():
    centres = torch.randn(50, 8, device="cuda:1")
    assert ops.topk_nearest(centres, centres, 1)[1].flatten().tolist() == list(range(50))
    assert torch.cuda.current_device() == 0
