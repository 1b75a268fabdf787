"""The papers' procedures: annealing, adaptive fine-tuning, and their whole experiments."""

from fastfsl.drivers.hft import run_hft
from fastfsl.drivers.hft_report import HFTReport, HFTTable
from fastfsl.drivers.psdc import PSDCReport, run_psdc
from fastfsl.drivers.shoa import tune
from fastfsl.drivers.tuning import Tuning

__all__ = ["HFTReport", "HFTTable", "PSDCReport", "Tuning", "run_hft", "run_psdc", "tune"]
