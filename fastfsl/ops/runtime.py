"""Runs torch code so that its result depends on no mode or thread count of the caller's."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Item = TypeVar("Item")
Answer = TypeVar("Answer")


@contextmanager
def plain_torch() -> Iterator[None]:
    """No autograd, no autocast, and tensors that remain usable outside inference mode."""
    with (
        torch.inference_mode(False),
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
    ):
        yield


def batches(count: int, bytes_each: int, device: torch.device, cache: int) -> Iterator[slice]:
    """Slices of `count` problems that fit `cache` bytes on a CPU, or keep a GPU busy."""
    size = max(1, (cache if device.type == "cpu" else 1 << 29) // max(bytes_each, 1))
    return (slice(first, min(first + size, count)) for first in range(0, count, size))


def repeatable_map(
    function: Callable[[Item], Answer], items: Iterable[Item], device: torch.device
) -> Iterator[Answer]:
    """Maps on all cores, each call on one thread: how BLAS, LAPACK and torch round depends on
    how they share out the work, so they are given nobody to share it with."""
    threads = torch.get_num_threads()
    if threads == 1 or device.type != "cpu":
        return map(function, items)
    return _workers(threads).map(plain_torch()(function), items)


def repeatably(function: Callable[[], Answer], device: torch.device) -> Answer:
    return next(repeatable_map(lambda _: function(), [None], device))


@functools.lru_cache(maxsize=1)
def _workers(count: int) -> ThreadPoolExecutor:
    everyone = threading.Barrier(count)

    def use_one_thread(_: int) -> None:
        torch.get_num_threads()  # a thread's first call would undo the next line
        torch.set_num_threads(1)
        everyone.wait()

    workers = ThreadPoolExecutor(count, "fastfsl")
    list(workers.map(use_one_thread, range(count)))
    torch.set_num_threads(count)  # the setting is per thread, but also the default for new ones
    return workers


def _after_fork() -> None:
    # The parent's threads are gone, and torch's OpenMP would wait for them for ever.
    _workers.cache_clear()
    torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
