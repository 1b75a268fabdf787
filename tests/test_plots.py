"""What the figures show, read back from their artists."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import samples

import fastfsl
from fastfsl import plots

pytest.importorskip("matplotlib")

DATA = samples.dataset()
AWKWARD = r"_a$\frac$"  # matplotlib would hide it for its start, and fail on its formula


def test_a_comparison_in_each_format(tmp_path):
    comparison = fastfsl.compare(DATA, {AWKWARD: "fslda", "b": "clda"}, shot=2, episodes=9)
    for suffix, start in [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")]:
        left, right = comparison.plot(tmp_path / f"plot.{suffix}").axes
        assert (tmp_path / f"plot.{suffix}").read_bytes().startswith(start)
        plots.check(tmp_path / f"plot.{suffix}")  # known as ours
    for axes, values in [
        (left, [r.accuracy for r in comparison.results]),
        (right, [e.difference for e in comparison]),
    ]:
        assert list(axes.containers[0].lines[0].get_xdata()) == pytest.approx(
            100 * np.array(values)
        )


def test_the_annealing_trace():
    tuning = fastfsl.tune(DATA, ["clda", "prototypes"], proposals=9, episodes=20)
    (axes,) = tuning.plot().axes
    current = [100 * (1 - step.current_accuracy) for step in tuning.searches[0].history]
    np.testing.assert_allclose(axes.lines[0].get_ydata()[1:], current)


def test_the_convergence_curves():
    report = fastfsl.run_hft(DATA, shots=[1, 3, 50], tasks=3, episodes=2, max_epochs=20, chunk=10)
    panels = report.plot().axes
    assert [axes.get_title() for axes in panels] == ["1-shot", "3-shot"]
    ft, hft = panels[1].lines[1:3]
    np.testing.assert_allclose(ft.get_ydata(), 100 * report.adaptations[1].ft_curve)
    np.testing.assert_allclose(hft.get_ydata(), 100 * report.adaptations[1].hft_curve)


def test_the_tsne_has_the_papers_four_panels(tmp_path, monkeypatch):
    monkeypatch.setattr("fastfsl.drivers.psdc._PLOTTED_ROWS", 24)
    novel = fastfsl.Features(DATA.novel.x, [AWKWARD + label for label in DATA.novel.y])
    report = fastfsl.run_psdc(replace(DATA, novel=novel), shots=1, way=3, episodes=2, proposals=2)
    bottom = report.plot(tmp_path / "plot.png", episode=1).subfigs[1]
    shown = {a.get_title(): len(a.collections[0].get_offsets()) for a in bottom.axes}
    assert shown == {
        "support": 3,
        "draws of tuned PSDC": 24,
        "draws of DC": 24,
        "true features": 24,
    }
    names = [text.get_text().replace(r"\$", "$") for text in bottom.legends[0].get_texts()]
    assert names == report.generated(1).classes.tolist()


@pytest.mark.parametrize(
    ("module", "package"),
    [("matplotlib.figure", "matplotlib"), ("sklearn.manifold", "scikit-learn")],
)
def test_a_missing_library_gives_its_install_command(monkeypatch, tmp_path, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"pip install {package}"):
        plots.check(tmp_path / "plot.png", tsne=True)
