"""What a method is. docs/extending.md walks through writing one."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from fastfsl.data import Features
from fastfsl.methods.ranges import Range
from fastfsl.ops import checks
from fastfsl.ops.readout import Outputs, Rows

Ranges = Mapping[str, Range | tuple[float, float] | tuple[float, float, str]]


class Head(NamedTuple):
    """A linear classifier for each episode: `weight` [E, way, d] and `bias` [E, way]."""

    weight: Tensor
    bias: Tensor

    def scores(self, x: Tensor) -> Tensor:
        """[E, q, way], of rows `x` [E, q, d]."""
        return torch.baddbmm(self.bias[:, None], x, self.weight.mT)


@dataclass(frozen=True)
class Support(Rows):
    """A batch of episodes' labelled rows: `x` [E, n, d], and `y` [n], their classes in 0..way-1.

    The episodes share `y`. Classes may be unequal, but none is empty.
    """

    y: Tensor
    way: int
    seed: int = 0  # with an episode's number, it fixes that episode's random draws
    first_episode: int = 0
    backend: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.y.shape != self.index.shape[1:] or self.y.unique().tolist() != [*range(self.way)]:
            raise ValueError(f"y needs a label for each row, and every class in 0..{self.way - 1}.")

    @property
    def onehot(self) -> Tensor:
        """`y` as [n, way]."""
        return torch.nn.functional.one_hot(self.y, self.way).to(self.bank.dtype)

    def class_means(self) -> Tensor:
        """[E, way, d], with bits that do not depend on the batch or the threads."""
        sizes = self.y.bincount()
        rows = self.index.index_select(1, self.y.argsort(stable=True))
        episodes = torch.arange(len(rows), device=rows.device)[:, None]
        starts = (episodes * len(self.y) + sizes.cumsum(0) - sizes).flatten().int()
        means = torch.nn.functional.embedding_bag(rows.flatten(), self.bank, starts, mode="mean")
        return means.view(len(rows), self.way, -1)


@dataclass(frozen=True)
class Method:
    """A frozen dataclass whose fields are its hyperparameters.

    An inductive method overrides `fit`. A transductive one sets `transductive` and overrides
    `scores`. Either may override `prepare` and `transform`. `ranges` names the settings that `tune`
    may change, each with (low, high), (low, high, "log") or a Range.
    """

    name: ClassVar[str]
    transductive: ClassVar[bool] = False
    balanced: ClassVar[bool] = False  # whether it assumes as many queries of each class
    ranges: ClassVar[Ranges] = {}

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__.lower())

    def prepare(self, base: Features | None) -> Any:
        """The method's state, from the base split alone."""
        return None

    def transform(self, state: Any, x: Tensor) -> Tensor:
        """Maps rows [n, d] one by one. It is called on blocks of the bank, from several threads."""
        return x

    def transform_state(self, state: Any) -> Any:
        """The part of the state that `transform` needs, which is all that a classifier keeps."""
        return None if type(self).transform is Method.transform else state

    def fit(self, state: Any, support: Support) -> Head:
        """Each episode's classifier of transformed rows."""
        raise ValueError(f"{type(self).__name__} must define fit, or be transductive with scores.")

    def scores(self, state: Any, support: Support, query: Tensor) -> Tensor:
        """[E, q, way], of transformed queries [E, q, d] in an order that hides their classes."""
        return Head(*self.fit(state, support)).scores(query)

    def notes(self, state: Any) -> list[str]:
        """What a reader of the result should know about how the method ran."""
        return []

    def limits(self, base: Features | None) -> dict[str, float]:
        """The most that this base split allows of a setting, which `tune` then stays within."""
        return {}

    def describe(self) -> str:
        """The name, with the settings that differ from the defaults, such as psdc(k=3)."""
        defaults = {field.name: repr(field.default) for field in dataclasses.fields(self)}
        changed = [f"{n}={v}" for n, v in self.settings().items() if repr(v) != defaults[n]]
        return f"{self.name}({', '.join(changed)})" if changed else self.name

    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def _check(self, name: str, least: float, most: float = checks.LARGEST_VALUE) -> None:
        """Refuses a setting that is out of range, and makes it a plain float."""
        object.__setattr__(self, name, checks.real_number(name, getattr(self, name), least, most))

    def _check_whole(self, name: str, least: int) -> None:
        object.__setattr__(self, name, checks.whole_number(name, getattr(self, name), least))


@dataclass(frozen=True)
class FusedMethod(Method):
    """A method whose op fits and scores in one go, so that its head need never be written."""

    def solve(self, state: Any, support: Support, outputs: Outputs) -> None:
        raise NotImplementedError

    def fit(self, state: Any, support: Support) -> Head:
        episodes, bank = len(support.index), support.bank
        head = Head(
            bank.new_empty(episodes, support.way, bank.shape[1]),
            bank.new_empty(episodes, support.way),
        )
        self.solve(state, support, Outputs.into_head(*head))
        return head

    def uses_kernels(self, rows: int, queries: int, width: int, backend: str) -> bool:
        """Whether `solve` has work for the native kernels in episodes of this size."""
        return True

    def work(self, way: int, rows: int, queries: int, width: int) -> float:
        """About how many multiplications an episode takes, which sizes the chunks."""
        return width * (rows * min(rows, width) / 2 + (way + 32) * (rows + queries)) + 1e5
