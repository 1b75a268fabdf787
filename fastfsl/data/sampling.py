"""How episodes are drawn: the settings, checked, and the drawing."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fastfsl.data import dirichlet
from fastfsl.data.dc_sampler import dc_rows
from fastfsl.data.errors import listing
from fastfsl.data.features import Features
from fastfsl.ops import checks
from fastfsl.ops.philox import Purpose
from fastfsl.ops.readout import MOST_CLASSES
from fastfsl.ops.sampler import sample_rows

SAMPLERS = ("philox", "dc")
USE_PREDICT = (
    "For the accuracy to expect from a few rows of each of your own classes, use `fastfsl predict` "
    "or fastfsl.leave_one_out."
)
_NAMED_CLASSES = 30  # in a note


@dataclass(frozen=True)
class Sampling:
    """The arguments of `Episodes.sample`."""

    way: int = 5
    shot: int = 1
    query: int = 15
    seed: int = 0
    sampler: str = "philox"
    dirichlet: float | None = None
    drop_small: bool = False

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise ValueError(f"sampler must be {' or '.join(SAMPLERS)}, but is {self.sampler!r}.")
        if self.drop_small not in (True, False):
            raise ValueError(f"drop_small must be True or False, but is {self.drop_small!r}.")
        plain: dict[str, Any] = {
            "way": checks.whole_number("way", self.way, 2, MOST_CLASSES),
            "shot": checks.whole_number("shot", self.shot, 1),
            "query": checks.whole_number("query", self.query, 1),
            "seed": checks.seed_number(self.seed),
            "drop_small": bool(self.drop_small),
        }
        if self.sampler == "dc":
            checks.whole_number("The seed of sampler='dc'", self.seed, 0, 2**32 - 1)
        if self.dirichlet is not None:
            alpha = checks.real_number("dirichlet", self.dirichlet, *dirichlet.ALPHA_RANGE)
            plain["dirichlet"] = alpha
        vars(self).update(plain)

    def options(self) -> dict[str, Any]:
        """The settings that the shape of the episodes does not show."""
        return {name: getattr(self, name) for name in ("sampler", "dirichlet", "drop_small")}

    def unusual(self) -> list[str]:
        """The options that are set, such as sampler=dc."""
        return [f"{n}={v}" for n, v in self.options().items() if v != getattr(Sampling, n)]

    def needs(self, features: Features, pool: Features | None) -> list["Need"]:
        """What each class must have, if the support rows come from `pool`."""
        shot, query = f"shot={self.shot}", f"query={self.query}"
        if pool is None:
            return [Need(f"{shot} with {query}", self.shot + self.query, "rows", features)]
        return [
            Need(shot, self.shot, "support rows", pool),
            Need(query, self.query, "query rows", features),
        ]


class Need(NamedTuple):
    cause: str
    rows: int
    kind: str
    features: Features

    def unmet(self) -> str | None:
        """The smallest class and its size, if that is too small."""
        sizes = self.features.sizes
        if int(sizes.min()) >= self.rows:
            return None
        return f"class {self.features.class_name(int(sizes.argmin()))} has {int(sizes.min())}"


class Draw:
    """`count` episodes' `support` [E, way, shot] and `query` [E, n], with the labels that were
    `dropped` and `notes` for the reader of a result."""

    def __init__(
        self, how: Sampling, features: Features, pool: Features | None, count: int, backend: str
    ) -> None:
        if how.sampler == "dc" and pool is not None:
            raise ValueError(
                "sampler='dc' takes support and queries from one split, but the data has a "
                "separate support pool. Drop the pool, or the sampler."
            )
        self._how, self._features, self._pool = how, features, pool
        self._count, self._backend = checks.whole_number("episodes", count, 1), backend
        self.notes: list[str] = []
        self.dropped: list[Any] = []
        self._kept, self._sizes = self._large_enough(), features.sizes
        if how.sampler == "dc":
            self._cut_to_smallest()
        self.support, queries = self._deal(how.query)
        self.query = queries.flatten(1)
        if how.dirichlet is not None:
            self.query = self._unbalanced(how.dirichlet, features.codes[queries[..., 0]])

    def _large_enough(self) -> Tensor:
        """Which classes take part, [classes]."""
        how, classes = self._how, self._features.classes
        if how.way > len(classes):
            raise ValueError(
                f"way={how.way} needs {how.way} classes, but the split has {len(classes)}. "
                "Lower way."
            )
        needs = how.needs(self._features, self._pool)
        kept = torch.stack([need.features.sizes >= need.rows for need in needs]).all(0)
        if kept.all():
            return kept
        need, left = next(need for need in needs if need.unmet()), int(kept.sum())
        if not how.drop_small or left < how.way:
            remedy = (
                f"Lower shot or query, or leave out the small classes ({len(classes) - left:,} of "
                f"{len(classes):,}) with drop_small=True (--drop-small)."
                if left >= how.way
                else f"Lower shot or query: drop_small leaves {left} of the {len(classes):,} "
                f"classes, too few for way={how.way}."
            )
            raise ValueError(
                f"{need.cause} needs {need.rows} {need.kind} per class, but {need.unmet()}. "
                f"{remedy} {USE_PREDICT}"
            )
        self.dropped = classes[~kept.numpy()].tolist()
        least = " or ".join(f"{need.rows} {need.kind}" for need in needs)
        self.notes.append(
            f"{how.shot}-shot episodes leave out {len(self.dropped):,} of the {len(classes):,} "
            f"classes, with fewer than {least}: {listing(self.dropped, _NAMED_CLASSES)}"
        )
        return kept

    def _cut_to_smallest(self) -> None:
        least, most = checks.extremes(self._sizes[self._kept])
        self._sizes = self._sizes.clamp(max=least)
        if least < most:
            self.notes.append(
                f"DC's sampler uses only the first {least:,} rows of each class, as many as the "
                "smallest has"
            )

    def _deal(self, query: int) -> tuple[Tensor, Tensor]:
        """Support rows, and queries [E, way, query]. More queries leave the first as they were,
        and those past the end of a class mean nothing."""
        how, features, count = self._how, self._features, self._count
        size = count * how.way * (4 * how.shot + 8 * query)  # with the predictions and the truth
        checks.check_memory(f"{count:,} episodes", size, "Lower episodes.")
        if how.sampler == "dc":
            groups = [
                rows for rows, kept in zip(features.groups(), self._kept, strict=True) if kept
            ]
            rows = dc_rows(groups, count, how.way, how.shot + query, how.seed)
            return rows[..., : how.shot].contiguous(), rows[..., how.shot :].contiguous()
        if self._pool is None:
            return self._philox(features, how.shot, query, Purpose.EPISODES)
        support = self._philox(self._pool, how.shot, 1, Purpose.SUPPORT_POOL)[0]
        return support, self._philox(features, query, 1, Purpose.EPISODES)[0]

    def _philox(
        self, features: Features, first: int, then: int, purpose: Purpose
    ) -> tuple[Tensor, Tensor]:
        how, members, sizes = self._how, features.members, features.sizes
        if self.dropped:
            members, sizes = members[self._kept.repeat_interleave(sizes)], sizes[self._kept]
        starts = torch.nn.functional.pad(sizes.cumsum(0), (1, 0)).int()
        task = self._count, how.way, first, then, how.seed
        return sample_rows(members, starts, *task, self._backend, purpose)

    def _unbalanced(self, alpha: float, codes: Tensor) -> Tensor:
        """As many queries in all, shared unequally among the classes `codes` [E, way]."""
        how, total = self._how, self._how.way * self._how.query
        room = self._sizes[codes].numpy() - how.shot * (self._pool is None)
        shares = dirichlet.shares(alpha, self._count, how.way, how.seed)
        counts = dirichlet.apportion(shares, total, room)
        if capped := int((total * shares > room).any(1).sum()):
            self.notes.append(
                f"in {capped:,} of {self._count:,} {how.shot}-shot episodes a class had too few "
                "rows for its share of the queries, so they are more balanced than asked for"
            )
        _, queries = self._deal(int(counts.max()))
        taken = torch.arange(queries.shape[2], device="cpu") < torch.from_numpy(counts)[..., None]
        return torch.from_numpy(queries.numpy()[taken.numpy()]).view(self._count, total)
