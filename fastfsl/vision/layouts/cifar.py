"""CIFAR-FS: CIFAR-100 (Krizhevsky, 2009), as Bertinetto et al. (2019) divide its classes."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torchvision.datasets import CIFAR100

from fastfsl.vision.images import Images

NAME = "cifar-fs"
_VAL = """beaver beetle butterfly camel cattle crab crocodile flatfish lamp maple_tree motorcycle
    otter sea shark television tractor"""
_NOVEL = """baby bed bicycle chimpanzee fox leopard man pickup_truck plain poppy rocket rose snail
    sweet_pepper table telephone wardrobe whale woman worm"""


def download(root: Path | None) -> Images:
    """All of CIFAR-100, which is fetched only if it is not yet under `root`."""
    root = root or Path(torch.hub.get_dir()) / "datasets"
    try:
        with contextlib.redirect_stdout(sys.stderr):
            parts = [CIFAR100(root, train, download=True) for train in (True, False)]
    except (OSError, RuntimeError) as error:
        raise ValueError(
            f"CIFAR-100 could not be downloaded ({error}). Put {CIFAR100.filename} in {root}, or "
            "give its folder as root."
        ) from None
    labels = [part.classes[target] for part in parts for target in part.targets]
    return Images(np.concatenate([part.data for part in parts]), labels)


def standard_split(classes: NDArray[Any]) -> dict[str, Any] | None:
    """Each split's classes, if these are CIFAR-100's."""
    val, novel = _VAL.split(), _NOVEL.split()
    base = sorted(set(classes.tolist()) - {*val, *novel})
    return (
        {"base": base, "val": val, "novel": novel}
        if (len(base), len(classes)) == (64, 100)
        else None
    )
