"""What every reader is asked, and what it gives."""

import re
from dataclasses import dataclass
from typing import Any

# In order of preference. Case, spaces and punctuation do not count: see `plain`.
LABEL_NAMES = (
    "label", "labels", "classname", "class", "classlabel", "labelname", "category", "target",
    "targets", "classid", "labelid", "classidx", "classindex", "categoryid", "alllabels",
    "concatlabels", "y",
)  # fmt: skip
LABELS_OPTION = "labels= (--labels)"


@dataclass(frozen=True)
class Request:
    labels: str | None = None  # the column or array that holds them, if not under a usual name
    labelled: bool = True  # false if they are only to be kept out of the features
    width: int | None = None  # of the rows that these must match
    columns: tuple[str, ...] | None = None  # and their names, if they have any


@dataclass(frozen=True)
class Rows:
    """A file's content, in its own order and not yet checked."""

    x: Any  # an array or tensor that nothing else holds
    y: Any = None
    names: Any = None
    columns: tuple[str, ...] | None = None  # a table's names for the columns of `x`
    notes: tuple[str, ...] = ()


def plain(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())
