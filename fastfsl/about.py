"""What this installation can do."""

from typing import Any

import torch

from fastfsl.ops import native
from fastfsl.version import __version__

__all__ = ["info"]


def info() -> dict[str, Any]:
    """The version, the kernels that were built, and the hardware they will use."""
    usable = native.instruction_sets()
    gpus = [f"cuda:{i} {torch.cuda.get_device_name(i)}" for i in range(torch.cuda.device_count())]
    return {
        "version": __version__,
        "torch": str(torch.__version__),
        "instruction_set": native.instruction_set() if usable else None,
        "instruction_sets": usable,
        "threads": torch.get_num_threads(),
        "cuda_kernels": "cuda" in native.tables,
        "devices": ["cpu", *gpus],
    }
