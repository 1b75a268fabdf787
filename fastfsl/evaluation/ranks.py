"""The processes that share a call's episodes, through torch.distributed.

Ranks meet only in `exchange`. One that fails sends its error there in place of its value, so the
others stop at once, and the group stays in step for the next call.
"""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import distributed as dist

from fastfsl.evaluation.devices import find_device
from fastfsl.ops.native import current

TIMEOUT_SECONDS = 300


class RankError(ValueError):
    """Another rank failed, or the ranks were given different jobs."""

    shared = True  # every rank knows of it, so one may tell the user


class LostRankError(ConnectionError):
    """Another rank died, or fell silent."""


@dataclass(frozen=True)
class _Failure:
    message: str


@dataclass(frozen=True)
class Ranks:
    device: torch.device  # this rank's
    rank: int = 0
    size: int = 1

    def exchange[Value](self, value: Value) -> list[Value]:
        """Every rank's value, in the ranks' order."""
        values = self._gather(value)
        for rank, other in enumerate(values):
            if isinstance(other, _Failure):
                raise RankError(f"Rank {rank} failed: {other.message}")
        return values

    def agree(self, **facts: object) -> None:
        """Refuses to mix the work of ranks whose `facts` differ."""
        first, *others = self.exchange(facts)
        for rank, other in enumerate(others, 1):
            if name := next((name for name in first if other[name] != first[name]), None):
                raise RankError(
                    f"Ranks 0 and {rank} differ in their {name}: {first[name]} and {other[name]}. "
                    "Give every rank the same arguments, data and kind of hardware."
                )

    def share(self, part: slice) -> slice:
        """This rank's piece of `part`."""
        count = part.stop - part.start
        first, last = (
            part.start + count * rank // self.size for rank in (self.rank, self.rank + 1)
        )
        return slice(first, last)

    def _gather(self, value: Any) -> list[Any]:
        values = [value] * self.size
        if self.size > 1:
            with _reporting_loss(), current(self.device):  # NCCL sends from the current device
                dist.all_gather_object(values, value)
        return values


@contextmanager
def join(distributed: bool, device: str | torch.device | None) -> Iterator[Ranks]:
    """All the ranks if `distributed`, else this process alone. Every rank must enter."""
    if not distributed:
        yield Ranks(find_device(device))
        return
    ranks = _connect(device)
    try:
        yield ranks
    except (RankError, LostRankError):
        raise  # every rank has raised these
    except Exception as error:
        ranks._gather(_Failure(str(error) or type(error).__name__))
        vars(error)["shared"] = True
        raise
    ranks.exchange(None)  # the last chance to hear of a failure


def _connect(name: str | torch.device | None) -> Ranks:
    if not dist.is_available() or not (dist.is_initialized() or "MASTER_ADDR" in os.environ):
        raise ValueError(
            "distributed=True needs other ranks. Start the program with torchrun, or call "
            "torch.distributed.init_process_group first."
        )
    gpus, local = torch.cuda.device_count(), os.environ.get("LOCAL_RANK")
    nccl = False
    if gpus and local and str(name) in ("None", "cuda"):
        name = f"cuda:{int(local) % gpus}"
        # NCCL refuses ranks that share a GPU.
        nccl = int(os.environ.get("LOCAL_WORLD_SIZE", os.environ.get("WORLD_SIZE", 1))) <= gpus
    device = find_device(name)
    if not dist.is_initialized():
        seconds = float(os.environ.get("FASTFSL_RANK_TIMEOUT", TIMEOUT_SECONDS))
        with _reporting_loss():
            dist.init_process_group(
                "nccl" if nccl and dist.is_nccl_available() else "gloo",
                timeout=timedelta(seconds=seconds),
            )
        atexit.register(lambda: dist.destroy_process_group() if dist.is_initialized() else None)
    return Ranks(device, dist.get_rank(), dist.get_world_size())


@contextmanager
def _reporting_loss() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).splitlines()[0]
        raise LostRankError(f"Another rank was lost, so there is no result: {cause}") from error
