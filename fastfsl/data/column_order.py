"""Two tables of the same columns need not list them alike."""

from typing import Any

from fastfsl.data.errors import listing

Columns = tuple[str, ...] | None


def named_columns(x: Any) -> Columns:
    """Those of a data frame, unless they are mere numbers."""
    names = tuple(getattr(x, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def reordering(columns: Columns, like: Columns) -> list[int] | None:
    """Where each of `like` is among `columns`. None if none need move, or no name is shared."""
    if columns is None or like is None:
        return None
    own, wanted = ([name.casefold() for name in each] for each in (columns, like))
    if own == wanted or not set(own) & set(wanted):
        return None
    positions = {name: position for position, name in enumerate(own)}
    if sorted(own) != sorted(wanted) or len(positions) < len(own):
        raise ValueError(
            "its columns of features are not the other table's. Only one has "
            f"{listing(sorted(set(own) ^ set(wanted)))}. Give both the same columns."
        )
    return [positions[name] for name in wanted]
