"""compare: several methods, on the same episodes."""

import itertools
import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from fastfsl.data import Episodes
from fastfsl.data.episodes import EpisodesLike, as_episodes
from fastfsl.data.loading import Data, as_dataset
from fastfsl.data.sampling import Sampling
from fastfsl.evaluation.comparison import Comparison, Entry
from fastfsl.evaluation.predictor import Predictor
from fastfsl.evaluation.progress import Progress
from fastfsl.evaluation.ranks import join
from fastfsl.evaluation.result import Result
from fastfsl.evaluation.task import Task, tasks_by_shot
from fastfsl.methods import Method
from fastfsl.methods.registry import METHODS, MethodLike, resolve
from fastfsl.ops import checks
from fastfsl.ops.runtime import plain_torch

Contender = MethodLike | Mapping[int, MethodLike]
Lineup = dict[str, dict[int, Method]]  # by label, then by shot

ALL = "all"  # stands for every built-in method
KEPT_BYTES = 1 << 30  # for the transformed banks of the methods that wait their turn


@plain_torch()
def compare(
    data: Data,
    methods: str | Sequence[Contender] | Mapping[str, Contender],
    *,
    reference: MethodLike | None = None,
    way: int = 5,
    shot: int | Iterable[int] = 1,
    query: int = 15,
    episodes: EpisodesLike = 10_000,
    seed: int = 0,
    sampler: str = "philox",
    dirichlet: float | None = None,
    drop_small: bool = False,
    split: str = "novel",
    device: str | torch.device | None = None,
    backend: str = "auto",
    progress: bool = True,
    distributed: bool = False,
) -> Comparison:
    """Scores `methods`, a list or {label: method}, on the same episodes at each `shot`.
    "all", alone or in the list, is every built-in method that can run on the data.

    A method that differs by shot is {shot: method}, or a name with "{shot}" in it, such as
    "tuned-{shot}.json". Differences are from `reference`, which is a label or one of the methods;
    if None, from each shot's best. The other arguments are those of `evaluate`.
    """
    with join(distributed, device) as ranks, Progress(progress and ranks.rank == 0) as shown:
        episodes = as_episodes(episodes)
        shots = shots_of(episodes, shot)
        sampling = Sampling(way, shots[0], query, seed, sampler, dirichlet, drop_small)
        lineup, optional = _lineup([ALL] if methods == ALL else methods, shots)
        dataset, remarks = as_dataset(data), []
        if dataset.base is None and (unfit := [n for n in optional if _needs_base(lineup[n])]):
            lineup = {label: row for label, row in lineup.items() if label not in unfit}
            remarks.append(f"left out, as they need a base split: {', '.join(unfit)}")
        chosen = None if reference is None else _reference(reference, lineup, shots)
        tasks = tasks_by_shot(dataset, ranks, sampling, shots, episodes, split, backend)
        return Comparison(pair(run_lineup(tasks, lineup, shown), chosen), shots, tuple(remarks))


def shots_of(episodes: int | Episodes, shots: int | Iterable[int]) -> tuple[int, ...]:
    return (episodes.shot,) if isinstance(episodes, Episodes) else as_shots(shots)


def as_shots(shots: int | Iterable[int]) -> tuple[int, ...]:
    if isinstance(shots, str) or not isinstance(shots, Iterable):
        return (checks.whole_number("shot", shots, 1),)
    found = tuple(dict.fromkeys(checks.whole_number("shot", shot, 1) for shot in shots))
    if not found:
        raise ValueError("The list of shots is empty. Give one at least.")
    return found


def run_lineup(
    tasks: Mapping[int, Task], lineup: Lineup, progress: Progress
) -> dict[str, dict[int, Result]]:
    """Every method is made ready before any is scored, so that a mistake in the last shows at
    once; and only once for all its shots, which share a split."""
    any_task = next(iter(tasks.values()))
    bank_bytes = sum(own.x.nbytes for own in (any_task.features, any_task.pool) if own)
    ranks, room = any_task.ranks, KEPT_BYTES // bank_bytes
    ranks.agree(shots=list(tasks), methods={label: list(row) for label, row in lineup.items()})

    def ready(method: Method) -> tuple[Predictor, float]:
        started = time.perf_counter()
        return any_task.predictor(method), time.perf_counter() - started

    # By identity: a user's method need not be hashable, nor tell itself from another.
    distinct = {id(method): method for row in lineup.values() for method in row.values()}
    kept = {key: ready(method) for key, method in itertools.islice(distinct.items(), room + 1)}
    for method in itertools.islice(distinct.values(), room + 1, None):
        ready(method)

    results: dict[str, dict[int, Result]] = {label: {} for label in lineup}
    for key, method in distinct.items():
        predictor, spent = kept.pop(key) if key in kept else ready(method)
        scored: dict[int, Result] = {}
        for label, row in lineup.items():
            for shot in (shot for shot in row if row[shot] is method):
                if shot not in scored:
                    report = progress.stage(f"{label}, {shot}-shot", len(tasks[shot].episodes))
                    scored[shot] = tasks[shot].result(predictor, report, spent)
                results[label][shot] = scored[shot]
    return {label: {shot: results[label][shot] for shot in row} for label, row in lineup.items()}


