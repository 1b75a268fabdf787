"""Whether a file called train is the base split, or support rows of the classes to be tested."""

from pathlib import Path

import numpy as np

from fastfsl.data.features import Features
from fastfsl.data.readers.dialect import number


def is_support(path: Path, train: Features, tested: Features | None) -> bool:
    """Numbers often start again in each split, so only names can show that classes are equal.
    `tested` is None when no other split may be opened."""
    if tested is None:
        raise ValueError(
            f"{path} may hold the very classes that are to be tested, and there is no val split. "
            "Add one; or, if its classes are others, give it as base= (--base)."
        )
    shared = _shared_classes(train, tested)
    if _is_named(train, tested):
        if shared == len(train.classes) == len(tested.classes):
            return True
        if not shared:
            return False
        raise ValueError(
            f"{path} shares {shared:,} of its {len(train.classes):,} class names with a split of "
            f"{len(tested.classes):,} classes. As support it needs all the same classes, and as "
            "base it needs other ones. Drop the classes that do not fit."
        )
    # Every benchmark has at least twice as many base classes as novel ones.
    if 2 * shared > len(train.classes):
        raise ValueError(
            f"The labels of {path} are numbers that another split has too, which does not say "
            "whether the classes are the same. If they are, give it as support= (--support); if "
            "the numbers start again in each split, as base= (--base)."
        )
    return False


def check_base(path: Path, train: Features, tested: Features | None) -> None:
    """Of a file called train that was given as base."""
    if tested is None:
        return
    if _is_named(train, tested) and _shared_classes(train, tested) == len(tested.classes):
        raise ValueError(
            f"{path} has the very classes that are to be tested, so as base it would leak. Give "
            "it as support= (--support)."
        )


def shared_names(base: Features, novel: Features) -> tuple[str, ...]:
    """A note, if there are any. Two datasets may well both have a class of some name."""
    if not _is_named(base, novel) or not (count := _shared_classes(base, novel)):
        return ()
    return (
        f"{count:,} novel classes have the name of a base class; if they are the same, "
        "accuracies are too high",
    )


def _shared_classes(one: Features, other: Features) -> int:
    first, second = one.classes, other.classes
    if not {first.dtype.kind, second.dtype.kind} <= set("biuf"):
        first, second = first.astype(str), second.astype(str)
    return len(np.intersect1d(first, second))


def _is_named(*splits: Features) -> bool:
    labels = (label for split in splits for label in split.classes.tolist())
    return any(isinstance(own, str) and number(own) is None for own in labels)
