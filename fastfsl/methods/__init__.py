"""Few-shot methods: each is its hyperparameters, and the ops that it calls."""

from fastfsl.methods.bdcspn import BDCSPN
from fastfsl.methods.clda import CalibratedLDA
from fastfsl.methods.dc import DC
from fastfsl.methods.finetune import FineTune
from fastfsl.methods.fslda import FSLDA
from fastfsl.methods.laplacianshot import LaplacianShot
from fastfsl.methods.logistic import Logistic
from fastfsl.methods.protocol import Head, Method, Support
from fastfsl.methods.prototypes import Prototypes
from fastfsl.methods.psdc import PSDC
from fastfsl.methods.ptmap import PTMAP
from fastfsl.methods.ranges import Range
from fastfsl.methods.ridge import Ridge
from fastfsl.methods.simpleshot import SimpleShot
from fastfsl.methods.softkmeans import SoftKMeans
from fastfsl.methods.tim import TIM

__all__ = [
    "BDCSPN",
    "DC",
    "FSLDA",
    "PSDC",
    "PTMAP",
    "TIM",
    "CalibratedLDA",
    "FineTune",
    "Head",
    "LaplacianShot",
    "Logistic",
    "Method",
    "Prototypes",
    "Range",
    "Ridge",
    "SimpleShot",
    "SoftKMeans",
    "Support",
]
