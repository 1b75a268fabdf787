"""One support set, fitted to label new rows. Only `estimator` needs scikit-learn."""

from fastfsl.classifier.labelling import leave_one_out, predict
from fastfsl.classifier.reports import ExpectedAccuracy, Prediction

__all__ = ["ExpectedAccuracy", "Prediction", "leave_one_out", "predict"]
