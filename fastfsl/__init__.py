"""Few-shot image classification, thousands of episodes at once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastfsl.version import __version__

if TYPE_CHECKING:
    from fastfsl import ops
    from fastfsl.about import info
    from fastfsl.classifier import ExpectedAccuracy, Prediction, leave_one_out, predict
    from fastfsl.classifier.estimator import FewShotClassifier as FewShotClassifier
    from fastfsl.data import Dataset, Episodes, Features, load
    from fastfsl.drivers import HFTReport, HFTTable, PSDCReport, Tuning, run_hft, run_psdc, tune
    from fastfsl.evaluation import Comparison, Generated, Result, compare, evaluate, generate
    from fastfsl.methods import (
        BDCSPN,
        DC,
        FSLDA,
        PSDC,
        PTMAP,
        TIM,
        CalibratedLDA,
        FineTune,
        Head,
        LaplacianShot,
        Logistic,
        Method,
        Prototypes,
        Range,
        Ridge,
        SimpleShot,
        SoftKMeans,
        Support,
    )
    from fastfsl.vision import extract as extract
    from fastfsl.vision import load_backbone as load_backbone
    from fastfsl.vision import load_images as load_images
    from fastfsl.vision import pretrain as pretrain

__all__ = [
    "BDCSPN",
    "DC",
    "FSLDA",
    "PSDC",
    "PTMAP",
    "TIM",
    "CalibratedLDA",
    "Comparison",
    "Dataset",
    "Episodes",
    "ExpectedAccuracy",
    "Features",
    "FineTune",
    "Generated",
    "HFTReport",
    "HFTTable",
    "Head",
    "LaplacianShot",
    "Logistic",
    "Method",
    "PSDCReport",
    "Prediction",
    "Prototypes",
    "Range",
    "Result",
    "Ridge",
    "SimpleShot",
    "SoftKMeans",
    "Support",
    "Tuning",
    "__version__",
    "compare",
    "evaluate",
    "generate",
    "info",
    "leave_one_out",
    "load",
    "ops",
    "predict",
    "run_hft",
    "run_psdc",
    "tune",
]
# They need an extra, so `import *` leaves them out.
_OPTIONAL = {
    **dict.fromkeys(("extract", "load_backbone", "load_images", "pretrain"), "vision"),
    "FewShotClassifier": "classifier.estimator",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `fastfsl --help` need not wait for torch."""
    if name in __all__:
        for part in ("ops", "about", "data", "methods", "evaluation", "drivers", "classifier"):
            module = import_module(f"fastfsl.{part}")
            globals().update({n: getattr(module, n) for n in module.__all__ if n in __all__})
        return globals()[name]
    if name in _OPTIONAL:
        return getattr(import_module(f"fastfsl.{_OPTIONAL[name]}"), name)
    raise AttributeError(f"module 'fastfsl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
