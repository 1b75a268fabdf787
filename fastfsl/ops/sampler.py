"""Draws episodes' rows: episode i is a pure function of the seed, i and the task."""

import torch
from torch import Tensor

from fastfsl.ops import native
from fastfsl.ops.philox import Purpose, Stream, philox
from fastfsl.ops.runtime import batches


def sample_rows(
    members: Tensor,
    starts: Tensor,
    count: int,
    way: int,
    shot: int,
    query: int,
    seed: int,
    backend: str,
    purpose: Purpose = Purpose.EPISODES,
) -> tuple[Tensor, Tensor]:
    """Support [count, way, shot] and query [count, way, query] rows, where class c's rows are
    members[starts[c]:starts[c + 1]]. Past the end of a small class, entries mean nothing.
    Another `purpose` draws the same classes, and other rows of them."""
    streams, sizes = (Stream(seed, Purpose.EPISODES), Stream(seed, purpose)), starts.diff()
    support, queries = members.new_empty(count, way, shot), members.new_empty(count, way, query)
    if target := native.choose(backend, members.device):
        target.launch("sampler", members, starts, int(sizes.max()), *streams, support, queries)
        return support, queries
    hands = torch.arange(way + 1, device=members.device)
    for part in batches(count, 8 * way * (shot + query), members.device, 1 << 21):
        episodes = torch.arange(part.start, part.stop, device=members.device)
        classes = _deal(hands.new_tensor(len(sizes)), way, hands[0], episodes, streams[0])
        picks = _deal(sizes[classes], shot + query, hands[1:], episodes[:, None], streams[1])
        rows = members[(starts[classes, None] + picks).clamp_(0, len(members) - 1)]
        support[part], queries[part] = rows[..., :shot], rows[..., shot:]
    return support, queries


def _deal(size: Tensor, count: int, hand: Tensor, episode: Tensor, stream: Stream) -> Tensor:
    """The first `count` cards of a Fisher-Yates shuffle of `size`."""
    turn = torch.arange(count, device=size.device)
    words = philox(turn[::4] // 4, hand[..., None], episode[..., None], stream, None)
    swaps = turn + (words.flatten(-2)[..., :count] * (size[..., None] - turn) >> 32)
    # With no deck to swap in, trace each pick back through the earlier swaps.
    picks = swaps.clone()
    for earlier in reversed(range(count - 1)):
        later = picks[..., earlier + 1 :]
        later.masked_fill_(later == swaps[..., earlier, None], earlier)
    return picks
