"""The episodes of DC and PT-MAP, as the FSLTask.py of both draws them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def dc_rows(groups: Sequence[Tensor], count: int, way: int, each: int, seed: int) -> Tensor:
    """[count, way, each] of the row numbers in `groups`, which has a rising tensor a class.

    One generator serves all the episodes in turn, so nothing here can be batched.
    """
    least = min(map(len, groups))
    # Classes go by the file's order, and each is cut to the size of the smallest.
    table = np.stack([rows[:least].numpy() for rows in sorted(groups, key=lambda g: int(g[0]))])
    random, drawn = np.random.RandomState(seed), np.empty((count, way, each), np.int32)
    for episode in drawn:
        order = np.arange(least)
        for slot, code in enumerate(random.permutation(len(table))[:way]):
            random.shuffle(order)  # on top of the last slot's shuffle
            episode[slot] = table[code, order[:each]]
    return torch.from_numpy(drawn)
