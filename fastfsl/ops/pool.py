"""Zero-mean draws of the base classes, shared between episodes."""

import threading

import torch
from torch import Tensor

from fastfsl.ops import gaussian, native
from fastfsl.ops.base_classes import BaseClasses
from fastfsl.ops.gaussian import BLOCK
from fastfsl.ops.philox import Purpose, Stream

BUDGET_BYTES = 1536 << 20


class Pool:
    """Row j of class c, numbered c · depth + j, is a pure function of (seed, c, j).

    Blocks of rows are made on demand and kept as bf16. Past the budget, the least recently used
    give way; a miss makes the same bits again, so no result depends on the budget.
    Hold `lock` from `load` until the rows have been read.
    """

    def __init__(self, base: BaseClasses, seed: int, depth: int, target: native.Target | None):
        self.base, self.depth, self.lock = base, depth, threading.Lock()
        self._stream, self._target = Stream(seed, Purpose.POOL), target
        self._width = gaussian.padded_width(base.means.shape[1])
        blocks = len(base.means) * depth // BLOCK
        self.slots = base.ranks.new_empty(blocks, dtype=torch.int32)  # by block; -1 if absent
        capacity = min(blocks, BUDGET_BYTES // (2 * BLOCK * self._width))
        while True:
            try:
                self._empty(capacity)
                break
            except torch.cuda.OutOfMemoryError:
                if capacity <= 1:
                    raise
                capacity //= 2

    def _empty(self, capacity: int) -> None:
        self.cache = self.slots.new_empty(capacity * BLOCK, self._width, dtype=torch.bfloat16)
        self.slots.fill_(-1)
        self._last_used = self.slots.new_zeros(capacity)
        self._clock = 0

    @property
    def capacity(self) -> int:
        return len(self._last_used)

    def blocks(self, first: Tensor, count: Tensor) -> Tensor:
        """The blocks that hold `count` rows from each row number in `first`."""
        first, count = torch.broadcast_tensors(first, count)
        first, last = first[count > 0], (first + count - 1)[count > 0]
        opened = torch.bincount(first // BLOCK, minlength=len(self.slots) + 1)
        closed = torch.bincount(last // BLOCK + 1, minlength=len(self.slots) + 1)
        return (opened - closed).cumsum(0).nonzero().flatten()

    def load(self, blocks: Tensor) -> None:
        """Makes sure of `blocks`, going over the budget only if they alone do."""
        if len(blocks) > self.capacity:
            self._empty(len(blocks))
        self._clock += 1
        slots = self.slots[blocks]
        self._last_used[slots[slots >= 0]] = self._clock
        missing = blocks[slots < 0]
        if len(missing) == 0:
            return
        free = self._last_used.argsort(stable=True)[: len(missing)]
        self.slots[torch.isin(self.slots, free)] = -1
        classes, first = missing * BLOCK // self.depth, missing * BLOCK % self.depth
        base, count = self.base, torch.full_like(first, BLOCK)
        jobs = gaussian.draw_jobs(
            classes, base.first_rows[classes], base.ranks[classes], first, count, free * BLOCK
        )
        factors = base.factors(classes.unique().tolist())
        gaussian.draw(jobs, factors, self._stream, None, self.cache, self._target, triangular=False)
        # Only now, so that an interrupted fill leaves nothing half made in the table.
        self.slots[missing] = free.int()
        self._last_used[free] = self._clock

    def places(self, numbers: Tensor) -> Tensor:
        """Where in `cache` these loaded rows are."""
        return self.slots[numbers // BLOCK] * BLOCK + numbers % BLOCK
