"""Layouts with a folder for each class."""

from pathlib import Path

from fastfsl.data.finding import entries
from fastfsl.vision.images import Images
from fastfsl.vision.layouts.folder import (
    Folder,
    Splits,
    by_split_name,
    is_image,
    read_text,
)


def one(folder: Folder) -> Images:
    """<class>/<image>"""
    return folder.images(_classes(folder, folder.path))


def by_split(folder: Folder) -> Splits | Images:
    """<split>/<class>/<image>. Splits of the same classes divide images, not classes, and are
    therefore pooled."""
    found = by_split_name(folder.path, "SPLIT")
    # A class may be called "train", but it holds images where a split holds folders.
    found = {s: path for s, path in found.items() if path.is_dir() and _holds_classes(path)}
    if not found:
        return {}
    folder.ignored += [str(p) for p in folder.subfolders(folder.path) if p not in found.values()]
    classes = {split: _classes(folder, path) for split, path in found.items()}
    if len(found) > 1 and len({tuple(dict(each)) for each in classes.values()}) == 1:
        names = " and ".join(path.name for path in found.values())
        folder.remarks.append(f"{names} hold the same classes, so they were pooled")
        return folder.images([pair for each in classes.values() for pair in each])
    return {split: folder.images(each) for split, each in classes.items()}


def by_lists(folder: Folder) -> Splits:
    """data/<class>/<image>, and under splits/ a text file for each split, with a class a line."""
    data, splits = folder.path / "data", folder.path / "splits"
    if not (data.is_dir() and splits.is_dir()):
        return {}
    places = [splits / "bertinetto", splits, *(Path(entry.path) for entry in entries(splits))]
    lists = (by_split_name(place, r"SPLIT\.txt") for place in places if place.is_dir())
    found = {}
    for split, path in next(filter(None, lists), {}).items():
        names = {line.strip() for line in read_text(path).splitlines()} - {""}
        found[split] = folder.images([(name, data / name) for name in sorted(names)])
    if found:
        listed = {name for each in found.values() for name in each.classes}
        folder.ignored += [str(path) for path in folder.subfolders(data) if path.name not in listed]
    return found


def _classes(folder: Folder, parent: Path) -> list[tuple[str, Path]]:
    return [(path.name, path) for path in folder.subfolders(parent)]


def _holds_classes(path: Path) -> bool:
    inside = entries(path)
    return sum(entry.is_dir() for entry in inside) > sum(map(is_image, inside))
