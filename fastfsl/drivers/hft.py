"""run_hft: the HFT paper's experiment."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import torch

from fastfsl.data import Dataset
from fastfsl.data.loading import as_dataset
from fastfsl.data.sampling import USE_PREDICT, Sampling
from fastfsl.drivers.adaptive import Policy, Schedule, strategy
from fastfsl.drivers.checkpoint import Checkpoint
from fastfsl.drivers.hft_report import Adaptation, HFTReport, HFTTable
from fastfsl.drivers.last1 import Last1
from fastfsl.drivers.shoa import validated
from fastfsl.evaluation import Result
from fastfsl.evaluation.lineup import as_shots, pair, run_lineup
from fastfsl.evaluation.progress import Progress, duration
from fastfsl.evaluation.ranks import Ranks, join
from fastfsl.evaluation.task import Task, pool_of, tasks_by_shot
from fastfsl.files import PathLike
from fastfsl.methods import FSLDA, FineTune
from fastfsl.ops import checks
from fastfsl.ops.runtime import plain_torch

if TYPE_CHECKING:
    from fastfsl.drivers.embedded import Embedded

POLICIES = ("last1", "all")


@plain_torch()
def run_hft(
    data: Any = None,
    *,
    backbone: Any = None,
    shots: int | Iterable[int] = (1, 5, 10, 20, 30),
    tasks: int = 100,
    episodes: int = 600,
    policy: str | Sequence[str] | None = None,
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
    size: int | None = None,
    root: PathLike | None = None,
    split: Sequence[float] | None = None,
    precision: str = "auto",
    checkpoint: PathLike | None = None,
    device: str | torch.device | None = None,
    backend: str = "auto",
    progress: bool = True,
    distributed: bool = False,
) -> HFTReport | HFTTable:
    """Chooses the epochs for each shot on `tasks` val tasks, then scores on the same novel
    episodes: FT (a random head, trained for `max_epochs`), FSLDA, and HFT (FSLDA's head, trained
    for the chosen epochs). What a split's classes are too small for is left out, with a note.

    With a `backbone`, `data` is images, both as for `extract`, and the policy "all" runs beside
    "last1". Its tasks are kept in `checkpoint`, which the same call resumes from. The outcome is an
    HFTReport; or an HFTTable, if `data` or `backbone` is {name: ...}.

    A task trains in chunks of `chunk` epochs, each scored at `nodes` of them, and may stop from
    chunk `first_chunk` on. The other arguments are those of `FineTune`, `extract` and `evaluate`.
    """
    with join(distributed, device) as ranks, Progress(progress and ranks.rank == 0) as shown:
        if backend == "native":
            raise ValueError("Fine-tuning is written in torch, so it needs backend='auto'.")
        plan = _Plan(
            _policies(policy, backbone is not None),
            Schedule(max_epochs, chunk, nodes, first_chunk),
            FineTune(lr=lr, momentum=momentum, weight_decay=weight_decay),
            as_shots(shots),
            checks.whole_number("tasks", tasks, 1),
            checks.whole_number("episodes", episodes, 1),
            checks.whole_number("way", way, 2),
            checks.whole_number("query", query, 1),
            checks.seed_number(seed),
            backend,
        )
        ranks.agree(plan=plan)
        runs = {}
        for name, (own, network) in _named(data, backbone).items():
            if network is None:
                runs[name] = _Run(plan, ranks, as_dataset(own), None)
            else:
                from fastfsl.drivers.embedded import embedded
                from fastfsl.vision import load_backbone, load_images

                images = load_images(own, root=root, split=split, seed=seed)
                model = load_backbone(network, size=size, images=images).ready(
                    ranks.device, precision
                )
                source = embedded(images, model, way, seed, ranks, shown)
                runs[name] = _Run(plan, ranks, source.features, source)
        sources = {name: run.source and run.source.fingerprint() for name, run in runs.items()}
        job = {**vars(plan), "images and backbones": sources}
        with Checkpoint(checkpoint, ranks, job) as kept:
            policies = {name: run.policies(name, kept) for name, run in runs.items()}
            if seconds := sum(runs[n].seconds(p) for n, each in policies.items() for p in each):
                shown.say(f"Fine-tuning all the layers should take up to {duration(seconds)}.")
            reports = {name: run.report(policies[name], shown) for name, run in runs.items()}
        several = isinstance(data, Mapping) or isinstance(backbone, Mapping)
        return HFTTable.of(reports) if several else reports[""]


@dataclass(frozen=True)
class _Plan:
    policies: tuple[str, ...]
    schedule: Schedule
    optimiser: FineTune
    shots: tuple[int, ...]
    tasks: int
    episodes: int
    way: int
    query: int
    seed: int
    backend: str


class _Run:
    """One dataset's experiment. Its tasks are drawn at once, so that a mistake shows early."""

    def __init__(
        self, plan: _Plan, ranks: Ranks, dataset: Dataset, source: "Embedded | None"
    ) -> None:
        usual = Sampling(plan.way, seed=plan.seed)
        val = validated(dataset, usual)
        self.plan, self.source, self.notes = (
            plan,
            source,
            [*val.notes, *(source.notes if source else ())],
        )

        def draw(data: Dataset, split: str, count: int, query: int) -> dict[int, Task]:
            sampling = replace(usual, query=query)
            shots = _possible(data, split, plan.shots, sampling, self.notes)
            return tasks_by_shot(data, ranks, sampling, shots, count, split, plan.backend)

        # A policy finds its own val queries: all the rows that remain, of which there must be one.
        self.val = draw(val.dataset, "val", plan.tasks, 1)
        self.novel = draw(dataset, "novel", plan.episodes, plan.query)

    def policies(self, name: str, checkpoint: Checkpoint) -> list[Policy]:
        made: dict[str, Policy] = {"last1": Last1(self.plan.optimiser)}
        if self.source:
            from fastfsl.drivers.all_layers import AllLayers

            made["all"] = AllLayers(self.plan.optimiser, self.source, checkpoint, name)
        return [made[policy] for policy in self.plan.policies]

    def seconds(self, policy: Policy) -> float:
        """If HFT takes as many epochs as FT."""
        epochs = self.plan.schedule.epochs
        return sum(policy.seconds(task, epochs) for task in self.val.values()) + sum(
            policy.seconds(task, epochs[-1:]) for task in self.novel.values()
        )

    def report(self, policies: list[Policy], progress: Progress) -> HFTReport:
        schedule, novel = self.plan.schedule, self.novel
        plain = run_lineup(novel, {"FSLDA": dict.fromkeys(novel, FSLDA())}, progress)["FSLDA"]
        adaptations = [
            _adapt(each, task, schedule, progress)
            for each in policies
            for task in self.val.values()
        ]
        results: dict[str, dict[int, Result]] = {}
        for each in policies:
            results[f"FT-{each.name}"] = {
                shot: each.score(task, "random", schedule.max_epochs, progress)
                for shot, task in novel.items()
            }
            results["FSLDA"] = plain
            chosen = {a.shot: a.epochs for a in adaptations if a.policy == each.name}
            results[f"HFT-{each.name}"] = {
                shot: each.score(task, "fslda", chosen[shot], progress)
                if chosen[shot]
                else plain[shot]
                for shot, task in novel.items()
                if shot in chosen
            }
        return HFTReport(
            pair(results, "FSLDA"), self.plan.shots, tuple(self.notes), adaptations, schedule
        )


