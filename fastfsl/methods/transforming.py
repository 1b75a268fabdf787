"""Applies a method's transform block by block, so that it stays in cache and uses every core."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from fastfsl.methods.protocol import Method
from fastfsl.ops import checks
from fastfsl.ops.runtime import repeatable_map

_BLOCK_ROWS = 512


def transformed(method: Method, state: Any, x: Tensor) -> Tensor:
    """The float32 rows `x` [n, d] after the method's transform, checked."""
    if type(method).transform is Method.transform:
        return x
    bank, first = None, 0
    for block in transformed_blocks(method, state, x):
        bank = x.new_empty(len(x), block.shape[1]) if bank is None else bank
        bank[first : first + len(block)] = block
        first += len(block)
    assert bank is not None
    checks.check_finite(f"After {method.name}'s transform, features", bank)
    return bank


def transformed_blocks(method: Method, state: Any, x: Tensor) -> Iterator[Tensor]:
    """The same a block at a time, from rows of any type, with the values unchecked."""
    # Blocks are copied, so that a transform that works in place cannot change the features.
    blocks = torch.split(x, _BLOCK_ROWS if x.is_cpu else 1 << 16)
    made = repeatable_map(
        lambda rows: method.transform(state, rows.to(torch.float32, copy=True)), blocks, x.device
    )
    for rows, block in zip(blocks, made, strict=True):
        if block.dim() != 2 or len(block) != len(rows):
            raise ValueError(
                f"{method.name}'s transform must map row to row, but turned "
                f"{list(rows.shape)} into {list(block.shape)}."
            )
        yield block
