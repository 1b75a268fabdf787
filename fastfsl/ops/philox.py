"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): every random number is a pure function of
a seed and a counter, with the same bits in C++ and torch."""

import math
from enum import IntEnum
from typing import NamedTuple

import torch
from torch import Tensor

from fastfsl.ops import native

_WORD = 0xFFFFFFFF


class Purpose(IntEnum):
    """The last word of the counter, which keeps the uses of one seed apart."""

    EPISODES = 0
    GAUSSIAN = 1
    POOL = 2
    POOL_START = 3
    POOL_SIGN = 4
    SHIFT = 5
    QUERY_ORDER = 6
    RANDOM_HEAD = 7
    SUPPORT_POOL = 8


class Stream(NamedTuple):
    seed: int
    purpose: int


def philox(a: Tensor, b: Tensor, c: Tensor, stream: Stream, target: native.Target | None) -> Tensor:
    """The four 32-bit words, as int64 [..., 4], of the counters (a, b, c, purpose), broadcast."""
    a, b, c = a.long(), b.long(), c.long()
    d = a.new_tensor(stream.purpose)
    if target:
        counters = torch.stack(torch.broadcast_tensors(a, b, c, d), -1).contiguous()
        words = torch.empty_like(counters)
        target.launch("philox", counters.view(-1, 4), stream.seed, words.view(-1, 4))
        return words
    low, high = stream.seed & _WORD, stream.seed >> 32
    for _ in range(10):
        # The products wrap around in int64, which leaves their 64 bits right.
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b = ((second >> 32) ^ b ^ low).bitwise_and_(_WORD), second
        c, d = ((first >> 32) ^ d ^ high).bitwise_and_(_WORD), first
        low, high = (low + 0x9E3779B9) & _WORD, (high + 0xBB67AE85) & _WORD
    return torch.stack([a, b & _WORD, c, d & _WORD], -1)


def normals(draws: Tensor, rank: int, ids: Tensor, stream: Stream, dtype: torch.dtype) -> Tensor:
    """The first `rank` standard normal numbers, [..., rank], of each draw of each Gaussian."""
    groups = torch.arange(-(-rank // 4), device=draws.device)
    words = philox(draws[..., None], groups, ids[..., None], stream, None)
    uniform = ((words >> 9).to(dtype) + 0.5) / 2**23
    radius = (-2 * uniform[..., ::2].log()).sqrt()
    angle = 2 * math.pi * uniform[..., 1::2]
    return torch.stack([radius * angle.cos(), radius * angle.sin()], -1).flatten(-3)[..., :rank]
