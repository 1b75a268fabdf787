"""Runs methods over episodes, and reports how they did."""

from fastfsl.evaluation.comparison import Comparison
from fastfsl.evaluation.generated import Generated, generate
from fastfsl.evaluation.lineup import compare
from fastfsl.evaluation.result import Result
from fastfsl.evaluation.run import evaluate

__all__ = ["Comparison", "Generated", "Result", "compare", "evaluate", "generate"]
