"""Chooses between the compiled kernels and the torch twins."""

import functools
import os
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch

BACKENDS = ("auto", "native", "torch")
GPU_WORKSPACE_BYTES = 2 << 30  # for all of a launch's blocks, unless one alone needs more

try:
    kernels: Any = import_module("_fastfsl")
    import_failure = ""
except ImportError as error:
    kernels, import_failure = None, str(error)

# Each set of kernels that was compiled: "cuda", and the instruction sets that this processor has.
tables: dict[str, object] = kernels.tables() if kernels else {}


@dataclass(frozen=True)
class Target:
    """Which compiled kernels a call uses, and where."""

    name: str
    device: torch.device
    threads: int

    def launch(self, kernel: str, *arguments: object) -> None:
        with current(self.device):
            getattr(kernels, kernel)(self, *arguments)

    # The rest is what csrc/call.h asks of a target.
    @property
    def table(self) -> object:
        return tables[self.name]

    @property
    def stream(self) -> int:
        on_gpu = self.device.type == "cuda"
        return int(torch.cuda.current_stream(self.device).cuda_stream) if on_gpu else 0

    def allocate(self, bytes_each: int, teams: int) -> torch.Tensor:
        """A row of workspace for as many `teams` as fit. Fewer are slower, with the same result."""
        if self.name == "cuda":
            teams = max(1, min(teams, GPU_WORKSPACE_BYTES // bytes_each))
        while True:
            try:
                return torch.empty(teams, bytes_each, dtype=torch.uint8, device=self.device)
            except torch.cuda.OutOfMemoryError:
                if teams == 1:
                    raise
                teams //= 2


def current(device: torch.device) -> AbstractContextManager[Any]:
    """Makes a GPU the current one for a while."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


def instruction_sets() -> list[str]:
    """Slowest first."""
    return [name for name in tables if name != "cuda"]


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
    elif device.type == "cpu":
        return Target(instruction_set(), device, torch.get_num_threads())
    elif not (obstacle := _gpu_obstacle(device)):
        return Target("cuda", device, 1)
    if backend == "native":
        raise ValueError(f"{obstacle}, or pass backend='torch'.")
    if dtype != torch.float64:
        _warn_once(f"{obstacle}. Until then the slower torch backend runs.")
    return None


@functools.cache
def _gpu_obstacle(device: torch.device) -> str:
    """Why the CUDA kernels cannot run there, or nothing."""
    if device.type != "cuda":
        return f"There are no native kernels for device '{device.type}'. Use the CPU"
    if "cuda" not in tables:
        return (
            "The CUDA kernels were not built. Run `pip install .` in the source folder, with "
            "nvcc 12 or 13 on the PATH"
        )
    try:
        with current(device):
            kernels.probe(tables["cuda"], device.index or 0)
    except RuntimeError as error:
        return (
            f"The CUDA kernels cannot run on {device} ({error}). They need a Turing GPU or later, "
            "and a driver as new as the nvcc that built them. Update it or build again"
        )
    return ""


@functools.cache
def _warn_once(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=3)
