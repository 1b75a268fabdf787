"""The papers' procedures: annealing, adaptive fine-tuning, and their whole experiments."""

from fastfsl.drivers.hft import HFTReport, run_hft
from fastfsl.drivers.psdc import PSDCReport, run_psdc
from fastfsl.drivers.shoa import tune
from fastfsl.drivers.tuning import Tuning

__all__ = ["HFTReport", "PSDCReport", "Tuning", "run_hft", "run_psdc", "tune"]
