"""The splits of one dataset."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

from fastfsl.data.errors import naming
from fastfsl.data.features import Features
from fastfsl.data.npz import write_npz
from fastfsl.data.overlap import shared_rows
from fastfsl.files import PathLike, new_folder

SPLITS = ("novel", "base", "val")
PARTS = (*SPLITS, "support")
_MOST_SHARED = 0.01  # of the smaller split's rows
_SHARED_NOTE = re.compile(r"the \w+ and \w+ splits share [\d,]+ rows?")
_SAVED_VALUES = 1 << 22  # at a time


@dataclass(frozen=True)
class Dataset:
    """Episodes come from `novel`, or from `val` while tuning; methods may learn from `base`.

    With `support`, more rows of the novel classes, an episode takes its support rows from there
    and only its queries from `novel`. Splits that share over 1% of their rows are refused.
    """

    novel: Features
    base: Features | None = None
    val: Features | None = None
    _: KW_ONLY
    support: Features | None = None
    name: str | None = None  # where it came from, for results to cite
    notes: tuple[str, ...] = ()  # what a reader of those results should know

    def __post_init__(self) -> None:
        for split, features in self._parts().items():
            if not isinstance(features, Features):
                raise ValueError(
                    f"{split} must be Features, not {type(features).__name__}. "
                    "Wrap rows and labels as Features(x, y)."
                )
            if features.width != self.novel.width:
                raise ValueError(
                    f"The {split} split has width {features.width}, but novel has width "
                    f"{self.novel.width}. Extract all splits with one backbone."
                )
            with naming(f"the {split} split"):
                object.__setattr__(self, split, features.in_order(self.novel.columns))
        if self.support is not None:
            _check_same_classes(self.support, self.novel)
        # dataclasses.replace hands on the counts of the splits that it replaced.
        notes = [note for note in self.notes if not _SHARED_NOTE.fullmatch(note)]
        object.__setattr__(self, "notes", (*notes, *self._overlaps()))

    def split(self, name: str) -> Features:
        present = [split for split in SPLITS if getattr(self, split) is not None]
        if name not in present:
            raise ValueError(f"The data has no split {name!r}. It has: {', '.join(present)}.")
        features: Features = getattr(self, name)
        return features

    def save(self, path: PathLike) -> None:
        """As a new folder with an .npz file a split, which `load` reads."""
        with new_folder(path) as draft:
            for split, own in self._parts().items():
                blocks = own.x.cpu().split(max(1, _SAVED_VALUES // own.width))
                write_npz(draft / f"{split}.npz", blocks, own.width, own.y, own.names, own.columns)

    def _parts(self) -> dict[str, Features]:
        parts = {part: getattr(self, part) for part in PARTS}
        return {part: own for part, own in parts.items() if own is not None or part == "novel"}

    def _overlaps(self) -> Iterator[str]:
        for (one, first), (other, second) in itertools.combinations(self._parts().items(), 2):
            smaller, larger = sorted((first, second), key=len)
            count = shared_rows(smaller, larger)
            told = f"{one} and {other} splits share {count:,} row{'s' * (count != 1)}"
            if count > _MOST_SHARED * len(smaller):
                raise ValueError(
                    f"The {told}, {count / len(smaller):.1%} of the smaller one, so an accuracy "
                    f"would be leaked. Over {_MOST_SHARED:.0%} is refused: keep each row in one "
                    "split."
                )
            if count:
                yield f"the {told}"


def _check_same_classes(support: Features, novel: Features) -> None:
    offered, asked = support.classes.tolist(), novel.classes.tolist()
    if lone := set(offered) ^ set(asked):
        example = min(lone, key=repr)
        raise ValueError(
            f"support and novel must have the same classes, but {len(lone):,} are in only one, "
            f"such as {example!r} in {'support' if example in offered else 'novel'}. Drop those "
            "classes, or label them alike."
        )
