"""Draws the README's chart from docs/performance.md: python -m benchmarks.chart"""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
METHODS = {"fslda": "FSLDA", "dc": "DC", "psdc": "PSDC"}
# The table's column, its name in the chart, and its colour.
BARS = [
    ("native", "fastfsl", "#0072b2"),
    ("batched", "batched PyTorch", "#999999"),
    ("per-episode", "an episode at a time", "#cccccc"),
]


def five_shot_rows() -> dict[str, dict[str, str]]:
    blocks = (DOCS / "performance.md").read_text().split("\n\n")
    table = next(block for block in blocks if block.startswith("| method"))
    names, _, *lines = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    rows = (dict(zip(names, line, strict=True)) for line in lines)
    return {row["method"]: row for row in rows if row["shot"] == "5"}


def spoken(seconds: float) -> str:
    size, unit = (3600, "h") if seconds > 3600 else (60, "min") if seconds > 120 else (1, "s")
    return f"{seconds / size:.2g} {unit}"


def main() -> None:
    rows, figure = five_shot_rows(), Figure((7.5, 3), layout="constrained")
    axes = figure.subplots()
    for place, (column, name, colour) in enumerate(BARS):
        times = [float(rows[method][column].replace(",", "")) for method in METHODS]
        ratios = [rows[method].get(f"× {column}") for method in METHODS]
        places = [4 * number + place for number in range(len(METHODS))]
        labels = [
            spoken(t) + (f"  ({r}×)" if r else "") for t, r in zip(times, ratios, strict=True)
        ]
        axes.bar_label(axes.barh(places, times, 0.9, color=colour, label=name), labels, padding=4)
    axes.set(xscale="log", xlim=(0.01, 1e6), xlabel="seconds for 10,000 episodes")
    axes.set_yticks([4 * number + 1 for number in range(len(METHODS))], METHODS.values())
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(DOCS / "figures" / "speed.png", dpi=110)


if __name__ == "__main__":
    main()
