"""Small image datasets for tests."""

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from fastfsl.vision import ImageDataset, Images


def tinted(hues, rows, size=16, seed=0):
    """A class is a faint tint, under strong patches of light and shade that say nothing of it."""
    rng, angles = np.random.default_rng(seed), 2 * np.pi * np.repeat(hues, rows)
    tint = 14 * np.cos(angles[:, None] + 2 * np.pi * np.arange(3) / 3)
    patches = rng.uniform(30, 225, (len(angles), 4, 4)).repeat(size // 4, 1).repeat(size // 4, 2)
    pixels = patches[..., None] + tint[:, None, None] + rng.normal(0, 4, (*patches.shape, 3))
    labels = np.repeat([f"hue{round(360 * hue):03}" for hue in hues], rows)
    return pixels.clip(0, 255).astype(np.uint8), labels


def splits(rows=20, size=16):
    hues = {
        "base": np.arange(8) / 8,
        "val": np.arange(5) / 5 + 0.02,
        "novel": np.arange(5) / 5 + 0.09,
    }
    return {s: tinted(own, rows, size, i) for i, (s, own) in enumerate(hues.items())}


def dataset(rows=20, size=16):
    return ImageDataset(**{split: Images(*each) for split, each in splits(rows, size).items()})


def save(folder, pixels, labels):
    """As class folders. Returns the paths."""
    paths = [folder / label / f"{label}-{row:03}.png" for row, label in enumerate(labels)]
    for path, image in zip(paths, pixels, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    return paths


def save_splits(folder, rows=20, names=("train", "val", "test")):
    for name, each in zip(names, splits(rows).values(), strict=True):
        save(folder / name, *each)
    return folder


def small_network():
    torch.manual_seed(0)
    nn = torch.nn
    return nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout(), nn.AdaptiveAvgPool2d(1)
    )


def published_resnet18():
    try:
        return timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0)
    except Exception as error:
        pytest.skip(f"the model hub cannot be reached: {error}")
