"""A batch of episodes' rows, for methods whose prototypes stay in the span of those rows.

A point of the span is its shares of the m rows, so k points are [E, k, m]. All that a method needs
of them is their dot products with the rows, which the rows' Gram matrix gives whatever d is.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

_ROUNDING = 1e-6  # of the largest squared length


class Span(ABC):
    """The rows are the n of the support, then the queries."""

    def __init__(self, members: Tensor, episodes: int, rows: int) -> None:
        """`members` [way, n] is one where a support row is of a class."""
        self.members = members.expand(episodes, -1, -1)
        self.way, self.labelled = members.shape
        self.queries = rows - self.labelled

    @abstractmethod
    def dots(self, points: Tensor) -> Tensor:
        """Of each point with each row, [E, k, m]."""

    @abstractmethod
    def squares(self) -> Tensor:
        """The rows' squared lengths, [E, 1, m]."""

    @abstractmethod
    def query_dots(self) -> Tensor:
        """Of the queries with each other, [E, q, q]."""

    @abstractmethod
    def shift(self, amounts: Tensor, points: Tensor) -> None:
        """Adds to the rows `amounts` [m, k] of the `points` [k, m]."""

    @abstractmethod
    def _scale(self, factors: Tensor) -> None:
        """Multiplies the rows by `factors` [E, 1, m]."""

    def to_unit_length(self) -> None:
        """A row that is zero but for rounding becomes zero."""
        squares = self.squares()
        real = squares > _ROUNDING * squares.amax(2, keepdim=True).clamp_(min=1e-30)
        self._scale(torch.where(real, squares.rsqrt(), 0))

    def sides(self) -> Tensor:
        """[2, m]: one where a row is of the support, and where it is a query."""
        labelled = torch.arange(self.labelled + self.queries).lt(self.labelled)
        return torch.stack([labelled, ~labelled]).to(self.members)

    def means(self, weights: Tensor | None = None) -> Tensor:
        """Each class's mean [E, way, m] of its support rows, and of the queries with `weights`."""
        if weights is None:
            weights = self.members.new_zeros(len(self.members), self.way, self.queries)
        shares = torch.cat([self.members, weights], 2)
        return shares.div_(shares.sum(2, keepdim=True))

    def nearness(self, points: Tensor, scale: float = 1) -> Tensor:
        """−`scale` times each row's squared distance from each point, [E, k, m], plus a number
        that is the row's own, and so counts in no softmax."""
        dots = self.dots(points)
        return dots.sub_((dots * points).sum(2, keepdim=True), alpha=0.5).mul_(2 * scale)

    def of_queries(self, values: Tensor) -> Tensor:
        return values[..., self.labelled :]


class GramSpan(Span):
    def __init__(self, members: Tensor, gram: Tensor) -> None:
        super().__init__(members, *gram.shape[:2])
        self._gram = gram

    def dots(self, points: Tensor) -> Tensor:
        return torch.bmm(points, self._gram)

    def squares(self) -> Tensor:
        return self._gram.diagonal(dim1=1, dim2=2)[:, None].clamp(min=0)

    def query_dots(self) -> Tensor:
        return self._gram[:, self.labelled :, self.labelled :]

    def shift(self, amounts: Tensor, points: Tensor) -> None:
        amounts, points = (t.expand(len(self._gram), -1, -1) for t in (amounts, points))
        dots = self.dots(points)
        half = torch.baddbmm(dots, dots @ points.mT, amounts.mT, alpha=0.5)
        self._gram.baddbmm_(torch.cat([amounts, half.mT], 2), torch.cat([half, amounts.mT], 1))

    def _scale(self, factors: Tensor) -> None:
        self._gram.mul_(factors).mul_(factors.mT)


class RowSpan(Span):
    def __init__(self, members: Tensor, x: Tensor) -> None:
        super().__init__(members, *x.shape[:2])
        self.x = x

    def dots(self, points: Tensor) -> Tensor:
        return points @ self.x @ self.x.mT

    def squares(self) -> Tensor:
        return self.x.square().sum(2)[:, None]

    def query_dots(self) -> Tensor:
        queries = self.x[:, self.labelled :]
        return queries @ queries.mT

    def shift(self, amounts: Tensor, points: Tensor) -> None:
        amounts, points = (t.expand(len(self.x), -1, -1) for t in (amounts, points))
        self.x.baddbmm_(amounts, points @ self.x)

    def _scale(self, factors: Tensor) -> None:
        self.x.mul_(factors.mT)
