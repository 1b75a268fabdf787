"""pretrain: a backbone from the base images, by one of the papers' recipes."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fastfsl.data import Episodes, Features
from fastfsl.evaluation import evaluate
from fastfsl.evaluation.progress import Progress
from fastfsl.evaluation.ranks import Ranks, join
from fastfsl.files import PathLike, as_json, check_same_job
from fastfsl.ops import checks
from fastfsl.ops.runtime import plain_torch
from fastfsl.tables import Table
from fastfsl.version import __version__
from fastfsl.vision import networks
from fastfsl.vision.augmentation import Augmentation
from fastfsl.vision.backbone import Backbone
from fastfsl.vision.extraction import features_of
from fastfsl.vision.images import Images
from fastfsl.vision.layouts import ImageData, load_images
from fastfsl.vision.pixels import decoded
from fastfsl.vision.randomness import seeded
from fastfsl.vision.recipes import RECIPES, recipe_name
from fastfsl.vision.recipes.recipe import Stage
from fastfsl.vision.training import Epoch, State, Trainer, best_epoch
from fastfsl.vision.weights import BACKBONE_FILE, TensorKind
from fastfsl.vision.zoo import natural_size

_CHECKPOINT = TensorKind("training-checkpoint")
_WAY, _SHOTS, _QUERY = 5, (1, 5), 15


@dataclass(frozen=True, repr=False)
class Pretraining:
    """How it went. It is also the weights' path, for any call that takes a backbone."""

    path: Path
    settings: dict[str, Any]
    history: list[Epoch]
    notes: tuple[str, ...]
    seconds: float

    @property
    def best(self) -> Epoch:
        """The epoch whose weights were kept."""
        return best_epoch(self.history)

    def __fspath__(self) -> str:
        return str(self.path)

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.settings,
            "path": str(self.path),
            "best": asdict(self.best),
            "history": [asdict(epoch) for epoch in self.history],
            "notes": list(self.notes),
            "seconds": self.seconds,
            "version": __version__,
        }

    def __repr__(self) -> str:
        title = (
            f"{self.path}: {self.settings['architecture']} at "
            f"{self.settings['preprocessing']['size']} px, by {self.settings['recipe']}, from "
            f"epoch {self.best.epoch} of the stage {self.best.stage} ({self.seconds:,.0f} s)"
        )
        rows = []
        for stage in dict.fromkeys(epoch.stage for epoch in self.history):
            own = [epoch for epoch in self.history if epoch.stage == stage]
            best = best_epoch(own)
            accuracies = (f"{100 * accuracy:.2f}" for accuracy in best.val.values())
            rows.append([stage, str(len(own)), str(best.epoch), f"{best.loss:.3f}", *accuracies])
        header = ["stage", "epochs", "best", "loss", *(f"val {task}" for task in self.best.val)]
        return Table(title, header, rows, self.notes).text()


@plain_torch()
def pretrain(
    images: ImageData,
    recipe: str = "rfs",
    backbone: str | None = None,
    *,
    out: PathLike,
    epochs: int | Sequence[int] | None = None,
    lr: float | Sequence[float] | None = None,
    batch_size: int | None = None,
    augment: bool = True,
    size: int | None = None,
    val_episodes: int = 2000,
    root: PathLike | None = None,
    split: Sequence[float] | None = None,
    seed: int = 0,
    workers: int | None = None,
    precision: str = "auto",
    device: str | torch.device | None = None,
    progress: bool = True,
    distributed: bool = False,
) -> Pretraining:
    """Trains the architecture `backbone`, by default the recipe's own, on the base images, and
    saves to `out` the weights of the epoch that does best on val episodes.

    `epochs` and `lr` replace the recipe's: one value for every stage, or one each. Until it ends,
    a checkpoint lies beside `out`, and the same call resumes from it. The other arguments are
    those of `extract` and `evaluate`.
    """
    started = time.perf_counter()
    with join(distributed, device) as ranks, Progress(progress and ranks.rank == 0) as shown:
        name, seed, path = recipe_name(recipe), checks.seed_number(seed), Path(out).expanduser()
        checkpoint = path.with_name(f"{path.name}.checkpoint")
        if ranks.rank == 0:
            BACKBONE_FILE.check(path), _CHECKPOINT.check(checkpoint)
        dataset, notes = load_images(images, root=root, split=split, seed=seed).with_val(_WAY, seed)
        base, val = dataset.base, dataset.val
        if base is None or val is None or len(base.classes) < 2:
            raise ValueError("Pretraining needs a base or train split of two classes or more.")
        dataset.check("base", "val")
        plan = RECIPES[name](natural_size(dataset) if size is None else size)
        stages = _adjusted(plan.stages, base, ranks, epochs, lr, batch_size, augment)
        architecture, how = backbone or plan.architecture, plan.preprocessing
        with seeded(seed):
            model = Backbone(networks.build(architecture, how.size), how, architecture)
        model = model.ready(ranks.device, precision)
        settings = as_json({
            "recipe": name, "architecture": architecture, "preprocessing": asdict(how),
            "epochs": [stage.epochs for stage in stages], "lr": [stage.lr for stage in stages],
            "batches": [asdict(stage.batches) for stage in stages], "augment": bool(augment),
            "val_episodes": val_episodes, "seed": seed,
            "base": base.fingerprint(), "val": val.fingerprint(),
        })  # fmt: skip
        ranks.agree(**settings)
        state = ranks.exchange(_resumed(checkpoint, settings) if ranks.rank == 0 else State())[0]

        def save(state: State) -> None:
            if ranks.rank == 0:
                tensors, history = state.stored()
                _CHECKPOINT.save(checkpoint, tensors, {"job": settings, "history": history})
            last = state.history[-1]
            scores = ", ".join(f"{task} {100 * value:.2f}%" for task, value in last.val.items())
            shown.say(f"{last.stage}, epoch {last.epoch}: loss {last.loss:.3f}; val {scores}")

        validate = _validator(val, model, ranks, val_episodes, seed, workers, shown)
        pixels = decoded(base, how.uncropped(), workers, shown.stage("base", len(base), "images"))
        codes = np.unique(base.y, return_inverse=True)[1]
        Trainer(model, pixels, codes, validate, save, ranks, seed, shown).run(stages, state)
        settings |= {"images": dataset.name, "precision": model.precision, "ranks": ranks.size}
        seconds = time.perf_counter() - started
        done = Pretraining(path, settings, state.history, (*dataset.notes, *notes), seconds)
        if ranks.rank == 0:
            classes = {
                "base": base.classes.astype(str).tolist(),
                "val": val.classes.astype(str).tolist(),
            }
            BACKBONE_FILE.save(path, state.best, {**done.to_dict(), "classes": classes})
            checkpoint.unlink()
        return done


