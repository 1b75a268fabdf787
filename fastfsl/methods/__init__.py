"""Few-shot methods: each is its hyperparameters, and the ops that it calls."""

from fastfsl.methods.clda import CalibratedLDA
from fastfsl.methods.dc import DC
from fastfsl.methods.finetune import FineTune
from fastfsl.methods.fslda import FSLDA
from fastfsl.methods.protocol import Head, Method, Support
from fastfsl.methods.prototypes import Prototypes
from fastfsl.methods.psdc import PSDC
from fastfsl.methods.ranges import Range

__all__ = [
    "DC",
    "FSLDA",
    "PSDC",
    "CalibratedLDA",
    "FineTune",
    "Head",
    "Method",
    "Prototypes",
    "Range",
    "Support",
]
