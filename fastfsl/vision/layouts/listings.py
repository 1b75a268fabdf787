"""Layouts with a CSV or JSON file for each split, which lists its images or their folders."""

import csv
import io
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastfsl.vision.images import Images
from fastfsl.vision.layouts.folder import Folder, Splits, by_split_name, read_text

_COLUMNS = (("filename", "label"), ("image_name", "class_name"))  # Ravi's, and easyfsl's
_OR_FOLDERS = "If class folders lie beside it, move it away to read those."


def csv_files(folder: Folder) -> Splits:
    found = {}
    for split, path in by_split_name(folder.path, r"SPLIT\.csv").items():
        rows = _rows(path)
        paths = _located(folder, path, [f"{label}/{name}" for name, label in rows], os.path.isfile)
        found[split] = _listed(folder, path, paths, [label for _, label in rows])
    return found


def json_files(folder: Folder) -> Splits:
    found = {}
    for split, path in by_split_name(folder.path, r"SPLIT\.json").items():
        try:
            content = json.loads(read_text(path))
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"{path} is not whole JSON: {error}.") from None
        if isinstance(content, dict) and "class_roots" in content:
            roots, names = _parallel(path, content, "class_roots", "class_names")
            places = map(Path, _located(folder, path, roots, os.path.isdir))
            found[split] = folder.images(list(zip(map(str, names), places, strict=True)), False)
        else:
            names, labels = _parallel(path, content, "image_names", "image_labels")
            paths = _located(folder, path, names, os.path.isfile)
            # A label is not always an index into label_names, but folders do name their classes.
            parents = [os.path.basename(os.path.dirname(file)) for file in paths]
            pairs = set(zip(labels, parents, strict=True))
            named = len(pairs) == len(set(labels)) == len(set(parents))
            found[split] = _listed(folder, path, paths, parents if named else labels)
    return found


def _rows(path: Path) -> list[tuple[str, str]]:
    """Each image's name and class, from the lines after the header."""
    lines = io.StringIO(read_text(path)).readlines()
    for start, line in enumerate(lines[:20]):
        for delimiter in ",;\t":
            header = [cell.strip(' "\n').lower() for cell in line.split(delimiter)]
            for columns in _COLUMNS:
                if set(columns) <= set(header):
                    places = [header.index(column) for column in columns]
                    return _cells(path, lines, start + 1, delimiter, places)
    wanted = ", or ".join(" and ".join(columns) for columns in _COLUMNS)
    raise ValueError(f"{path} has no header with the columns {wanted}. {_OR_FOLDERS}")


def _cells(
    path: Path, lines: list[str], start: int, delimiter: str, places: list[int]
) -> list[tuple[str, str]]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    most, rows = len(lines[start - 1].split(delimiter)), []
    try:
        for cells in ([cell.strip() for cell in row] for row in reader):
            if not any(cells):
                continue
            name, label = (cells[place] if place < len(cells) else "" for place in places)
            if not name or not label or any(cells[most:]):
                raise csv.Error("it needs one file name and one class")
            rows.append((name, label))
    except csv.Error as error:
        raise ValueError(f"Line {start + reader.line_num} of {path}: {error}.") from None
    return rows


def _parallel(path: Path, content: Any, places: str, labels: str) -> list[list[Any]]:
    lists: list[Any] = [isinstance(content, dict) and content.get(key) for key in (places, labels)]
    if not all(isinstance(each, list) for each in lists) or len(lists[0]) != len(lists[1]):
        raise ValueError(
            f"{path} needs the lists {places} and {labels}, of one length. {_OR_FOLDERS}"
        )
    if not all(
        isinstance(a, str) and isinstance(b, str | int) for a, b in zip(*lists, strict=True)
    ):
        raise ValueError(f"In {path}, {places} must be text, and {labels} text or whole numbers.")
    return lists


def _located(
    folder: Folder, listing: Path, listed: list[str], exists: Callable[[str], bool]
) -> list[str]:
    """Listed paths are often another computer's, so the longest tail of the first that lies in a
    likely folder shows where they all are now."""
    if not listed:
        raise ValueError(f"{listing} lists no images.")
    parts = [path.replace("\\", "/").rstrip("/").split("/") for path in listed]
    homes = (
        [folder.root] if folder.root else [folder.path, *list(folder.path.resolve().parents)[:2]]
    )
    homes += [homes[0] / "images", homes[0] / "data", *([] if folder.root else [Path()])]
    for dropped in range(len(parts[0])):
        for home in homes:
            absolute = not parts[0][dropped]
            if exists(os.path.join(home, "/".join(parts[0][dropped:]))) and not (
                absolute and folder.root
            ):
                return [os.path.join(home, "/".join(each[dropped:])) for each in parts]
    raise ValueError(
        f"{listing} lists {listed[0]}, which is not under {folder.root or folder.path}. Give the "
        "images' folder as root."
    )


def _listed(folder: Folder, listing: Path, paths: list[str], labels: list[Any]) -> Images:
    seen = set()
    for path in paths:
        if path in seen:
            raise ValueError(
                f"{listing} lists {path} twice, so it could be both support and query. Drop one."
            )
        seen.add(path)
    return folder.named(paths, labels)
