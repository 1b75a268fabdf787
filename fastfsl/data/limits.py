"""The most that is read. Both limits are far above real use, and stop a damaged header early."""

import math
from collections.abc import Sequence

from fastfsl.ops import checks

MOST_WIDTH = 1 << 20
MOST_BYTES = 10**12


def check_width(width: int) -> None:
    if width > MOST_WIDTH:
        raise ValueError(
            f"The features have width {width:,}, past the limit of {MOST_WIDTH:,}. Give a row to "
            "each item, and pool feature maps over their positions."
        )


def check_size(what: str, size: int) -> None:
    """Refuses `size` bytes before they are read."""
    advice = "Save fewer rows, or narrower features."
    if size > MOST_BYTES:
        raise ValueError(
            f"{what} would take {checks.gigabytes(size)}, past the limit of "
            f"{checks.gigabytes(MOST_BYTES)}. {advice}"
        )
    checks.check_memory(what, size, advice)


def check_array(shape: Sequence[int], itemsize: int) -> None:
    """An array of any type but float32 is in memory beside its float32 copy for a while."""
    size = math.prod(shape) * (4 if itemsize == 4 else itemsize + 4)
    check_size(f"an array of shape {list(shape)}", size)
