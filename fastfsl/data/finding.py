"""Finds a folder's splits by their names."""

import codecs
import contextlib
import os
import re
from collections.abc import Collection
from pathlib import Path

from fastfsl.data.companions import FEATURE_WORDS, LABEL_WORDS, word
from fastfsl.data.errors import listing

SPLIT_NAMES = {
    **dict.fromkeys(("base", "train", "training"), "base"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("novel", "test", "testing"), "novel"),
}
_PARTS = {**SPLIT_NAMES, "support": "support", "query": "novel", "queries": "novel"}
_PART = re.compile(word(rf"(?:meta[-_]?)?({'|'.join(_PARTS)})"))
# Such as val, base_features, X_train, or novel_400 for an epoch.
_PLAIN = re.compile(rf"(({FEATURE_WORDS})[-_. ])?\*([-_. ]({FEATURE_WORDS}|set|split|\d+))?")
_SUFFIX = re.compile(
    r"\.(np[yz]|plk|pkl|pickle|p|pt\d*|pth|h5|hdf5?|safetensors|[ct]sv|parquet(\.\w+)?|pq|bin|dat)$"
)
_KEYS = re.compile(r"keys_(\d+)shots\.pt")  # Tip-Adapter's support rows
_RESULT_HEADERS = (b"episode,row,name,true,predicted", b"item,class,probability")
_LITTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir")


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """Sorted, less what operating systems leave about."""
    with os.scandir(folder) as found:
        kept = [e for e in found if e.name[0] != "." and e.name.lower() not in _LITTER]
    return sorted(kept, key=lambda entry: entry.name)


def part_named(path: Path) -> str | None:
    """The split that the name of a file or folder speaks of."""
    found = _last_part(path)
    return _PARTS[found[1]] if found else None


def is_called_train(path: Path) -> bool:
    """Unlike base and meta-train, that may mean more rows of the classes to be tested."""
    found = _last_part(path) or _last_part(path.parent)
    return found is not None and found[0].startswith("train")


def find_splits(folder: Path, wanted: Collection[str]) -> dict[str, Path]:
    files = _data_files(folder)
    folders = [Path(entry.path) for entry in entries(folder) if entry.is_dir()]
    named = [path for path in files if part_named(path)]
    plain = [path for path in named if _PLAIN.fullmatch(_pattern(path))]
    # A longer name counts beside a novel file of the same form: vit_base.npz is no base split.
    forms = {_pattern(path) for path in named if part_named(path) == "novel"}
    longer = [] if "novel" in map(part_named, plain) else [p for p in named if _pattern(p) in forms]
    found: dict[str, Path] = {}
    for part in wanted:
        choices = [path for path in plain if part_named(path) == part]
        choices = choices or [path for path in longer if part_named(path) == part]
        own = (path for path in folders if _pattern(path) == "*" and part_named(path) == part)
        choices = choices or [file for path in own for file in _data_files(path)]
        if len(choices) > 1:
            raise ValueError(
                f"Each of {listing(str(path.relative_to(folder)) for path in choices)} in "
                f"{folder} could be the {part} split. Choose one with {part}= (--{part})."
            )
        found |= {part: choices[0]} if choices else {}
    keys = {int(shots[1]): path for path in files if (shots := _KEYS.fullmatch(path.name))}
    if keys and "support" in wanted:
        found.setdefault("support", keys[max(keys)])
    if "novel" in wanted and "novel" not in found:
        lone = files if len(files) == 1 else [path for path in files if path.stem == "output"]
        if len(lone) == 1 and not part_named(lone[0]):
            found["novel"] = lone[0]
    return found


def base_beside(file: Path) -> Path | None:
    for folder in [file.parent, *[file.absolute().parent.parent] * bool(part_named(file.parent))]:
        with contextlib.suppress(ValueError, OSError):  # it is only a hint
            base = find_splits(folder, ["base"]).get("base")
            if base and not base.samefile(file):
                return base
    return None


def contents(folder: Path) -> str:
    return listing(entry.name for entry in entries(folder))


def _data_files(folder: Path) -> list[Path]:
    """Less those that hold another's labels, or our own results."""
    paths = [Path(entry.path) for entry in entries(folder) if not entry.is_dir()]
    files = [path for path in paths if _SUFFIX.search(path.name.lower())]
    return [path for path in files if not (_holds_labels(_stem(path)) or _holds_results(path))]


def _holds_results(path: Path) -> bool:
    """Such as queries.csv. A file that is named as any other split is not opened."""
    if path.suffix.lower() != ".csv" or (part_named(path) and "queries" not in _stem(path)):
        return False
    with path.open("rb") as file:
        return file.readline(100).removeprefix(codecs.BOM_UTF8).startswith(_RESULT_HEADERS)


def _holds_labels(stem: str) -> bool:
    """At an end of its name: the l of vit_l_14 does not count."""
    return re.search(rf"^{word(LABEL_WORDS)}|{word(LABEL_WORDS)}$", stem) is not None


def _stem(path: Path) -> str:
    return _SUFFIX.sub("", path.name.lower())


def _last_part(path: Path) -> re.Match[str] | None:
    return [None, *_PART.finditer(_stem(path))][-1]


def _pattern(path: Path) -> str:
    """Its name, with * for the split."""
    stem, found = _stem(path), _last_part(path)
    return f"{stem[: found.start()]}*{stem[found.end() :]}" if found else stem
