"""Seeds for torch's own generators, which dropout and the layers' starts draw from."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def seeded(*keys: int, device: torch.device | None = None) -> Iterator[None]:
    """Draws on the CPU and on `device` depend on `keys` alone, and the caller's are undisturbed."""
    seed = int(np.random.SeedSequence([len(keys), *keys]).generate_state(1, np.uint64)[0])
    gpus = [device.index] if device and device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield
