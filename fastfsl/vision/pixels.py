"""Decodes and resizes many images, in worker processes."""

import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from fastfsl.evaluation.progress import Report
from fastfsl.ops import checks
from fastfsl.vision.backbone import Preprocessing
from fastfsl.vision.images import Images

# A worker that is not forked imports torch anew, and runs an unguarded script again.
_FORKS = sys.platform == "linux"
_MOST_WORKERS = 16
_TINY = 64  # pixels a side
_FILES_A_WORKER = 256  # fewer do not repay starting it


@dataclass
class _Batches(Dataset[Tensor | str]):
    images: Images
    how: Preprocessing
    size: int

    def __len__(self) -> int:
        return -(-len(self.images) // self.size)

    def __getitem__(self, number: int) -> Tensor | str:
        rows = range(len(self.images))[number * self.size : (number + 1) * self.size]
        try:
            return torch.from_numpy(np.stack([self.how.pixels(self.images.read(r)) for r in rows]))
        except ValueError as error:
            return str(error)  # DataLoader would wrap it in a traceback


def pixel_batches(
    images: Images, how: Preprocessing, size: int, workers: int | None
) -> Iterator[Tensor]:
    """uint8 [n, h, w, 3], in order. With `workers` None, their number suits the job."""
    workers = _suitable_workers(images) if workers is None else workers
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This DataLoader will create")
        loader = DataLoader(
            _Batches(images, how, size),
            batch_size=None,
            num_workers=checks.whole_number("workers", workers, 0, 256),
            multiprocessing_context="fork" if workers and _FORKS else None,
            generator=torch.Generator(),  # or it would draw from the caller's
        )
        batches = iter(loader)
    for batch in batches:
        if isinstance(batch, str):
            raise ValueError(batch)
        yield batch


def _suitable_workers(images: Images) -> int:
    if not (images.are_files and _FORKS):
        return 0
    # Tiny images cost less to decode than a worker costs the network's threads.
    cores = torch.get_num_threads() // (4 if max(images.read(0).size) <= _TINY else 1)
    return min(cores, _MOST_WORKERS, len(images) // _FILES_A_WORKER)


def decoded(
    images: Images, how: Preprocessing, workers: int | None, report: Report
) -> NDArray[np.uint8]:
    """All of them, [n, h, w, 3], in a temporary file, since they may be larger than memory."""
    with tempfile.TemporaryFile() as file:
        done = 0
        for batch in pixel_batches(images, how, 256, workers):
            file.write(batch.numpy().data)
            report(done := done + len(batch))
        file.flush()
        return np.memmap(file, np.uint8, "r", shape=(done, how.size, how.size, 3))


def as_input(pixels: Tensor | NDArray[np.uint8], device: torch.device) -> Tensor:
    """[n, h, w, 3] as [n, 3, h, w] on `device`, with the channels still last in memory."""
    tensor = (
        pixels if isinstance(pixels, Tensor) else torch.from_numpy(np.require(pixels, None, "W"))
    )
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=device.type == "cuda").permute(0, 3, 1, 2)
