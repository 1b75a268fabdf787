"""The values of a setting that `tune` may try."""

import dataclasses
import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fastfsl.ops import checks


@dataclass(frozen=True)
class Range:
    """From `low` to `high`, both included. With `log`, steps are ratios, not differences.
    `whole` keeps to whole numbers; left out, it follows the type of the method's field."""

    low: float
    high: float
    log: bool = False
    whole: bool | None = None

    def __post_init__(self) -> None:
        for end in (self.low, self.high):
            checks.real_number("An end of a range", end, -checks.LARGEST_VALUE)
        if not self.low < self.high:
            raise ValueError(f"A range must rise, but goes from {self.low:g} to {self.high:g}.")
        if self.log and self.low <= 0:
            raise ValueError(f"A log range must start above 0, but starts at {self.low:g}.")
        if self.whole and (self.low % 1 or self.high % 1):
            raise ValueError(
                f"A range of whole numbers cannot go from {self.low:g} to {self.high:g}."
            )

    def clip(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        return round(value) if self.whole else float(value)

    def moved(self, value: float, share: float) -> float:
        """`value` after a step of this signed share of the range. It is never `value` itself: a
        step is at least one notch, and turns back if it starts at the end that it heads for."""
        value = self.clip(value)
        if value == (self.high if share > 0 else self.low):
            share = -share or 1e-9
        if self.log:
            step, reach = value * ((self.high / self.low) ** share - 1), value
            reach = min(reach, self.high - self.low)
        else:
            step, reach = share * (self.high - self.low), self.high - self.low
        # Some three digits: more would only make a tuned value harder to read.
        digits = 0 if self.whole else 2 - math.floor(math.log10(reach))
        step = max(abs(step), 10.0**-digits) * (1 if share > 0 else -1)
        return self.clip(round(value + step, digits))


def as_range(method: Any, name: str, given: Any) -> Range:
    """The Range of a method's setting, from a Range, (low, high) or (low, high, "log")."""
    fields = {field.name: field.type for field in dataclasses.fields(method)}
    if name not in fields:
        raise ValueError(
            f"There is a range for {name!r}, but {method.name} has no such setting. It has: "
            f"{', '.join(fields) or 'none'}."
        )
    value = getattr(method, name)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ValueError(f"Only numbers can be tuned, but {method.name}'s {name} is {value!r}.")
    try:
        if isinstance(given, Sequence) and len(given) >= 2 and list(given[2:]) in ([], ["log"]):
            given = Range(given[0], given[1], log=len(given) == 3)
        if not isinstance(given, Range):
            raise ValueError(f"Give (low, high), (low, high, 'log') or a Range, not {given!r}.")
        whole = fields[name] in (int, "int") if given.whole is None else given.whole
        number = float if not whole or given.low % 1 or given.high % 1 else int
        return Range(number(given.low), number(given.high), given.log, whole)
    except ValueError as error:
        raise ValueError(f"The range of {name} is wrong. {error}") from None
