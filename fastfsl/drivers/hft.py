"""run_hft: the HFT paper's experiment."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from fastfsl import plots
from fastfsl.data import Dataset, Features
from fastfsl.data.loading import Data, as_dataset
from fastfsl.data.validation import validation
from fastfsl.drivers.adaptive import Policy, Schedule, strategy
from fastfsl.drivers.last1 import Last1
from fastfsl.evaluation import Comparison, Result
from fastfsl.evaluation.lineup import as_shots, pair, run_lineup
from fastfsl.evaluation.progress import Progress
from fastfsl.evaluation.ranks import join
from fastfsl.evaluation.task import Task
from fastfsl.files import PathLike
from fastfsl.methods import FSLDA, FineTune
from fastfsl.ops import checks
from fastfsl.ops.runtime import plain_torch
from fastfsl.tables import BLANK, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

POLICIES = {"last1": Last1}


@plain_torch()
def run_hft(
    data: Data = None,
    *,
    shots: int | Iterable[int] = (1, 5, 10, 20, 30),
    tasks: int = 100,
    episodes: int = 600,
    policy: str | Sequence[str] = "last1",
    max_epochs: int = 2000,
    chunk: int = 200,
    nodes: int = 10,
    first_chunk: int = 2,
    lr: float = FineTune.lr,
    momentum: float = FineTune.momentum,
    weight_decay: float = FineTune.weight_decay,
    way: int = 5,
    query: int = 15,
    seed: int = 0,
    device: str | torch.device | None = None,
    backend: str = "auto",
    progress: bool = True,
    distributed: bool = False,
) -> "HFTReport":
    """Chooses the epochs for each shot on `tasks` val tasks, then scores on the same novel
    episodes: FT (a random head, trained for `max_epochs`), FSLDA, and HFT (FSLDA's head, trained
    for the chosen epochs). What a split's classes are too small for is left out, with a note.

    A task trains in chunks of `chunk` epochs, each scored at `nodes` of them, and may stop from
    chunk `first_chunk` on. The other arguments are those of `FineTune` and `evaluate`.
    """
    with join(distributed, device) as ranks, Progress(progress and ranks.rank == 0) as shown:
        schedule, shots = Schedule(max_epochs, chunk, nodes, first_chunk), as_shots(shots)
        policies = _policies(policy, FineTune(lr=lr, momentum=momentum, weight_decay=weight_decay))
        if backend == "native":
            raise ValueError("Fine-tuning is written in torch, so it needs backend='auto'.")
        tasks, query = (
            checks.whole_number("tasks", tasks, 1),
            checks.whole_number("query", query, 1),
        )
        episodes = checks.whole_number("episodes", episodes, 1)
        ranks.agree(schedule=schedule, shots=shots, policies=policies)
        dataset = as_dataset(data)
        val = validation(dataset, way, seed)
        notes = list(val.notes)

        def draw(source: Dataset, split: str, count: int, query: int) -> dict[int, Task]:
            possible = _possible(source.split(split), split, shots, query, notes)
            return {
                shot: Task(
                    source, ranks, way=way, shot=shot, query=query, episodes=count, seed=seed,
                    split=split, backend=backend,
                )
                for shot in possible
            }  # fmt: skip

        # A policy finds its own val queries: all the rows that remain, of which there must be one.
        val_tasks = draw(val.dataset, "val", tasks, 1)
        novel_tasks = draw(dataset, "novel", episodes, query)
        plain = run_lineup(novel_tasks, {"FSLDA": dict.fromkeys(novel_tasks, FSLDA())}, shown)
        adaptations = [
            _adapt(each, task, schedule, shown) for each in policies for task in val_tasks.values()
        ]
        results: dict[str, dict[int, Result]] = {}
        for each in policies:
            results[f"FT-{each.name}"] = {
                shot: each.score(task, "random", schedule.max_epochs, shown)
                for shot, task in novel_tasks.items()
            }
            results["FSLDA"] = plain["FSLDA"]
            chosen = {a.shot: a.epochs for a in adaptations if a.policy == each.name}
            results[f"HFT-{each.name}"] = {
                shot: each.score(task, "fslda", chosen[shot], shown)
                if chosen[shot]
                else plain["FSLDA"][shot]
                for shot, task in novel_tasks.items()
                if shot in chosen
            }
        return HFTReport(pair(results, "FSLDA"), shots, tuple(notes), adaptations, schedule)


@dataclass(frozen=True, eq=False)
class Adaptation:
    """The paper's Algorithm 1, for one policy at one shot."""

    policy: str
    shot: int
    epochs: int  # the strategy
    task_epochs: list[int]  # each val task's own
    hft_curve: NDArray[np.float64]  # the tasks' mean accuracy at each of the schedule's epochs
    ft_curve: NDArray[np.float64]  # the same, from a random head

    def to_dict(self) -> dict[str, Any]:
        return {n: v.tolist() if isinstance(v, np.ndarray) else v for n, v in vars(self).items()}


@dataclass(frozen=True, eq=False, repr=False)
class HFTReport(Comparison):
    """Its labels are FT-last1, FSLDA and HFT-last1. Differences are from FSLDA."""

    adaptations: list[Adaptation]
    schedule: Schedule

    @property
    def strategy(self) -> dict[str, dict[int, int]]:
        """{policy: {shot: epochs}}"""
        found: dict[str, dict[int, int]] = {}
        for adaptation in self.adaptations:
            found.setdefault(adaptation.policy, {})[adaptation.shot] = adaptation.epochs
        return found

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The convergence curves on val, a panel a shot."""
        panels = []
        for shot in self.shots:
            if found := [a for a in self.adaptations if a.shot == shot]:
                lines = {f"FT-{a.policy}": a.ft_curve.tolist() for a in found}
                lines |= {f"HFT-{a.policy}": a.hft_curve.tolist() for a in found}
                chosen = {f"HFT-{a.policy}": a.epochs for a in found}
                start = found[0].hft_curve[0]
                panels.append(
                    plots.Curves(f"{shot}-shot", self.schedule.epochs, lines, start, chosen)
                )
        title = f"Fine-tuning: the mean of {self._tasks} val tasks"
        return plots.save(plots.convergence(panels, title), path)

    def to_dict(self) -> dict[str, Any]:
        return {
            "strategy": self.strategy,
            **super().to_dict(),
            **vars(self.schedule),
            "tasks": self._tasks,
            "curve_epochs": self.schedule.epochs,
            "adaptations": [adaptation.to_dict() for adaptation in self.adaptations],
        }

    @property
    def _tasks(self) -> int:
        return len(self.adaptations[0].task_epochs)

    def __repr__(self) -> str:
        rows = []
        for name, epochs in self.strategy.items():
            own = [a for a in self.adaptations if a.policy == name]
            gained = {a.shot: sum(count > 0 for count in a.task_epochs) for a in own}
            for label, cells in ((name, epochs), ("  tasks that gained", gained)):
                rows.append([label, *(str(cells.get(shot, BLANK)) for shot in self.shots)])
        header = ["policy", *(f"{shot}-shot" for shot in self.shots)]
        chosen = Table(f"Epochs chosen on {self._tasks:,} val tasks", header, rows)
        return f"{chosen.text()}\n\n{self._paper_tables()}"


def _policies(names: str | Sequence[str], optimiser: FineTune) -> list[Policy]:
    names = list(dict.fromkeys([names] if isinstance(names, str) else names))
    if not names or any(name not in POLICIES for name in names):
        raise ValueError(f"policy must be among {', '.join(POLICIES)}, but is {names}.")
    return [POLICIES[name](optimiser) for name in names]


def _possible(
    features: Features, split: str, shots: Sequence[int], query: int, notes: list[str]
) -> list[int]:
    """The shots that the split's classes have rows enough for. The others are added to `notes`."""
    least, name = int(features.sizes.min()), features.class_name(int(features.sizes.argmin()))
    problems = {
        shot: f"{shot}-shot needs {shot + query} rows a class, but {split} class {name} has {least}"
        for shot in shots
        if shot + query > least
    }
    if len(problems) == len(shots):
        raise ValueError(f"{problems[min(shots)]}. Lower the shots, or drop the class.")
    outcome = "no epochs were chosen for it" if split == "val" else "it was not scored"
    notes += [f"{problem}, so {outcome}" for problem in problems.values()]
    return [shot for shot in shots if shot not in problems]


def _adapt(policy: Policy, task: Task, schedule: Schedule, progress: Progress) -> Adaptation:
    shot, count = task.episodes.shot, len(task.episodes)
    curves = {}
    for label, init in (("HFT", "fslda"), ("FT", "random")):
        report = progress.stage(f"{label}-{policy.name} on val, {shot}-shot", count, "tasks")
        curves[label] = policy.curves(task, init, schedule.epochs, report)
    own = [schedule.best_epochs(curve) for curve in curves["HFT"]]
    return Adaptation(
        policy.name, shot, strategy(own), own, curves["HFT"].mean(0), curves["FT"].mean(0)
    )
