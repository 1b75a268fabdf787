"""Times extract against a plain float32 DataLoader loop: python -m benchmarks.extract IMAGES"""

import copy
import statistics
import tempfile
from functools import partial

import timm
import torch
import typer
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

import fastfsl
from benchmarks.table import _head as head
from benchmarks.table import _row as row
from benchmarks.timing import seconds
from fastfsl.vision import Backbone


def plain_loop(folder: str, backbone: Backbone, workers: int, batch: int, device: str) -> None:
    """The yardstick, which does not even save its features."""
    how, network = backbone.preprocessing, copy.deepcopy(backbone.network).to(device).eval()
    kind = timm.data.str_to_interp_mode(how.interpolation)
    steps = transforms.Resize(int(how.size / how.crop), kind), transforms.CenterCrop(how.size)
    steps += transforms.ToTensor(), transforms.Normalize(how.mean, how.std)
    loader = DataLoader(ImageFolder(folder, transforms.Compose(steps)), batch, num_workers=workers)
    with torch.inference_mode():
        torch.cat([network(x.to(device)).cpu() for x, _ in loader])


def main(
    folder: str = typer.Argument(help="Class folders of images."),
    backbones: str = "conv4,resnet18.a1_in1k",
    size: int | None = None,
    precisions: str = "auto,float32",
    repeats: int = 3,
    device: str = "cpu",
) -> None:
    """Images a second. The loop is at its best number of workers and batch size."""
    images = fastfsl.load_images(folder, split=(0, 0, 1))
    head("backbone", "px", "precision", "extract", "plain loop", "ratio")
    for name in backbones.split(","):
        backbone = fastfsl.load_backbone(name, size=size, images=images)
        loops = [
            partial(plain_loop, folder, backbone, workers, batch, device)
            for workers in (0, torch.get_num_threads())
            for batch in (16, 64)
        ]
        loop = min(loops, key=seconds)
        with tempfile.TemporaryDirectory() as out:
            run = partial(fastfsl.extract, folder, backbone, out, device=device, progress=False)
            for precision in precisions.split(","):
                ours = partial(run, precision=precision)
                times = [(seconds(ours), seconds(loop)) for _ in range(repeats)]
                own, plain = (
                    len(images.novel) / statistics.median(t) for t in zip(*times, strict=True)
                )
                row(name, str(backbone.preprocessing.size), precision, own, plain, own / plain)


if __name__ == "__main__":
    typer.run(main)
