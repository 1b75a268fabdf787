"""Simulated annealing over a few settings, from section 3.4 of the PSDC paper."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from fastfsl.methods import Range
from fastfsl.ops import checks

Settings = dict[str, Any]
# Whether the first settings' accuracy, less the second's, is above a threshold.
Judge = Callable[[Settings, Settings, float], bool]

# The spread of a step, as a share of its range: wide at first, to cross valleys.
_FIRST_STRIDE, _LAST_STRIDE = 0.4, 0.1


@dataclass(frozen=True)
class Cooling:
    """The temperature, in accuracy, falls geometrically, after every `moves` proposals."""

    proposals: int
    temperature: float
    final_temperature: float
    moves: int

    def __post_init__(self) -> None:
        for name in ("proposals", "moves"):
            object.__setattr__(self, name, checks.whole_number(name, getattr(self, name), 1))
        for name in ("temperature", "final_temperature"):
            object.__setattr__(self, name, checks.real_number(name, getattr(self, name), 1e-12))
        if self.final_temperature > self.temperature:
            raise ValueError(
                f"final_temperature={self.final_temperature:g} is above "
                f"temperature={self.temperature:g}. Lower it."
            )

    def elapsed(self, proposal: int) -> float:
        """The share of the cooling that is done."""
        return proposal // self.moves / max(1, (self.proposals - 1) // self.moves)

    def at(self, proposal: int) -> float:
        return _between(self.temperature, self.final_temperature, self.elapsed(proposal))


@dataclass(frozen=True)
class Move:
    proposed: Settings
    temperature: float
    threshold: float  # the least gain over the current settings, at most 0, that is accepted
    accepted: bool
    best: Settings  # the best so far, this proposal included


def anneal(
    start: Settings, ranges: Mapping[str, Range], cooling: Cooling, judge: Judge, seed: int
) -> Iterator[Move]:
    """Changes one setting at a time. Metropolis accepts a loss ΔJ when η < exp(-ΔJ / T), which is
    when the gain is above T ln η: drawn first, that threshold lets `judge` stop early."""
    current = best = start
    names, random = sorted(ranges), np.random.default_rng(seed)
    for proposal in range(cooling.proposals):
        which, step, eta = random.random(3).clip(min=1e-300).tolist()
        stride = _between(_FIRST_STRIDE, _LAST_STRIDE, cooling.elapsed(proposal))
        name, share = names[int(which * len(names))], NormalDist(0, stride).inv_cdf(step)
        proposed = {**current, name: ranges[name].moved(current[name], share)}
        temperature = cooling.at(proposal)
        threshold = temperature * math.log(eta)
        if accepted := judge(proposed, current, threshold):
            current = proposed
            best = current if judge(current, best, 0) else best
        yield Move(proposed, temperature, threshold, accepted, best)


def _between(first: float, last: float, share: float) -> float:
    return first * math.pow(last / first, share)
