"""What the built-in transductive methods share: each is its iterations, over a Span."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor

from fastfsl.methods.protocol import FusedMethod, Head, Support
from fastfsl.ops import gram
from fastfsl.ops.readout import Outputs, gather
from fastfsl.ops.runtime import in_batches
from fastfsl.ops.span import GramSpan, RowSpan, Span

_BATCH_BYTES = 8 << 20


@dataclass(frozen=True)
class Transductive(FusedMethod):
    transductive = True
    # Whether an episode's rows first lose their mean, which spares float32 a large offset.
    centres: ClassVar[bool] = True

    def infer(self, span: Span) -> Tensor:
        """The queries' scores, [E, way, q]."""
        raise NotImplementedError

    def rounds(self) -> int:
        """About how often `infer` goes over the rows."""
        return 1

    def uses_kernels(self, rows: int, queries: int, width: int, backend: str) -> bool:
        return gram.repays(rows + queries, width, backend)

    def work(self, way: int, rows: int, queries: int, width: int) -> float:
        count = rows + queries
        each_round = way * count * (min(count, 2 * width) + 400)
        return count * min(count, width) * width + self.rounds() * each_round + 1e5

    def solve(self, state: Any, support: Support, outputs: Outputs) -> None:
        bank, members = support.bank, support.onehot.T.contiguous()
        index = torch.cat([support.index, outputs.query], 1)
        (count, rows), width = index.shape, bank.shape[1]
        on_gram = self.uses_kernels(len(support.y), outputs.query.shape[1], width, support.backend)

        def run(part: slice) -> None:
            span: Span
            if on_gram:
                span = GramSpan(
                    members, gram.gram(bank, index[part], self.centres, support.backend)
                )
            else:
                x = gather(bank, index[part])
                span = RowSpan(members, gram.centre_(x) if self.centres else x)
            outputs.write_scores(part, self.infer(span))

        in_batches(run, count, 4 * rows * (rows if on_gram else width), bank.device, _BATCH_BYTES)

    def fit(self, state: Any, support: Support) -> Head:
        raise ValueError(f"{self.name} is transductive: it has scores of queries, and no head.")

    def scores(self, state: Any, support: Support, query: Tensor) -> Tensor:
        bank = torch.cat([support.x, query], 1)
        index = torch.arange(bank.shape[:2].numel(), device=bank.device).view(bank.shape[:2]).int()
        bank, labelled = bank.flatten(0, 1), len(support.y)
        scores = query.new_empty(*query.shape[:2], support.way)
        joined = replace(support, bank=bank, index=index[:, :labelled])
        self.solve(state, joined, Outputs(bank, index[:, labelled:], scores=scores))
        return scores
