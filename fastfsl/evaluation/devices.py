"""From what a user types to a device that works."""

import functools
import threading

import torch

_loading = threading.Lock()


def find_device(device: str | torch.device | None) -> torch.device:
    """None is the GPU, if there is one."""
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        # A tensor knows its device's full name, and making one shows that the device works.
        probe = torch.zeros(1, device=device)
        probe.item()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        cause = str(error).split("\n")[0].split(". ")[0][:200].rstrip(".")
        raise ValueError(f"Cannot use device '{device}': {cause}. Try device='cpu'.") from None
    if probe.is_cuda:
        with _loading:
            _load_linear_algebra(probe.device)
    return probe.device


@functools.cache
def _load_linear_algebra(device: torch.device) -> None:
    """torch loads it on first use, and fails if two threads are first together."""
    torch.linalg.cholesky_ex(torch.ones(1, 1, device=device))
