"""Chooses between the compiled kernels and the torch twins."""

import functools
import os
import warnings
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch

BACKENDS = ("auto", "native", "torch")

try:
    kernels: Any = import_module("_fastfsl")
    import_failure = ""
except ImportError as error:
    kernels, import_failure = None, str(error)


@dataclass(frozen=True)
class Target:
    """Which compiled kernels a call uses, and where."""

    name: str
    device: torch.device
    threads: int

    def allocate(self, size: int) -> torch.Tensor:
        return torch.empty(size, dtype=torch.uint8, device=self.device)


def instruction_sets() -> list[str]:
    """Those that were compiled and that this processor has, slowest first."""
    return kernels.instruction_sets() if kernels else []


def instruction_set() -> str:
    usable = instruction_sets()
    name = os.environ.get("FASTFSL_ISA") or usable[-1]
    if name not in usable:
        raise ValueError(f"FASTFSL_ISA={name} cannot run here. Use one of: {', '.join(usable)}.")
    return name


def choose(backend: str, device: torch.device, dtype: torch.dtype = torch.float32) -> Target | None:
    """The kernels to call, or None for the torch twin."""
    if backend not in BACKENDS:
        raise ValueError(f"Unknown backend {backend!r}. Use one of: {', '.join(BACKENDS)}.")
    if backend == "torch":
        return None
    if dtype == torch.float64:
        obstacle = "The native kernels are float32, and the input is float64. Convert it"
    elif kernels is None:
        obstacle = (
            f"The native kernels are not installed ({import_failure}). "
            "Run `pip install .` in the source folder, with GCC or Clang at hand"
        )
    elif device.type != "cpu":
        obstacle = f"There are no native kernels for device '{device.type}'. Use the CPU"
    else:
        return Target(instruction_set(), device, torch.get_num_threads())
    if backend == "native":
        raise ValueError(f"{obstacle}, or pass backend='torch'.")
    if dtype != torch.float64:
        _warn_once(f"{obstacle}. Until then the slower torch backend runs.")
    return None


@functools.cache
def _warn_once(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=3)
