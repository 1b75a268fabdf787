"""Where one annealing starts, and how far it may go."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fastfsl.evaluation.task import Task
from fastfsl.methods import Method, Range
from fastfsl.methods.ranges import as_range


@dataclass(frozen=True)
class Space:
    """One search, checked and ready to run."""

    start: Method
    ranges: dict[str, Range]
    task: Task  # the search's episodes come first in this one
    fresh: Task  # and those that confirm it last in this one
    backend: str
    notes: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.start.describe()}, {self.task.episodes.shot}-shot"


def search_space(method: Method, given: Mapping[str, Any], task: Task, fresh: Task) -> Space:
    """The method's own ranges with the `given` ones laid over them, cut to what the data allows."""
    limits, ranges, notes = method.limits(task.dataset.base), {}, []
    for name, span in {**method.ranges, **given}.items():
        if span is None:
            continue
        span = as_range(method, name, span)
        if (limit := limits.get(name, span.high)) < span.high:
            notes.append(f"the base split limits {method.name}'s {name} to {limit:g}")
            if limit <= span.low:
                continue
            span = dataclasses.replace(span, high=limit)
        for end in (span.low, span.high):
            dataclasses.replace(method, **{name: end})  # refused now, and not in mid-run
        ranges[name], value = span, getattr(method, name)
        if span.clip(value) != value and (name in given or value > limit):
            notes.append(f"{method.name} starts from {name}={span.clip(value):g}, within its range")
            value = span.clip(value)
        # A plain number, of the type that proposals will have.
        plain = int(value) if span.whole and value % 1 == 0 else float(value)
        method = dataclasses.replace(method, **{name: plain})
    backend = task.predictor(method).backend_for(task.episodes)
    return Space(method, ranges, task, fresh, backend, tuple(notes))