def pair(results: Mapping[str, Mapping[int, Result]], reference: str | None) -> list[Entry]:
    """Each result beside that of `reference` at its shot, or else beside that shot's best."""
    entries = []
    for label, row in results.items():
        for shot in row:
            rivals = {name: other[shot] for name, other in results.items() if shot in other}
            best = max(rivals, key=lambda name: rivals[name].accuracy)
            entries.append(Entry.paired(label, rivals, best if reference is None else reference))
    return entries


def _lineup(methods: Any, shots: Sequence[int]) -> tuple[Lineup, list[str]]:
    """With the labels that "all" brought in."""
    if isinstance(methods, str) or not isinstance(methods, Iterable):
        raise ValueError(
            f"methods must be a list, such as ['fslda', 'dc'], {{label: method}} or 'all', but "
            f"is {methods!r}."
        )
    given = methods.items() if isinstance(methods, Mapping) else ((None, m) for m in methods)
    lineup: Lineup = {}
    optional = []

    def add(label: object, contender: Contender) -> str:
        row = by_shot(contender, shots)
        name = label_of(contender, row) if label is None else str(label)
        numbered = (f"{name} #{number}" for number in itertools.count(2))
        name = next(n for n in itertools.chain([name], numbered) if n not in lineup)
        lineup[name] = row
        return name

    for label, contender in given:
        if contender == ALL:
            built_in = sorted(METHODS.values(), key=lambda m: (m.transductive, m.balanced))
            optional += [add(None, method) for method in built_in]
        else:
            add(label, contender)
    if not lineup:
        raise ValueError("The list of methods is empty. Give one at least.")
    for shot in shots:
        if not any(shot in row for row in lineup.values()):
            raise ValueError(f"No method was given for shot={shot}. Add one, or drop that shot.")
    return lineup, optional


def _needs_base(row: Mapping[int, Method]) -> bool:
    try:
        next(iter(row.values())).prepare(None)
    except ValueError:
        return True
    return False


def by_shot(contender: Contender, shots: Sequence[int], **settings: Any) -> dict[int, Method]:
    if isinstance(contender, str | os.PathLike) and "{shot}" in os.fspath(contender):
        contender = {shot: os.fspath(contender).replace("{shot}", str(shot)) for shot in shots}
    if not isinstance(contender, Mapping):
        return dict.fromkeys(shots, resolve(contender, **settings))
    if not any(shot in contender for shot in shots):
        raise ValueError(
            f"A method is given for the shots {list(contender)}, but those compared are "
            f"{list(shots)}. Pass shot={list(contender)}."
        )
    return {shot: resolve(contender[shot], **settings) for shot in shots if shot in contender}


def label_of(contender: Contender, row: Mapping[int, Method]) -> str:
    if isinstance(contender, str | os.PathLike) and Path(contender).suffix.lower() == ".json":
        stem = Path(os.fspath(contender).split(".py:")[-1]).stem
        return re.sub(r"[-_]?{shot}[-_]?(?:shot)?", "", stem) or "tuned"
    if len(described := {method.describe() for method in row.values()}) == 1:
        return described.pop()
    return "/".join(dict.fromkeys(method.name for method in row.values())) + " by shot"


def _reference(reference: MethodLike, lineup: Lineup, shots: Sequence[int]) -> str:
    if isinstance(reference, str) and reference in lineup:
        label = reference
    else:
        try:
            row = by_shot(reference, shots)
        except ValueError:
            row = {}
        if (found := next((name for name in lineup if lineup[name] == row), None)) is None:
            raise ValueError(
                f"The reference {reference!r} is not among the methods. Use one of: "
                f"{', '.join(lineup)}."
            )
        label = found
    if missing := [shot for shot in shots if shot not in lineup[label]]:
        raise ValueError(f"The reference {label!r} has no method for shot={missing[0]}. Add one.")
    return label
