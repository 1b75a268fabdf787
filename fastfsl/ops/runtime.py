"""Runs torch code so that its result depends on no mode or thread count of the caller's."""

import ctypes
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch


class _FullFloat32:
    """Keeps TF32 and bf16 out of float32 products. torch's switch is the whole process's, so the
    first call in turns it, and the last one out turns it back."""

    def __init__(self) -> None:
        self.lock, self._calls = threading.Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            if self._calls == 0:
                backends: Any = torch.backends
                parts: list[Any] = [backends.cuda.matmul, backends.mkldnn.matmul]
                self._parts = [(p, p.fp32_precision) for p in parts]
                try:
                    self._whole = torch.get_float32_matmul_precision()
                except RuntimeError:  # the caller set the parts one by one
                    self._whole = "highest"
                torch.set_float32_matmul_precision("highest")
            self._calls += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self._calls -= 1
            if self._calls == 0:
                torch.set_float32_matmul_precision(self._whole)
                for part, precision in self._parts:
                    part.fp32_precision = precision


_full_float32 = _FullFloat32()


@contextmanager
def plain_torch() -> Iterator[None]:
    """No autograd, no lower precision, and tensors that remain usable outside inference mode."""
    with (
        _full_float32,
        torch.inference_mode(False),
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
    ):
        yield


def settle(device: torch.device) -> None:
    """Waits for this thread's work on a GPU, before its results are shared with other streams."""
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()


def batches(count: int, bytes_each: int, device: torch.device, cache: int) -> Iterator[slice]:
    """Slices of `count` problems that fit `cache` bytes on a CPU, or keep a GPU busy."""
    size = max(1, (cache if device.type == "cpu" else 1 << 29) // max(bytes_each, 1))
    return (slice(first, min(first + size, count)) for first in range(0, count, size))


def repeatable_map[Item, Answer](
    function: Callable[[Item], Answer], items: Iterable[Item], device: torch.device
) -> Iterator[Answer]:
    """Maps on all cores, each call on one thread: how BLAS, LAPACK and torch round depends on
    how they share out the work, so they are given nobody to share it with."""
    threads = torch.get_num_threads()
    if threads == 1 or device.type != "cpu" or not _thread_setters():
        return map(function, items)
    return _workers(threads).map(plain_torch()(function), items)


def in_batches(
    run: Callable[[slice], None], count: int, bytes_each: int, device: torch.device, cache: int
) -> None:
    """Runs `count` problems in equal batches of at most `cache` bytes, a batch a thread."""
    parts = len(list(batches(count, bytes_each, device, cache)))
    if device.type == "cpu":
        parts = min(count, parts + -parts % torch.get_num_threads())
    ends = [slice(count * n // parts, count * (n + 1) // parts) for n in range(parts)]
    list(repeatable_map(run, ends, device))


def repeatably[Answer](function: Callable[[], Answer], device: torch.device) -> Answer:
    return next(repeatable_map(lambda _: function(), [None], device))


@functools.lru_cache(maxsize=1)
def _workers(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "fastfsl", initializer=_use_one_thread)


@functools.cache
def _thread_setters() -> list[Callable[[int], object]]:
    """OpenMP's and MKL's own, which act on the calling thread alone. torch.set_num_threads also
    switches MKL into a mode, for good, in which the caller's batched linalg.inv then fails."""
    linked = ctypes.CDLL(torch._C.__file__)  # a look-up here reaches the libraries torch uses
    names = ("omp_set_num_threads", "MKL_Set_Num_Threads_Local")
    return [getattr(linked, name) for name in names if hasattr(linked, name)]


def _use_one_thread() -> None:
    torch.get_num_threads()  # a thread's first call of torch would undo what follows
    for setter in _thread_setters():
        setter(1)


def _after_fork() -> None:
    # The parent's threads are gone, and torch's OpenMP would wait for them for ever.
    _workers.cache_clear()
    _full_float32.lock = threading.Lock()
    _use_one_thread()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
