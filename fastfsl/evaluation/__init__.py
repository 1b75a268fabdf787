"""Runs methods over episodes, and reports how they did."""

from fastfsl.evaluation.result import Result
from fastfsl.evaluation.run import evaluate

__all__ = ["Result", "evaluate"]
