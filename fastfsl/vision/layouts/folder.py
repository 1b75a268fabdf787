"""What the readers of every layout share: split names, and finding image files."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from fastfsl.data.finding import SPLIT_NAMES, entries
from fastfsl.vision.decoding import SUFFIXES
from fastfsl.vision.images import Images

Splits = dict[str, Images]

_SPLIT = rf"(?:meta[-_]?)?({'|'.join(SPLIT_NAMES)})"


def is_image(entry: os.DirEntry[str]) -> bool:
    return not entry.is_dir() and entry.name.lower().endswith(SUFFIXES)


def by_split_name(folder: Path, pattern: str) -> dict[str, Path]:
    """The entries whose names match `pattern`, where SPLIT stands for any name of a split."""
    found: dict[str, Path] = {}
    for entry in entries(folder):
        if match := re.fullmatch(pattern.replace("SPLIT", _SPLIT), entry.name.lower()):
            split = SPLIT_NAMES[match[1]]
            if split in found:
                raise ValueError(
                    f"Both {found[split]} and {entry.name} could be the {split} split. Move one."
                )
            found[split] = Path(entry.path)
    return found


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


@dataclass
class Folder:
    """A dataset's folder. It remembers what it passes over, so that nothing is dropped silently."""

    path: Path
    root: Path | None
    ignored: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def subfolders(self, folder: Path) -> list[Path]:
        found = entries(folder)
        self.ignored += [entry.path for entry in found if not entry.is_dir()]
        return [Path(entry.path) for entry in found if entry.is_dir()]

    def images(self, classes: list[tuple[str, Path]], recursive: bool = True) -> Images:
        """From each class's name and folder."""
        paths: list[str] = []
        labels: list[str] = []
        for label, folder in classes:
            if not folder.is_dir():
                raise ValueError(f"There is no folder {folder}, for the class {label!r}.")
            files = self._files(folder, recursive, frozenset())
            self.ignored += [] if files else [str(folder)]
            paths += files
            labels += [label] * len(files)
        if not paths:
            where = classes[0][1].parent if classes else self.path
            raise ValueError(
                f"There are no images in class folders under {where}. Put each class's images in "
                "a folder of its own, or see docs/images.md for the other layouts."
            )
        return self.named(paths, labels)

    def named(self, paths: list[str], labels: list[str] | list[int]) -> Images:
        prefix = os.path.join(self.root or self.path, "")
        return Images(paths, labels, [p.removeprefix(prefix).replace(os.sep, "/") for p in paths])

    def notes(self) -> list[str]:
        if not self.ignored:
            return self.remarks
        some = ", ".join(os.path.relpath(path, self.path) for path in self.ignored[:3])
        more = f" and {len(self.ignored) - 3:,} more" * (len(self.ignored) > 3)
        return [*self.remarks, f"left out, as no image of a class: {some}{more}"]

    def _files(self, folder: Path, recursive: bool, above: frozenset[Path]) -> list[str]:
        if folder.resolve() in above:  # a link that leads in a circle
            return []
        files = []
        for entry in entries(folder):
            if is_image(entry):
                files.append(entry.path)
            elif entry.is_dir() and recursive:
                files += self._files(Path(entry.path), True, above | {folder.resolve()})
            else:
                self.ignored.append(entry.path)
        return files
