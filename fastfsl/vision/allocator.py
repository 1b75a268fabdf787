"""Keeps glibc from returning a network's feature maps to the system after every step.

Faulting them in again can take a CPU as long as the arithmetic does.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from fastfsl.allocator import glibc, return_memory

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # from malloc.h
_KEEP = {_MMAP_MAX: 0, _TRIM_THRESHOLD: 2**31 - 1}
# mallopt cannot be read or undone. These are the values that glibc's own tuning rises to.
_USUAL = {_MMAP_MAX: 65536, _MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 64 << 20}


@contextmanager
def reusing_memory() -> Iterator[None]:
    if not (libc := glibc()):
        yield
        return
    for setting in _KEEP.items():
        libc.mallopt(*setting)
    try:
        yield
    finally:
        for setting in _USUAL.items():
            libc.mallopt(*setting)
        return_memory()
