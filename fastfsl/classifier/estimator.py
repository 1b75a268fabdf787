"""FewShotClassifier: any inductive method, as a scikit-learn classifier."""

import contextlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.classifier.model import Fit, Model
from fastfsl.classifier.storage import load_model, save_model
from fastfsl.data import Features
from fastfsl.data.features import as_labels
from fastfsl.evaluation.progress import Progress
from fastfsl.files import PathLike
from fastfsl.methods.registry import MethodLike, resolve
from fastfsl.ops.runtime import plain_torch
from fastfsl.optional import library

_bases = library("sklearn.base", "scikit-learn", "sklearn")
_validation = library("sklearn.utils.validation", "scikit-learn", "sklearn")


_SETTING = "method__"
# Values are checked later, with a message that says where the bad one is.
_ROWS = {"dtype": (np.float64, np.float32), "ensure_all_finite": False}


class FewShotClassifier(_bases.ClassifierMixin, _bases.BaseEstimator):  # type: ignore[misc,name-defined]
    """Fits an inductive `method` to labelled rows, in classes of any size.

    `base` holds rows of other classes, in the space of the X that reaches `fit`. `seed` fixes the
    method's random draws and the base episodes. A method's settings are parameters too, such as
    `method__beta`.

    After `fit` it has `classes_`, `n_features_in_`, `temperature_`, and `calibration_`, which says
    where the temperature came from: "base episodes", "leave-one-out" or "guess".
    """

    def __init__(
        self, method: MethodLike = "clda", base: Features | None = None, *, seed: int = 0
    ) -> None:
        self.method = method
        self.base = base
        self.seed = seed

    @plain_torch()
    def fit(self, X: Any, y: Any) -> "FewShotClassifier":
        for former in ("_model", "feature_names_in_"):
            self.__dict__.pop(former, None)
        rows, labels = _plain(X), _plain(y)
        if (isinstance(y, list | tuple) or hasattr(y, "isna")) and np.ndim(y) == 1:
            labels = as_labels(y)  # before NumPy can make 1 and "1" the same, or trip on NA
        if not (_is_plain(rows, 2, "f") and _is_plain(labels, 1, "biuU")):
            rows, labels = _validation.validate_data(self, rows, labels, **_ROWS)
        if labels.dtype.kind == "f" and (fractions := labels[labels % 1 != 0]).size:
            raise ValueError(
                f"Unknown label type: {fractions[0]:g} looks like a continuous target. If such "
                "values are classes, pass y.astype(str)."
            )
        fit = Fit(self.method, Features(rows, labels), self.base, self.seed)
        return self._keep(fit.model(Progress(False)))

    def predict(self, X: Any) -> NDArray[Any]:
        rows = self._rows(X)
        return np.asarray(self.classes_[self._model.logits(rows).argmax(1)])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """[n, classes], in the order of `classes_`."""
        rows = self._rows(X)
        return self._model.probabilities(rows)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The logits of `predict_proba`, [n, classes]; with two classes, the second's log-odds."""
        rows = self._rows(X)
        logits = self._model.logits(rows)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def save(self, path: PathLike) -> None:
        """Writes one .npz file, with no row of the base split."""
        _validation.check_is_fitted(self)
        names = getattr(self, "feature_names_in_", np.empty(0))
        save_model(self._model, path, seed=int(self.seed), feature_names=names.tolist())

    @classmethod
    def load(cls, path: PathLike, method: MethodLike | None = None) -> "FewShotClassifier":
        """What `save` wrote, less its `base`. A method of your own is given as `method`."""
        model, about = load_model(path, method)
        loaded = cls(model.method, seed=about.get("seed", 0))._keep(model)
        if names := about.get("feature_names"):
            loaded.feature_names_in_ = np.array(names, object)
        return loaded

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep)
        if deep:
            with contextlib.suppress(ValueError):  # a bad method is for fit to report
                params |= {_SETTING + n: v for n, v in resolve(self.method).settings().items()}
        return params

    def set_params(self, **params: Any) -> "FewShotClassifier":
        names = [name for name in params if name.startswith(_SETTING)]
        settings = {name.removeprefix(_SETTING): params.pop(name) for name in names}
        super().set_params(**params)
        if settings:
            self.method = resolve(self.method, **settings)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _keep(self, model: Model) -> "FewShotClassifier":
        self._model, self.classes_, self.n_features_in_ = model, model.classes, model.width
        self.temperature_, self.calibration_ = model.temperature, model.calibration
        return self

    def _rows(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            _validation.check_is_fitted(self)
        rows, named = _plain(X), hasattr(self, "feature_names_in_")
        if _is_plain(rows, 2, "f") and rows.shape[1] == self.n_features_in_ and not named:
            return rows
        return _validation.validate_data(self, rows, reset=False, **_ROWS)


def _is_plain(value: Any, axes: int, kinds: str) -> bool:
    """Whether scikit-learn's checks, which take as long as a small fit, would leave it as it is."""
    if type(value) is not np.ndarray or value.dtype == np.longdouble:
        return False
    return value.ndim == axes and value.size > 0 and value.dtype.kind in kinds


def _plain(value: Any) -> Any:
    """NumPy cannot read a tensor that is on a GPU, needs gradients, or is bfloat16."""
    if not isinstance(value, Tensor):
        return value
    narrow = value.is_floating_point() and value.element_size() < 4
    return (value.float() if narrow else value).numpy(force=True)
