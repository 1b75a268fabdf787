"""Arrays in, figures out. matplotlib is optional, so it is imported only when one is drawn."""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfsl.files import SIGNATURE, FileKind, PathLike
from fastfsl.optional import library
from fastfsl.tables import one_line

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FILE = FileKind("plot", SIGNATURE)
_SIGNED_AS = {".png": "Software", ".pdf": "Creator", ".svg": "Creator"}
_PACKAGES = {"matplotlib": "matplotlib", "sklearn": "scikit-learn"}
# Okabe and Ito's, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_GREY = "#999999"
_NAMED_CLASSES, _NUMBERED_CLASSES = 70, 30  # the most that a confusion matrix has room for


class Point(NamedTuple):
    """A method's accuracy and its paired difference, each with half its interval."""

    label: str
    accuracy: float
    ci95: float
    difference: float
    difference_ci95: float


class Trace(NamedTuple):
    """An annealing run: an entry a proposal."""

    title: str
    start: float
    proposed: Sequence[float]
    accepted: Sequence[bool]
    current: Sequence[float]
    best: Sequence[float]


class Cloud(NamedTuple):
    title: str
    x: NDArray[Any]  # [n, d]
    y: NDArray[Any]  # [n] positions among the classes


class Curves(NamedTuple):
    """Accuracy by epoch, at one shot."""

    title: str
    epochs: Sequence[int]
    lines: Mapping[str, Sequence[float]]
    fslda: float
    chosen: Mapping[str, int]  # where some of the lines were stopped


def check(path: PathLike, *, tsne: bool = False) -> None:
    """Refuses now what would keep a plot from being written after a long run."""
    _library("matplotlib.figure")
    if tsne:
        _library("sklearn.manifold")
    if Path(path).suffix.lower() not in _SIGNED_AS:
        raise ValueError(f"A plot's name must end in {', '.join(_SIGNED_AS)}, but is {path}.")
    _FILE.check(path)


def save(figure: "Figure", path: PathLike | None) -> "Figure":
    if path is not None:
        check(path)
        suffix, content = Path(path).suffix.lower(), io.BytesIO()
        figure.savefig(content, format=suffix[1:], metadata={_SIGNED_AS[suffix]: SIGNATURE})
        _FILE.write(path, content.getvalue())
    return figure


def comparison(
    shots: Mapping[int, tuple[str, Sequence[Point]]], title: str, legend: Sequence[str] = ()
) -> "Figure":
    """For each shot, the reference's label and the methods: accuracies, then differences."""
    heights = [0.9 + 0.32 * len(points) for _, points in shots.values()]
    figure = _figure(10, 0.4 + sum(heights), title)
    if legend:
        figure.supxlabel("     ".join(legend), fontsize="small")
    grid = figure.subplots(len(shots), 2, sharey="row", squeeze=False, height_ratios=heights)
    for (left, right), (shot, (reference, points)) in zip(grid, shots.items(), strict=True):
        places, values = range(len(points)), 100 * np.array([point[1:] for point in points]).T
        left.errorbar(values[0], places, xerr=values[1], fmt="o", color=_COLOURS[0], capsize=3)
        left.set_yticks(places, [_text(point.label, 36) for point in points])
        left.set(xlabel=f"{shot}-shot accuracy (%)", ylim=(len(points) - 0.5, -0.5))
        right.axvline(0, color=_GREY, linewidth=1)
        right.errorbar(values[2], places, xerr=values[3], fmt="o", color=_COLOURS[1], capsize=3)
        right.set_xlabel(_text(f"paired difference from {reference} (points)", 55))
        for axes in (left, right):
            _style(axes)
    return figure


def confusion(counts: NDArray[Any], names: Sequence[str], title: str) -> "Figure":
    """`counts` [true, predicted], each row as percentages."""
    shares, places = 100 * counts / counts.sum(1, keepdims=True).clip(1), range(len(names))
    side = min(14, 4.5 + 0.24 * len(names))
    figure = _figure(side + 1, side, title)
    axes = figure.subplots()
    # On a linear scale the diagonal would leave the mistakes too pale to see.
    scale = _library("matplotlib.colors").PowerNorm(0.5, 0, 100)
    image = axes.imshow(shares, cmap="Blues", norm=scale)
    figure.colorbar(image, shrink=0.7, label="% of the true class's queries")
    axes.set(xlabel="predicted class", ylabel="true class")
    if len(names) <= _NAMED_CLASSES:
        short = (name if len(name) <= 28 else f"{name[:13]}…{name[-14:]}" for name in names)
        labels = [_text(name, 28) for name in short]
        axes.set_xticks(places, labels, rotation=90, fontsize="small")
        axes.set_yticks(places, labels, fontsize="small")
    if len(names) <= _NUMBERED_CLASSES:
        for true, predicted in np.argwhere(shares > 0.5).tolist():
            share = shares[true, predicted]
            style = {"color": "white" if share > 35 else "black", "fontsize": "x-small"}
            axes.text(predicted, true, f"{share:.0f}", style, ha="center", va="center")
    return figure


def annealing(traces: Sequence[Trace], title: str) -> "Figure":
    columns, rows = _grid(len(traces))
    figure = _figure(max(7, 4.3 * columns), 0.8 + 3.4 * rows, title)
    _draw_traces(figure, traces)
    return figure