def _adjusted(
    stages: Sequence[Stage],
    base: Images,
    ranks: Ranks,
    epochs: int | Sequence[int] | None,
    lr: float | Sequence[float] | None,
    batch_size: int | None,
    augment: bool,
) -> list[Stage]:
    """With the caller's settings. A stage of no epochs is left out."""

    def each(name: str, given: Any) -> list[Any]:
        if given is None:
            return [getattr(stage, name) for stage in stages]
        values = list(given) if isinstance(given, list | tuple) else [given]
        if len(values) not in (1, len(stages)):
            names = " and ".join(stage.name for stage in stages)
            raise ValueError(f"{name} takes one value, or one for each stage ({names}): {given}.")
        return values * (len(stages) // len(values))

    size = None if batch_size is None else checks.whole_number("batch_size", batch_size, 2)
    adjusted = [
        replace(
            stage,
            epochs=count,
            lr=checks.real_number("lr", rate, 0),
            batches=stage.batches.fitted(base.y, ranks.size, size),
            augmentation=stage.augmentation if augment else Augmentation(),
        )
        for stage, count, rate in zip(stages, each("epochs", epochs), each("lr", lr), strict=True)
        if checks.whole_number("epochs", count, 0)
    ]
    if not adjusted:
        raise ValueError("epochs must be at least 1 in some stage.")
    return adjusted


def _resumed(path: Path, settings: dict[str, Any]) -> State:
    if not path.exists() or path.stat().st_size == 0:
        return State()
    tensors, facts = _CHECKPOINT.read(path)
    check_same_job(path, facts["job"], settings)
    return State.restored(tensors, facts["history"])


def _validator(
    val: Images,
    model: Backbone,
    ranks: Ranks,
    count: int,
    seed: int,
    workers: int | None,
    progress: Progress,
) -> Callable[[], dict[str, float]]:
    """Scores the default method on the same episodes each time, as large as the classes allow."""
    labels = Features(np.zeros((len(val), 1)), val.y)
    way, least = max(2, min(_WAY, len(labels.classes))), int(labels.sizes.min())
    tasks = {
        f"{shot}-shot": Episodes.sample(
            labels, count, way=way, shot=shot, query=max(1, min(_QUERY, least - shot)), seed=seed
        )
        for shot in _SHOTS
        if shot < least or shot == 1
    }
    report = progress.stage("val", len(val), "images")
    own = val.take(ranks.share(slice(0, len(val))))
    pixels = decoded(own, model.preprocessing, workers, report)

    def validate() -> dict[str, float]:
        features = Features(torch.cat(ranks.exchange(features_of(pixels, model).cpu())), val.y)
        how: dict[str, Any] = {"device": ranks.device, "progress": False}
        found = {name: evaluate(features, episodes=e, **how).accuracy for name, e in tasks.items()}
        return ranks.exchange(found)[0]

    return validate
