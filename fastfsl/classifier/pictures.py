"""From the images that `predict` is given, to rows. It needs the extra `vision`."""

from typing import Any

import torch

from fastfsl.classifier.inputs import Inputs, holds_images, is_path, read_base
from fastfsl.data import Features
from fastfsl.data.reading import existing
from fastfsl.evaluation.devices import find_device
from fastfsl.evaluation.progress import Progress
from fastfsl.evaluation.ranks import Ranks
from fastfsl.files import PathLike
from fastfsl.vision import ImageDataset, Images, load_backbone
from fastfsl.vision.extraction import embed
from fastfsl.vision.layouts import folders
from fastfsl.vision.layouts.folder import Folder
from fastfsl.vision.zoo import BackboneLike


def from_images(
    support: Any,
    unlabelled: Any,
    base: Any,
    labels: PathLike | None,
    progress: Progress,
    *,
    backbone: BackboneLike,
    size: int | None,
    precision: str,
    device: str | torch.device | None,
) -> Inputs:
    """`base` may be images too, or features that this backbone gave."""
    if is_path(support) and is_path(unlabelled):
        inner, outer = existing(unlabelled).resolve(), existing(support).resolve()
        if inner.is_dir() and outer in inner.parents:
            raise ValueError(
                f"{unlabelled} lies within {support}, and would be taken for a class. Move it out."
            )
    notes: list[str] = []
    images = {"support": _labelled("support", support, notes)}
    if unlabelled is not None:
        images["unlabelled"] = _unlabelled(unlabelled, notes)
    if isinstance(base, Images) or (is_path(base) and holds_images(existing(base))):
        images["base"] = _labelled("base", base, notes)
    else:
        base = read_base(base, labels)
    for each in images.values():
        ImageDataset(each).check()

    model = load_backbone(backbone, size=size, images=ImageDataset(images["support"]))
    place = find_device(device)
    model = model.ready(place, precision)
    rows: dict[str, Features] = {}
    for name, each in images.items():
        rows[name] = embed(each, model, Ranks(place), progress.stage(name, len(each), "images"))
    new = None if unlabelled is None else (rows["unlabelled"].x, rows["unlabelled"].names)
    return Inputs(rows["support"], rows.get("base", base), new, (*notes, *model.notes))


def _labelled(name: str, source: Any, notes: list[str]) -> Images:
    if isinstance(source, Images):
        return source
    if not (is_path(source) and existing(source).is_dir()):
        raise ValueError(
            f"With a backbone, {name} must be a folder that has a folder of images for each class, "
            f"but is {source if is_path(source) else type(source).__name__}. For features, drop "
            "the backbone."
        )
    folder = Folder(existing(source), None)
    found = folders.by_split(folder) or folders.one(folder)
    if not isinstance(found, Images):
        raise ValueError(f"{source} holds splits, not classes. Give one of its folders as {name}.")
    notes += folder.notes()
    return found


def _unlabelled(source: Any, notes: list[str]) -> Images:
    """A folder's images at any depth, one image, or whatever `Images` takes."""
    if isinstance(source, Images):
        return source
    if not is_path(source):
        return Images(source, [0] * len(source))
    path = existing(source)
    if not path.is_dir():
        return Images([path], [0], [path.name])
    folder = Folder(path, None)
    try:
        found = folder.images([("", path)])
    except ValueError:
        raise ValueError(f"There are no images in {path}, or in the folders within it.") from None
    notes += folder.notes()
    return found
