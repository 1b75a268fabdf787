"""Memory that has been freed, but that glibc still holds."""

import ctypes
import platform


def glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def return_memory() -> None:
    """Unasked, glibc returns only the end of its heap to the system."""
    if libc := glibc():
        libc.malloc_trim(0)
