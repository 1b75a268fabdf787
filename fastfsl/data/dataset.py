"""The splits of one dataset."""

from dataclasses import KW_ONLY, dataclass

from fastfsl.data.features import Features

SPLITS = ("novel", "base", "val")


@dataclass(frozen=True)
class Dataset:
    """Episodes come from `novel`, or from `val` while tuning; methods may learn from `base`."""

    novel: Features
    base: Features | None = None
    val: Features | None = None
    _: KW_ONLY
    name: str | None = None  # where it came from, for results to cite

    def __post_init__(self) -> None:
        for split in SPLITS:
            features = getattr(self, split)
            if features is None and split != "novel":
                continue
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

    def split(self, name: str) -> Features:
        present = [split for split in SPLITS if getattr(self, split) is not None]
        if name not in present:
            raise ValueError(f"The data has no split {name!r}. It has: {', '.join(present)}.")
        features: Features = getattr(self, name)
        return features
