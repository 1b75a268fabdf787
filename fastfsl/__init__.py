"""Few-shot image classification, thousands of episodes at once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastfsl.version import __version__

if TYPE_CHECKING:
    from fastfsl import ops
    from fastfsl.about import info
    from fastfsl.data import Dataset, Episodes, Features, load
    from fastfsl.evaluation import Result, evaluate
    from fastfsl.methods import DC, FSLDA, PSDC, CalibratedLDA, Head, Method, Prototypes, Support

__all__ = [
    "DC",
    "FSLDA",
    "PSDC",
    "CalibratedLDA",
    "Dataset",
    "Episodes",
    "Features",
    "Head",
    "Method",
    "Prototypes",
    "Result",
    "Support",
    "__version__",
    "evaluate",
    "info",
    "load",
    "ops",
]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `fastfsl --help` need not wait for torch."""
    if name in __all__:
        for part in ("ops", "about", "data", "methods", "evaluation"):
            module = import_module(f"fastfsl.{part}")
            globals().update({n: getattr(module, n) for n in module.__all__ if n in __all__})
        return globals()[name]
    raise AttributeError(f"module 'fastfsl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
