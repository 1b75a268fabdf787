"""Rebuilds the bundled dataset. fastfsl/data/glyphs/README.md lists what it needs."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont
from torch.nn import functional

import fastfsl
from fastfsl.data.bundled import FOLDER
from fastfsl.vision import ImageDataset, Images

# No two look alike in every font, so that no class has a twin in another split.
CHARACTERS = (
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabdefghijkmnqrty23456789"
    "ΓΔΘΛΞΠΣΦΨΩαβγδεζηθλμξπρςστφψω"
    "БДЖИЙЛЦЧШЩЪЫЬЭЮЯЂЉЊЋЏЄЇЎђћ"
    "ÆÐØÞßæðþŁŒœÇÑÅÜÉĄŽĞŤħ"
    '!"#$%&(*+/<=>?@[]{}~£¥€§¶©±÷«»¿†‡‰¼¤¬™'
)
FONTS = (
    *("DejaVuSans", "DejaVuSerif", "LiberationSans", "LiberationSerif", "LiberationMono"),
    *("OpenSans", "Go", "Play", "RobotoSlab", "Comfortaa", "FiraCode", "Vollkorn"),
)
CLASSES = {"base": 100, "val": 28}  # the rest are novel
TRAINED_ROWS, KEPT_ROWS, SIZE, CANVAS = 240, 60, 32, 64
STEP = 1 / 16  # features are rounded to this, so that they compress


def find_fonts(folder: Path) -> dict[Path, set[int]]:
    """Every style of every family, with the characters that it has."""
    files = sorted(folder.rglob("*.[ot]tf"), key=lambda file: file.name)
    families = {name: [f for f in files if f.stem.split("-")[0] == name] for name in FONTS}
    if missing := [name for name, found in families.items() if not found]:
        sys.exit(f"These fonts are not under {folder}: {', '.join(missing)}.")
    return {f: set(TTFont(f).getBestCmap()) for found in families.values() for f in found}


def rendered(character: str, font: ImageFont.FreeTypeFont) -> torch.Tensor:
    image = Image.new("L", (CANVAS, CANVAS))
    left, top, right, bottom = font.getbbox(character)
    corner = (CANVAS - left - right) / 2, (CANVAS - top - bottom) / 2
    ImageDraw.Draw(image).text(corner, character, 255, font)
    return torch.tensor(np.asarray(image))[None] / 255


def distorted(clean: torch.Tensor) -> np.ndarray:
    """Turned, sheared, bent, blotted and faded: [n, 1, CANVAS, CANVAS] to uint8 [n, SIZE, SIZE]."""
    count = len(clean)

    def uniform(low: float, high: float, *shape: int) -> torch.Tensor:
        return torch.empty(count, *shape).uniform_(low, high)

    def smooth(channels: int, cells: int) -> torch.Tensor:
        noise = torch.randn(count, channels, cells, cells)
        return functional.interpolate(noise, CANVAS, mode="bicubic", align_corners=True)

    angle = uniform(-0.5, 0.5)
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    linear = turn @ (torch.eye(2) * uniform(0.7, 1.1, 1, 1) + uniform(-0.2, 0.2, 2, 2))
    affine = torch.cat([linear, uniform(-0.18, 0.18, 2, 1)], 2)
    grid = functional.affine_grid(affine, list(clean.shape), align_corners=False)
    grid += 0.06 * smooth(2, 4).permute(0, 2, 3, 1)
    ink = functional.grid_sample(clean, grid, align_corners=False)
    ink = ink * (smooth(1, 7) + 1.6).clamp(0, 1) + (2 * smooth(1, 9) - 3).clamp(0, 1)
    ink = functional.avg_pool2d(
        ink.clamp(0, 1) * uniform(0.4, 0.9, 1, 1, 1) + 0.08 * smooth(1, 4), 2
    )
    page = 0.9 - ink + 0.06 * torch.randn_like(ink)
    return page[:, 0].mul(255).clamp(0, 255).byte().numpy()


def render(folder: Path) -> ImageDataset:
    torch.manual_seed(0)
    fonts = {ImageFont.truetype(f, 48): has for f, has in find_fonts(folder).items()}
    order = np.random.RandomState(0).permutation(list(CHARACTERS))
    parts = np.split(order, np.cumsum(list(CLASSES.values())))
    splits = {}
    for split, characters in zip((*CLASSES, "novel"), parts, strict=True):
        rows, pixels = TRAINED_ROWS if split == "base" else KEPT_ROWS, []
        for character in characters:
            own = [rendered(character, f) for f, has in fonts.items() if ord(character) in has]
            pixels.append(distorted(torch.stack(own)[torch.randint(len(own), (rows,))]))
        splits[split] = Images(np.concatenate(pixels), np.repeat(characters, rows))
    return ImageDataset(**splits)


def main(fonts: str = "/usr/share/fonts") -> None:
    images = render(Path(fonts))
    with tempfile.TemporaryDirectory() as scratch:
        # The recipe's flips would make classes alike, and the images are distorted already.
        weights = fastfsl.pretrain(
            images, "rfs", "conv4", out=f"{scratch}/conv4.safetensors", epochs=6, augment=False
        )
        print(weights)
        base = images.base.take(np.arange(len(images.base)) % TRAINED_ROWS < KEPT_ROWS)
        kept = ImageDataset(images.novel, base, images.val)
        data = fastfsl.load(fastfsl.extract(kept, weights, f"{scratch}/features"))
    for split in ("base", "val", "novel"):
        features = data.split(split)
        rounded = (features.x / STEP).round() * STEP
        np.savez_compressed(FOLDER / split, features=rounded.half().numpy(), labels=features.y)
    print(fastfsl.compare(FOLDER, ["prototypes", "fslda", "clda"], shot=[1, 5], split="val"))


if __name__ == "__main__":
    main(*sys.argv[1:])
