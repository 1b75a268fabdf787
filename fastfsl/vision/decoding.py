"""From an image file to upright RGB, as a viewer would show it."""

import io
import os

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

# The last few are images that Pillow reads only with a plug-in: an error beats leaving them out.
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".tga", ".avif", ".heic", ".heif", ".jxl"),
)
_TURNS = dict(
    zip(range(2, 9), map(Image.Transpose, (0, 3, 1, 5, 4, 6, 2)), strict=True)
)  # by EXIF orientation
_ENDINGS = {b"\x89PNG": b"IEND\xaeB`\x82", b"\xff\xd8\xff": b"\xff\xd9"}


def decode(source: str | bytes, name: str) -> Image.Image:
    """`source` is a path or a file's bytes."""
    try:
        with Image.open(source if isinstance(source, str) else io.BytesIO(source)) as image:
            if image.format == "EPS":
                raise ValueError("it is PostScript, which would be run as a program")
            image.load()
            # ImageOps.exif_transpose also writes the tags back, and fails on any odd one.
            turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
            return _rgb(image if turn is None else image.transpose(turn))
    except FileNotFoundError:
        raise ValueError(f"The image {name} is missing.") from None
    except UnidentifiedImageError:
        raise ValueError(
            f"The image {name} is broken, or in a format that Pillow does not read. Convert it to "
            "JPEG or PNG, or remove it."
        ) from None
    except Exception as error:  # Pillow's readers raise many kinds
        cause = str(error).rstrip(".")
        raise ValueError(f"The image {name} is broken: {cause}. Repair or remove it.") from None


def check_file(path: str) -> None:
    """Refuses a file that is missing, cut off or no image, mostly from its two ends alone."""
    try:
        with open(path, "rb", buffering=0) as file:
            head = file.read(12)
            file.seek(-8, os.SEEK_END)
            tail, size = file.read(8), file.tell()
    except OSError:
        whole = False
    else:
        whole = any(head.startswith(a) and tail.endswith(z) for a, z in _ENDINGS.items())
        whole |= head[:4] == b"RIFF" and int.from_bytes(head[4:8], "little") + 8 == size
    if not whole:
        decode(path, path)


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":  # convert would clip these to 255
        values = np.asarray(image)
        white = 1 if image.mode == "F" else 65535
        if not (values.min() >= 0 and values.max() <= white):
            raise ValueError(f"its values are not within 0 to {white:,}, so its white is unknown")
        image = Image.fromarray((values * (255 / white)).round().astype(np.uint8))
    if image.has_transparency_data:  # convert would show whatever colour lies under a clear pixel
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
