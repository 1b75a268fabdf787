"""run_psdc: the PSDC paper's experiment, with its ablation."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from fastfsl import plots
from fastfsl.data import Dataset, Episodes
from fastfsl.data.episodes import EpisodesLike, as_episodes, more_like
from fastfsl.data.loading import Data, as_dataset
from fastfsl.data.sampling import Sampling
from fastfsl.drivers.annealing import Cooling
from fastfsl.drivers.shoa import Tuner, validated
from fastfsl.drivers.tuning import Tuning
from fastfsl.evaluation import Comparison, Generated, generate
from fastfsl.evaluation.lineup import Lineup, pair, run_lineup, shots_of
from fastfsl.evaluation.progress import Progress
from fastfsl.evaluation.ranks import join
from fastfsl.evaluation.task import tasks_by_shot
from fastfsl.files import PathLike
from fastfsl.methods import DC, PSDC, Method
from fastfsl.methods.rows import signed_power
from fastfsl.ops import checks
from fastfsl.ops.runtime import plain_torch
from fastfsl.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTTED_ROWS = 500  # in each panel of the t-SNE


@plain_torch()
def run_psdc(
    data: Data = None,
    *,
    shots: int | Iterable[int] = (1, 5),
    episodes: EpisodesLike = 10_000,
    val_episodes: int | None = None,
    proposals: int = 200,
    ranges: Mapping[str, Any] | None = None,
    temperature: float = 0.01,
    final_temperature: float = 0.0001,
    moves: int = 1,
    checkpoint: PathLike | None = None,
    way: int = 5,
    query: int = 15,
    seed: int = 0,
    sampler: str = "philox",
    dirichlet: float | None = None,
    drop_small: bool = False,
    device: str | torch.device | None = None,
    backend: str = "auto",
    progress: bool = True,
    distributed: bool = False,
) -> "PSDCReport":
    """Anneals PSDC on val, with and without prototypes, then scores on the same novel episodes:
    DC, and PSDC with neither of its ideas, with prototypes, with annealing, and with both.

    `episodes` are those of novel, and `val_episodes` as many unless given. The other arguments are
    those of `tune`.
    """
    with join(distributed, device) as ranks, Progress(progress and ranks.rank == 0) as shown:
        dataset, episodes = as_dataset(data), as_episodes(episodes)
        shots = shots_of(episodes, shots)
        cooling = Cooling(proposals, temperature, final_temperature, moves)
        sampling = Sampling(way, shots[0], query, seed, sampler, dirichlet, drop_small)
        tasks = tasks_by_shot(dataset, ranks, sampling, shots, episodes, "novel", backend)
        if val_episodes is None:
            val_episodes = len(episodes) if isinstance(episodes, Episodes) else episodes
        val_episodes = checks.whole_number("val_episodes", val_episodes, 1)
        sampling = more_like(episodes, sampling)
        tuner = Tuner(validated(dataset, sampling), ranks, cooling, sampling, val_episodes, backend)

        # A class's only row is its prototype, so at 1-shot the prototype rows would repeat.
        lineup: Lineup = {
            "DC": dict.fromkeys(shots, DC()),
            "neither": dict.fromkeys(shots, PSDC(prototypes=False)),
            "prototypes": dict.fromkeys([shot for shot in shots if shot > 1], PSDC()),
        }
        spaces = {
            (label, shot): tuner.spaces([method], shot, ranges)
            for label, untuned in (("annealing", "neither"), ("both", "prototypes"))
            for shot, method in lineup[untuned].items()
        }
        with tuner.open(checkpoint, [space for (space,) in spaces.values()]) as kept:
            tunings = {key: tuner.run(space, kept, shown) for key, space in spaces.items()}
        for (label, shot), tuning in tunings.items():
            lineup.setdefault(label, {})[shot] = tuning.method
        entries = pair(run_lineup(tasks, lineup, shown), "neither")
        notes = [
            f"at {shot}-shot, {note}" if note in tuning.best.notes else note
            for (_, shot), tuning in tunings.items()
            for note in tuning.notes
        ]
        return PSDCReport(entries, shots, tuple(notes), tunings, dataset)


@dataclass(frozen=True, eq=False, repr=False)
class PSDCReport(Comparison):
    """Its labels are DC, neither, prototypes, annealing and both. Differences are from neither."""

    tunings: dict[tuple[str, int], Tuning]  # by label and shot
    dataset: Dataset

    @property
    def tuned(self) -> dict[int, Method]:
        """The full method at each shot, as `compare` takes it."""
        return {shot: self.tunings[_full(shot), shot].method for shot in self.shots}

    def generated(
        self, episode: int = 0, *, shot: int | None = None, label: str | None = None
    ) -> Generated:
        """The rows drawn in one novel episode; by default the full method's, at the first shot."""
        shot = self.shots[0] if shot is None else shot
        return self._generate(self[label or _full(shot), shot].result.method, episode, shot)

    def plot(
        self, path: PathLike | None = None, *, episode: int = 0, shot: int | None = None
    ) -> "Figure":
        """The annealing traces, and the paper's t-SNE of one novel episode."""
        shot = self.shots[0] if shot is None else shot
        rows, features = self.generated(episode, shot=shot), self.dataset.novel
        # DC takes the same power, or the panels would not share a space.
        way, beta = len(rows.classes), rows.method.beta
        count = max(_PLOTTED_ROWS // way, shot + 1)
        support, ways = rows.support.flatten(), np.arange(way)
        clouds = [plots.Cloud("support", rows.x[: len(support)].numpy(), ways.repeat(shot))]
        for other, (name, method) in enumerate((("tuned PSDC", rows.method), ("DC", DC(beta)))):
            # With one seed the two would draw twins, which t-SNE pairs off.
            made = self._generate(dataclasses.replace(method, samples=count), episode, shot, other)
            drawn = made.x[made.drawn].numpy(), made.y[made.drawn].numpy()
            clouds.append(plots.Cloud(f"draws of {name}", *drawn))
        groups = features.groups()
        true = [groups[code][:count] for code in features.classes.searchsorted(rows.classes)]
        x = signed_power(features.x[torch.cat(true)], beta).numpy()
        clouds.append(plots.Cloud("true features", x, ways.repeat([len(t) for t in true])))
        traces = [
            t.best.trace(f"{s}-shot, row “{label}”") for (label, s), t in self.tunings.items()
        ]
        title = f"t-SNE of novel episode {episode} at {shot}-shot, β = {beta:g}, rows centred"
        names, seed = [str(name) for name in rows.classes], self.results[0].seed
        return plots.save(plots.psdc(traces, clouds, names, title, seed), path)

    def to_dict(self) -> dict[str, Any]:
        tunings = [{"label": label, **t.to_dict()} for (label, _), t in self.tunings.items()]
        return {**super().to_dict(), "tunings": tunings}

    def _generate(self, method: Method, episode: int, shot: int, reseed: int = 0) -> Generated:
        result = self["DC", shot].result
        backend = result.backend.partition("-")[0]
        return generate(
            self.dataset, method, episode, episodes=result.episodes, seed=result.seed ^ reseed,
            device=result.device, backend=backend,
        )  # fmt: skip

    def __repr__(self) -> str:
        names = list(next(iter(self.tunings.values())).best.ranges)
        rows = [
            [label, str(shot), *(f"{getattr(tuning.method, name):g}" for name in names)]
            for (label, shot), tuning in self.tunings.items()
        ]
        settings = Table("Settings chosen on val", ["method", "shot", *names], rows)
        return f"{settings.text()}\n\n{self._paper_tables()}"


def _full(shot: int) -> str:
    return "both" if shot > 1 else "annealing"
