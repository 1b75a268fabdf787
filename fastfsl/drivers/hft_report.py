"""The outcome of `run_hft`: the HFT paper's tables, and its convergence plot."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastfsl import plots
from fastfsl.drivers.adaptive import Schedule
from fastfsl.evaluation import Comparison
from fastfsl.files import PathLike
from fastfsl.tables import BLANK, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    """Its labels are FSLDA, FT-last1, HFT-all and so on. Differences are from FSLDA."""

    adaptations: list[Adaptation]
    schedule: Schedule

    @property
    def strategy(self) -> dict[str, dict[int, int]]:
        """{policy: {shot: epochs}}"""
        found: dict[str, dict[int, int]] = {}
        for adaptation in self.adaptations:
            found.setdefault(adaptation.policy, {})[adaptation.shot] = adaptation.epochs
        return found

    def gains(self, policy: str) -> dict[int, float]:
        """HFT's accuracy less FT's, by shot."""
        tuned = (entry for entry in self if entry.label == f"HFT-{policy}")
        return {
            e.shot: e.result.accuracy - self[f"FT-{policy}", e.shot].result.accuracy for e in tuned
        }

    def panels(self) -> list[plots.Curves]:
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
        return panels

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The convergence curves on val, a panel a shot."""
        title = f"Fine-tuning: the mean of {self._tasks} val tasks"
        return plots.save(plots.convergence(self.panels(), title), path)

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


@dataclass(frozen=True, eq=False, repr=False)
class HFTTable(Comparison):
    """Several named runs, as the paper's Table 2. Its labels are such as "RFS FT-last1"."""

    reports: dict[str, HFTReport]

    @classmethod
    def of(cls, reports: dict[str, HFTReport]) -> "HFTTable":
        entries = [
            replace(entry, label=f"{name} {entry.label}", reference=f"{name} {entry.reference}")
            for name, report in reports.items()
            for entry in report
        ]
        remarks = [f"{name}: {note}" for name, each in reports.items() for note in each.remarks]
        return cls(entries, next(iter(reports.values())).shots, tuple(remarks), reports)

    @property
    def strategy(self) -> dict[str, dict[str, dict[int, int]]]:
        """{name: {policy: {shot: epochs}}}"""
        return {name: report.strategy for name, report in self.reports.items()}

    def table(self, wide: bool = False) -> Table:
        """If `wide`, with HFT's gain over FT, averaged over the shots and over the rows."""
        plain = super().table(wide)
        if not wide:
            return plain
        gains = {
            f"{name} HFT-{policy}": report.gains(policy)
            for name, report in self.reports.items()
            for policy in report.strategy
        }

        def mean(labels: list[str], shots: tuple[int, ...]) -> str:
            found = [g for label in labels for s, g in gains.get(label, {}).items() if s in shots]
            return f"{100 * np.mean(found):+.2f}" if found else BLANK

        rows = [[*row, mean([row[0]], self.shots)] for row in plain.rows]
        last = [mean(list(gains), shots) for shots in (*zip(self.shots), self.shots)]
        header = [*plain.header, "gain over FT"]
        return replace(plain, header=header, rows=[*rows, ["gain over FT", *last]])

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The convergence curves on val, a panel for each name and shot."""
        panels = [
            panel._replace(title=f"{name}, {panel.title}")
            for name, report in self.reports.items()
            for panel in report.panels()
        ]
        return plots.save(plots.convergence(panels, "Fine-tuning: the mean of the val tasks"), path)

    def to_dict(self) -> dict[str, Any]:
        reports = {name: report.to_dict() for name, report in self.reports.items()}
        return {"strategy": self.strategy, **super().to_dict(), "reports": reports}

    def __repr__(self) -> str:
        cells = {
            (f"{name} {policy}", shot): str(epochs)
            for name, policies in self.strategy.items()
            for policy, chosen in policies.items()
            for shot, epochs in chosen.items()
        }
        chosen = self._by_shot("Epochs chosen on val", cells, [])
        return f"{chosen.text()}\n\n{self.table(wide=True).text()}"