def _named(data: Any, backbone: Any) -> dict[str, tuple[Any, Any]]:
    """Each name's data and backbone. What is not given by name serves all."""
    names = [list(each) for each in (data, backbone) if isinstance(each, Mapping)] or [[""]]
    if not names[0] or set(names[0]) != set(names[-1]):
        raise ValueError(f"data and backbone need the same names, one at least, but have {names}.")

    def own(given: Any, name: str) -> Any:
        return given[name] if isinstance(given, Mapping) else given

    return {str(name): (own(data, name), own(backbone, name)) for name in names[0]}


def _policies(given: str | Sequence[str] | None, has_backbone: bool) -> tuple[str, ...]:
    if given is None:
        return POLICIES if has_backbone else POLICIES[:1]
    names = tuple(dict.fromkeys([given] if isinstance(given, str) else given))
    if not names or any(name not in POLICIES for name in names):
        raise ValueError(f"policy must be among {', '.join(POLICIES)}, but is {list(names)}.")
    if "all" in names and not has_backbone:
        raise ValueError(
            "The policy all trains the backbone, so give images as data, and backbone."
        )
    return names


def _possible(
    data: Dataset, split: str, shots: Sequence[int], sampling: Sampling, notes: list[str]
) -> list[int]:
    """The shots that the split's classes have rows enough for. The others are added to `notes`."""
    problems = {
        shot: f"{shot}-shot needs {need.rows} {need.kind} a class, but {split} {need.unmet()}"
        for shot in shots
        for need in replace(sampling, shot=shot).needs(data.split(split), pool_of(data, split))
        if need.unmet()
    }
    if len(problems) == len(shots):
        raise ValueError(
            f"{problems[min(shots)]}. Lower the shots, or drop the class. {USE_PREDICT}"
        )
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
