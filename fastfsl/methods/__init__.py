"""Few-shot methods: each is its hyperparameters, and the ops that it calls."""

from fastfsl.methods.clda import CalibratedLDA
from fastfsl.methods.dc import DC
from fastfsl.methods.fslda import FSLDA
from fastfsl.methods.protocol import Head, Method, Support
from fastfsl.methods.prototypes import Prototypes
from fastfsl.methods.psdc import PSDC

__all__ = ["DC", "FSLDA", "PSDC", "CalibratedLDA", "Head", "Method", "Prototypes", "Support"]
