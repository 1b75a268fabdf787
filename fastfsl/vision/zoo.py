"""load_backbone: from a name, a file or a module to a Backbone."""

import copy
import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import timm
import timm.data
from torch import Tensor, nn

from fastfsl.data.errors import naming
from fastfsl.data.pickles import untorch
from fastfsl.files import PathLike
from fastfsl.vision import networks
from fastfsl.vision.backbone import Backbone, Preprocessing
from fastfsl.vision.images import ImageDataset
from fastfsl.vision.randomness import seeded
from fastfsl.vision.recipes import s2m2
from fastfsl.vision.weights import BACKBONE_FILE

BackboneLike = Backbone | nn.Module | PathLike

_USUAL_SIZE = 84  # mini-ImageNet's


def load_backbone(
    source: BackboneLike, *, size: int | None = None, images: ImageDataset | None = None
) -> Backbone:
    """`source` is a file from `pretrain`, an S2M2 checkpoint, a timm model's name, the name of one
    of our architectures, untrained, or a module from images [n, 3, size, size] to features.

    `size` replaces the backbone's own. One that has none takes that of the `images`, up to 84.
    """
    if isinstance(source, Backbone):
        found = source
    elif isinstance(source, nn.Module):
        own = _timms(source) if hasattr(source, "pretrained_cfg") else Preprocessing(224, 0.875)
        found = Backbone(source, own, type(source).__name__)
    elif not isinstance(source, str | os.PathLike):
        raise ValueError(f"backbone must be a name, a path or a module, but is {source!r}.")
    elif (path := Path(source).expanduser()).is_file():
        with seeded(0):  # building draws weights, which must not move the caller's generator
            found = _from_file(path, size, images)
    elif timm.is_model(name := str(source).removeprefix("timm/")) or name.startswith("hf-hub:"):
        with seeded(0):
            found = _from_timm(name, size)
    elif name in networks.NETWORKS:
        own = Preprocessing(natural_size(images) if size is None else size)
        with seeded(0):
            note = f"{name} is untrained: pretrain it, and give that file as the backbone"
            found = Backbone(networks.build(name, own.size), own, name, (note,))
    else:
        near = difflib.get_close_matches(name, [*networks.NETWORKS, *timm.list_pretrained()], 3)
        raise ValueError(
            f"The backbone {name!r} is no file, no timm model and none of "
            f"{', '.join(networks.NETWORKS)}." + f" Did you mean {' or '.join(near)}?" * bool(near)
        )
    if size is None:
        return found
    resized = copy.copy(found)
    resized.preprocessing = replace(found.preprocessing, size=size)
    return resized


def natural_size(images: ImageDataset | None) -> int:
    """For our architectures: the images' own size, from 32 to 84."""
    splits = images.splits() if images else {}
    return min(_USUAL_SIZE, max(32, next(iter(splits.values())).side())) if splits else _USUAL_SIZE


def _timms(model: nn.Module) -> Preprocessing:
    own: dict[str, Any] = timm.data.resolve_model_data_config(model)  # type: ignore[attr-defined,no-untyped-call]
    size = min(own["input_size"][1:])
    return Preprocessing(
        size, own["crop_pct"], own["mean"], own["std"], own["interpolation"], own["crop_mode"]
    )


def _from_timm(name: str, size: int | None) -> Backbone:
    try:
        config = timm.models.get_pretrained_cfg(name) if timm.is_model(name) else None
        fixed = size is not None and config and config.fixed_input_size
        options: dict[str, Any] = {"img_size": size} if fixed else {}
        model = timm.create_model(name, pretrained=True, num_classes=0, **options)
    except Exception as error:  # the hub's client raises many kinds
        cause = str(error).strip().split("\n")[0].rstrip(".")
        raise ValueError(f"timm could not load {name} with its weights: {cause}.") from None
    return Backbone(model.eval(), _timms(model), name)


def _from_file(path: Path, size: int | None, images: ImageDataset | None) -> Backbone:
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    if is_safetensors:
        state, facts = BACKBONE_FILE.read(path)
        try:
            architecture, own = facts["architecture"], Preprocessing(**facts["preprocessing"])
            classes = dict(facts["classes"])
        except (KeyError, TypeError) as error:
            raise ValueError(f"The settings in {path} are damaged: {error}.") from None
    else:
        state, architecture, classes = _s2m2_state(path), "wrn28-10", {}
        own = s2m2.recipe(natural_size(images) if size is None else size).preprocessing
    network = networks.build(architecture, own.size)
    for name, wanted in network.state_dict().items():
        # Checkpoints from before torch 0.4.1 do not count their batches.
        tensor = state.setdefault(name, wanted) if "num_batches" in name else state.get(name)
        if not isinstance(tensor, Tensor) or tensor.shape != wanted.shape:
            raise ValueError(f"{path} is no {architecture}: it lacks {name} {list(wanted.shape)}.")
    if extra := sorted(state.keys() - network.state_dict().keys()):
        raise ValueError(f"{path} is no {architecture}: it also has {extra[0]}.")
    network.load_state_dict(state)
    found = Backbone(network.eval(), own, str(path))
    found.classes = classes
    return found


def _s2m2_state(path: Path) -> dict[str, Tensor]:
    """Less its heads, and the prefixes that DataParallel and S2M2's rotation stage add."""
    with naming(path), path.open("rb") as file:
        content = untorch(file)
    state = content.get("state", content) if isinstance(content, Mapping) else None
    if not isinstance(state, Mapping):
        raise ValueError(f"{path} is no S2M2 checkpoint: it holds no tensors by name.")
    named = {re.sub(r"^(module\.|feature\.)+", "", str(key)): t for key, t in state.items()}
    return {key: t for key, t in named.items() if not key.startswith(("linear.", "classifier."))}
