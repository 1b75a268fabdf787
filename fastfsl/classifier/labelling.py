"""predict and leave_one_out: a user's own classes, all at once and with every row."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fastfsl.classifier.heads import inductive
from fastfsl.classifier.held_out import leave_out
from fastfsl.classifier.inputs import Inputs, from_features, is_path
from fastfsl.classifier.model import GUESS, Fit, check_width
from fastfsl.classifier.reports import ExpectedAccuracy, Prediction
from fastfsl.data import Dataset
from fastfsl.data.errors import listing
from fastfsl.evaluation.progress import Progress
from fastfsl.files import PathLike
from fastfsl.methods.registry import MethodLike
from fastfsl.ops.runtime import plain_torch


@plain_torch()
def predict(
    support: Any,
    unlabelled: Any,
    method: MethodLike = "clda",
    *,
    base: Any = None,
    labels: PathLike | None = None,
    backbone: Any = None,
    size: int | None = None,
    precision: str = "auto",
    device: str | torch.device | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Prediction:
    """Labels `unlabelled` as `FewShotClassifier` would, and says what accuracy to expect.

    `support` and `base` are `Features` or files, with `labels` as for `load`; a `Dataset` or a
    folder of splits as `support` brings its own base. `unlabelled` is rows [n, d] or a file. With
    a `backbone` they are folders of images, and `size`, `precision` and `device` are as for
    `extract`.
    """
    if unlabelled is None:
        raise ValueError("unlabelled is None. For the accuracy alone, call leave_one_out.")
    method, network = inductive(method), (backbone, size, precision, device)
    with Progress(progress) as shown:
        inputs = _read(support, unlabelled, base, labels, shown, *network)
        assert inputs.unlabelled is not None
        x, names = inputs.unlabelled
        check_width(x, inputs.support.width)
        fit = Fit(method, inputs.support, inputs.base, seed)
        model = fit.model(shown)
        guessed = "with one row a class and no base split, the probabilities are only a guess"
        expected = _expected(fit, inputs, shown, *[guessed] * (model.calibration == GUESS))
    probabilities = model.probabilities(x)
    return Prediction(
        _items(names, len(x)), model.classes[probabilities.argmax(1)], probabilities,
        model.temperature, model.calibration, expected,
        tuple(filter(is_path, (support, unlabelled, base, labels))),
    )  # fmt: skip


@plain_torch()
def leave_one_out(
    support: Any,
    method: MethodLike = "clda",
    *,
    base: Any = None,
    labels: PathLike | None = None,
    backbone: Any = None,
    size: int | None = None,
    precision: str = "auto",
    device: str | torch.device | None = None,
    seed: int = 0,
    progress: bool = True,
) -> ExpectedAccuracy:
    """The accuracy to expect among all the classes of `support`, however small they are: each row
    is classified by a fit to the others. The arguments are those of `predict`."""
    method = inductive(method)
    with Progress(progress) as shown:
        inputs = _read(support, None, base, labels, shown, backbone, size, precision, device)
        return _expected(Fit(method, inputs.support, inputs.base, seed), inputs, shown)


def _read(
    support: Any,
    unlabelled: Any,
    base: Any,
    labels: PathLike | None,
    progress: Progress,
    backbone: Any,
    size: int | None,
    precision: str,
    device: str | torch.device | None,
) -> Inputs:
    if backbone is None:
        if size is not None or precision != "auto" or device is not None:
            raise ValueError(
                "size, precision and device are for a backbone. Give one, or drop them."
            )
        return from_features(support, unlabelled, base, labels)
    from fastfsl.classifier.pictures import from_images

    return from_images(
        support, unlabelled, base, labels, progress,
        backbone=backbone, size=size, precision=precision, device=device,
    )  # fmt: skip


def _expected(fit: Fit, inputs: Inputs, progress: Progress, *more: str) -> ExpectedAccuracy:
    features = inputs.support
    classes, sizes, way = features.classes, features.sizes.numpy(), len(features.classes)
    # Dataset refuses a base that holds the support's rows, which would flatter the figure.
    shared = Dataset(features, inputs.base).notes
    notes = [*inputs.notes, *shared, *fit.method.notes(fit.state), *more]
    held = leave_out(fit.method, fit.state, fit.support, progress, singly=True)
    if 0 < held.fits < len(held.rows):
        notes.append(f"to save time, the rows were left out in {held.fits:,} groups, not singly")
    if held.fits and (lone := classes[sizes == 1].tolist()):
        notes.append(
            f"not in the accuracy, as a class's only row is never left out: {listing(lone)}"
        )

    order = held.rows.argsort()
    rows, truth, given = held.rows[order], held.truth[order], held.scores.argmax(1)[order]
    confusion = np.bincount(truth * way + given, minlength=way * way).reshape(way, way)
    columns = _items(features.names, len(features))[rows], classes[truth], classes[given]
    mistakes = list(zip(*(column[truth != given].tolist() for column in columns), strict=True))
    return ExpectedAccuracy(
        fit.method, fit.support.seed, classes, sizes, confusion, mistakes,
        tuple(dict.fromkeys(notes)),
    )  # fmt: skip


def _items(names: NDArray[Any] | None, count: int) -> NDArray[Any]:
    return np.arange(count) if names is None else names
