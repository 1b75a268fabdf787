"""Feature banks, their splits, and episodes drawn from them."""

from fastfsl.data.dataset import Dataset
from fastfsl.data.episodes import Episodes
from fastfsl.data.features import Features
from fastfsl.data.loading import load
from fastfsl.data.reading import read_features, read_unlabelled

__all__ = ["Dataset", "Episodes", "Features", "load", "read_features", "read_unlabelled"]
