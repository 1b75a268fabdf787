"""Batched ops on plain tensors, each a native kernel with a pure-torch twin.

An op runs where its input lives. `backend` is "auto", "native" or "torch". The kernels are
float32: half precision is widened, and float64 goes to the twin.
"""

from fastfsl.ops.gaussian import sample_gaussian
from fastfsl.ops.gram import gram_matrix
from fastfsl.ops.logistic import fit_logistic
from fastfsl.ops.shrinkage import shrinkage_precision
from fastfsl.ops.topk import topk_nearest

__all__ = ["fit_logistic", "gram_matrix", "sample_gaussian", "shrinkage_precision", "topk_nearest"]
