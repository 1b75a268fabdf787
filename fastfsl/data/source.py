"""Where a dataset's splits are on disk, and reading those that are asked for."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from fastfsl.data import finding, limits, pools, stacked
from fastfsl.data.dataset import PARTS, SPLITS, Dataset
from fastfsl.data.errors import MissingDataError, naming
from fastfsl.data.features import Features
from fastfsl.data.readers.rows import Rows
from fastfsl.data.reading import as_features, existing, read_labelled
from fastfsl.files import PathLike

Splits = tuple[dict[str, Features], list[str]]  # with notes on them


@dataclass(frozen=True)
class Source:
    """The arguments of `load`. Nothing is opened until it is needed, so tuning never sees novel."""

    paths: tuple[PathLike, ...] = ()
    novel: PathLike | None = None
    base: PathLike | None = None
    val: PathLike | None = None
    support: PathLike | None = None
    labels: PathLike | None = None
    split_sizes: Sequence[int] | None = None
    class_sizes: Sequence[int] | None = None

    def __str__(self) -> str:
        named = self.paths or [self.novel or self.val or self.base or ""]
        return " + ".join(os.path.expanduser(path) for path in named)

    def load(self) -> Dataset:
        splits, notes = self.read(PARTS)
        if "novel" not in splits:
            raise MissingDataError(f"{self} has no novel split. Give it as novel= (--novel).")
        novel = self._given().get("novel") or existing(self.paths[0])
        if "base" in splits:
            notes += pools.shared_names(splits["base"], splits["novel"])
        elif "support" not in splits and novel.is_file() and (base := finding.base_beside(novel)):
            notes.append(f"{base} lies beside it and was not read: give the folder, or --base")
        try:
            return Dataset(**splits, name=str(self), notes=tuple(notes))
        except ValueError as error:
            raise ValueError(f"{self}: {error}") from None

    def read(self, wanted: Collection[str]) -> Splits:
        """Those of the `wanted` splits that there are."""
        if len(self.paths) > 1:
            return self._joined(wanted)
        files, every = self._files(wanted)
        found: dict[str, Rows] = {}
        notes: list[str] = []
        for file in dict.fromkeys(files.values()):
            own = [part for part in files if files[part] == file]
            more = [part for part in wanted if file == every and part not in files]
            with naming(file):
                found |= self._rows(file, own, more)
        if not any(part in wanted for part in found):
            return {}, notes
        splits, columns = {}, None
        for part in [part for part in PARTS if part in found and part in wanted]:
            file = files.get(part) or files["novel"]
            with naming(file):
                rows = found.pop(part)
                splits[part] = as_features(rows).in_order(columns)
                columns = columns or rows.columns
            notes += [note for note in rows.notes if note not in notes]
        return self._with_pools(splits, files, notes)

    def _given(self) -> dict[str, Path]:
        return {part: existing(path) for part in PARTS if (path := getattr(self, part))}

    def _files(self, wanted: Collection[str]) -> tuple[dict[str, Path], Path | None]:
        """Each split's file; and the file that may hold every split, as EASY's does."""
        given, every = self._given(), None
        path = existing(self.paths[0]) if self.paths else None
        if path and path.is_dir():
            files = finding.find_splits(path, [p for p in PARTS if p in wanted and p not in given])
            if "novel" in wanted and "novel" not in files | given:
                raise MissingDataError(
                    f"{path} has no novel.npz, nor any file called novel or test, the split that "
                    f"episodes are drawn from. It has: {finding.contents(path)}. Give that split "
                    "as novel= (--novel)."
                )
            # The user has said what these files are.
            files = {p: f for p, f in files.items() if not _among(f, given.values())} | given
            every = None if "novel" in given else files.get("novel")
        elif path and "novel" in given:
            raise ValueError(f"Both {path} and {given['novel']} are given as novel. Drop one.")
        else:
            files, every = given | ({"novel": path} if path else {}), path
        if "novel" not in wanted and (novel := files.get("novel")):
            others = [file for part, file in files.items() if part != "novel"]
            if not (self.split_sizes or stacked.is_easy(novel)):
                if _among(novel, others):
                    raise ValueError(f"{novel} is both novel and another split, which would leak.")
                every = None
        kept = {p: f for p, f in files.items() if p in wanted or (p == "novel" and f == every)}
        return kept, every

    def _rows(self, file: Path, own: list[str], more: list[str]) -> dict[str, Rows]:
        """The splits `own` from a file, and `more` if it turns out to hold several."""
        labels = self.labels
        if "novel" not in own and labels and os.path.isfile(os.path.expanduser(labels)):
            labels = None  # a file of labels is for one split's rows
        rows = read_labelled(file, labels)
        if rows.y is None:
            sizes = self.split_sizes, self.class_sizes
            is_whole = self.split_sizes or not finding.part_named(file)
            if is_whole and (found := stacked.divide(file, rows.x, {*own, *more}, *sizes)):
                return found
            note = f"{file.name} has no labels, so its first axis was read as the classes"
            rows = stacked.unstack(rows.x, self.class_sizes)
            rows = replace(rows, notes=(*rows.notes, note))
        elif "novel" in own and (self.split_sizes or self.class_sizes):
            raise ValueError(
                "it has labels, and split_sizes and class_sizes are for an array "
                "[classes, rows, d] that has none. Drop them."
            )
        return dict.fromkeys(own, rows)

    def _with_pools(
        self, splits: dict[str, Features], files: dict[str, Path], notes: list[str]
    ) -> Splits:
        file, tested = files.get("base"), splits.get("novel") or splits.get("val")
        if file and "base" in splits and finding.is_called_train(file):
            if self.base:
                pools.check_base(file, splits["base"], tested)
            elif pools.is_support(file, splits["base"], tested):
                splits.setdefault("support", splits.pop("base"))
                files.setdefault("support", file)
        if "support" in splits and "novel" in splits and not self.support:
            notes.append(f"support rows are from {files['support'].name}, queries from novel")
        return splits, notes

    def _joined(self, wanted: Collection[str]) -> Splits:
        """An ensemble: the features that several backbones give the same rows, side by side."""
        named = {finding.part_named(Path(path)) for path in self.paths if os.path.isfile(path)}
        if len(named) > 1 or self._given():
            raise ValueError(
                f"Several paths ({self}) are joined side by side, so each must hold the same "
                f"rows. Give other splits as {', '.join(f'--{part}' for part in PARTS)}, with "
                "one path at most."
            )
        each = [replace(self, paths=(path,)).read(wanted) for path in self.paths]
        first, joined = each[0][0], {}
        for path, (splits, _) in zip(self.paths, each, strict=True):
            if splits.keys() != first.keys() or not all(
                np.array_equal(splits[part].y, first[part].y) for part in first
            ):
                raise ValueError(
                    f"{path} and {self.paths[0]} differ in their splits or labels, so they cannot "
                    f"be joined side by side. Give other splits as --{', --'.join(SPLITS)}."
                )
        for part, own in first.items():
            blocks = [splits[part].x for splits, _ in each]
            limits.check_array((len(own), sum(block.shape[1] for block in blocks)), 4)
            joined[part] = Features.adopting(torch.cat(blocks, 1), own.y, own.names)
        notes = dict.fromkeys(note for _, own_notes in each for note in own_notes)
        return joined, [*notes, f"the features of {len(each)} paths were joined side by side"]


def _among(file: Path, others: Collection[Path]) -> bool:
    return file.exists() and any(other.exists() and file.samefile(other) for other in others)