def psdc(
    traces: Sequence[Trace], clouds: Sequence[Cloud], names: Sequence[str], title: str, seed: int
) -> "Figure":
    """The traces above, and below them one t-SNE of all the clouds, a panel each. The first cloud
    is the support, which the other panels repeat."""
    height = 0.8 + 3.2 * _grid(len(traces))[1]
    figure = _figure(13, height + 4.2, None)
    halves = figure.add_gridspec(2, height_ratios=[height, 4.2])
    top, bottom = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    top.suptitle("Annealing on val episodes")
    _draw_traces(top, traces)
    bottom.suptitle(_text(title, 150))

    x = np.concatenate([cloud.x for cloud in clouds])
    x -= x.mean(1, keepdims=True)  # α shifts all of a draw's entries alike, which hides the rest
    tsne = _library("sklearn.manifold").TSNE(
        perplexity=min(30, (len(x) - 1) / 3), init="random", random_state=seed % 2**32
    )
    ends = np.cumsum([len(cloud.x) for cloud in clouds])
    places = np.split(tsne.fit_transform(x), ends[:-1])
    palette = np.array([_COLOURS[i] if i < 6 else f"C{i}" for i in range(len(names))])
    panels = bottom.subplots(1, len(clouds), sharex=True, sharey=True)
    for axes, cloud, place in zip(panels, clouds, places, strict=True):
        if cloud is not clouds[0]:
            axes.scatter(*place.T, c=palette[cloud.y], s=9, alpha=0.65, linewidths=0)
        axes.scatter(*places[0].T, c=palette[clouds[0].y], s=190, marker="*", edgecolors="black")
        axes.set(title=_text(cloud.title, 36), xticks=[], yticks=[])
    keys = [panels[0].scatter([], [], color=colour) for colour in palette]
    _legend(bottom, keys, [_text(name, 24) for name in names])
    return figure


def convergence(panels: Sequence[Curves], title: str) -> "Figure":
    columns, rows = _grid(len(panels))
    figure = _figure(max(7, 4.3 * columns), 0.8 + 3.2 * rows, title)
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        keys = {"FSLDA": axes.axhline(100 * panel.fslda, color="black", linestyle=":", zorder=3)}
        for index, (label, line) in enumerate(panel.lines.items()):
            values, colour = 100 * np.array(line), _COLOURS[index % len(_COLOURS)]
            (keys[label],) = axes.plot(panel.epochs, values, color=colour)
            if label in panel.chosen:
                stop = panel.chosen[label], np.interp(panel.chosen[label], panel.epochs, values)
                (keys["chosen epochs"],) = axes.plot(*stop, "o", color=colour, mec="k", zorder=4)
        # A random head starts at chance, which would flatten all that follows.
        late = 100 * np.array([line[len(line) // 20 + 1 :] for line in panel.lines.values()])
        _frame(axes, [*late.flat, 100 * panel.fslda])
        axes.set(title=_text(panel.title, 44), xlabel="epoch", ylabel="val accuracy (%)")
        _style(axes)
    _legend(figure, list(keys.values()), list(keys))
    return figure


def _draw_traces(figure: Any, traces: Sequence[Trace]) -> None:
    columns, rows = _grid(len(traces))
    for number, trace in enumerate(traces, 1):
        axes = figure.add_subplot(rows, columns, number)
        lines = trace.proposed, trace.current, trace.best
        proposed, current, best = (100 * (1 - np.array([trace.start, *line])) for line in lines)
        steps, rejected = np.arange(len(proposed)), ~np.array([True, *trace.accepted])
        top = _frame(axes, [*current, *best, proposed.min(), np.quantile(proposed, 0.8)])
        off = steps[proposed > top]
        keys = {
            "start": axes.scatter(0, current[0], color="black", zorder=3),
            "current": axes.step(steps, current, where="post", color=_COLOURS[0])[0],
            "best so far": axes.step(steps, best, where="post", color=_COLOURS[1])[0],
            "rejected": axes.scatter(steps[rejected], proposed[rejected], s=9, color=_GREY),
            "rejected, off the scale": axes.scatter(
                off, np.full(len(off), top), s=14, marker="^", color=_GREY, clip_on=False
            ),
        }
        axes.set(title=_text(trace.title, 44), xlabel="proposal", ylabel="estimated val error (%)")
        axes.locator_params("x", integer=True)
        _style(axes)
    _legend(figure, list(keys.values()), list(keys))


def _library(module: str) -> Any:
    return library(module, _PACKAGES[module.partition(".")[0]], "plot")


def _figure(width: float, height: float, title: str | None) -> "Figure":
    """Not pyplot's, so it needs no display and leaves no global state."""
    module = _library("matplotlib.figure")

    class Shown(module.Figure):  # type: ignore[misc,name-defined]
        def _repr_png_(self) -> bytes:  # a notebook shows it even if pyplot was never imported
            self.savefig(content := io.BytesIO(), format="png")
            return content.getvalue()

    figure: Figure = Shown((width, height), dpi=110)
    figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.06)
    if title:
        figure.suptitle(_text(title, int(11 * width)))
    return figure


def _grid(panels: int) -> tuple[int, int]:
    columns = 2 if panels == 4 else min(3, panels)
    return columns, math.ceil(panels / columns)


def _frame(axes: Any, values: Sequence[float]) -> float:
    """Fits the vertical axis to `values`, and returns its top."""
    low, high = min(values), max(values)
    margin = max(0.08 * (high - low), 0.05)
    axes.set_ylim(low - margin, high + margin)
    return high + margin


def _style(axes: Any) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def _legend(figure: Any, keys: list[Any], labels: list[str]) -> None:
    # Set afterwards, since some versions of matplotlib drop a label that starts with _.
    legend = figure.legend(
        keys, ["."] * len(keys), loc="outside lower center", ncols=min(len(keys), 8), frameon=False
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def _text(text: str, width: int) -> str:
    """Wrapped, and never read as a formula."""
    return textwrap.fill(one_line(text), width, max_lines=3, placeholder="…").replace("$", r"\$")
