import json
from dataclasses import replace

import launching
import numpy as np
import pictures
import pytest
import torch
from safetensors.torch import load_file

from fastfsl import evaluate, extract, load, load_backbone, load_images, pretrain
from fastfsl.vision import Images, pretraining, training
from fastfsl.vision.sampling import Episodic

pytestmark = pytest.mark.usefixtures("one_thread")
QUICK = {"size": 16, "val_episodes": 100, "progress": False, "device": "cpu"}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "weights.safetensors"


@pytest.fixture(autouse=True)
def short_epochs_of_episodes(monkeypatch):
    fitted = Episodic.fitted
    monkeypatch.setattr(Episodic, "fitted", lambda *given: replace(fitted(*given), steps=10))


def same_weights(first, second):
    first, second = load_file(first), load_file(second)
    return all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize(
    ("recipe", "epochs"),
    [("rfs", 8), ("SKD-GEN0", 8), ("meta-baseline", (10, 1)), ("r2d2", 6), ("S2M2_R", (6, 3))],
)
def test_each_recipe_learns(recipe, epochs, out, tmp_path):
    images = pictures.dataset(rows=40)
    done = pretrain(images, recipe, "conv4", out=out, epochs=epochs, batch_size=32, **QUICK)

    def score(backbone):
        features = extract(images.val, backbone, tmp_path / "features", size=16, device="cpu")
        return evaluate(features, episodes=100)

    untrained, trained = score("conv4"), score(done)
    assert trained.accuracy > untrained.accuracy + 0.2
    assert trained.accuracy == pytest.approx(done.best.val["1-shot"], abs=0.01)


def test_mixed_precision_sees_each_change_of_the_weights():
    model = load_backbone("conv4", size=16).ready(torch.device("cpu"), "bfloat16")
    with torch.autocast("cpu", enabled=False):
        assert model(torch.ones(1, 3, 16, 16)).any()
        next(model.parameters()).data.zero_()
        assert not model(torch.ones(1, 3, 16, 16)).any()


def test_the_best_epoch_on_val_is_kept_with_its_settings(out, monkeypatch):
    scores, seen = iter([0.5, 0.9, 0.7]), []

    def validator(val, model, *_):
        def validate():
            seen.append(model.network.blocks[0][0].weight.clone())
            return {"1-shot": next(scores)}

        return validate

    monkeypatch.setattr(pretraining, "_validator", validator)
    done = pretrain(pictures.dataset(), "s2m2", "conv4", out=out, epochs=(2, 1), **QUICK)
    kept = load_backbone(out)
    assert [torch.equal(kept.network.blocks[0][0].weight, w) for w in seen] == [False, True, False]
    assert (kept.preprocessing.size, kept.preprocessing.mode) == (16, "squash")
    assert "from epoch 2 of the stage rotations" in str(done)


@pytest.mark.parametrize(
    ("recipe", "backbone", "size"),
    [
        ("rfs", "resnet12", 16),
        ("skd", "resnet18", 16),
        ("meta-baseline", "resnet12-512", 16),
        ("s2m2", "wrn28-10", 16),
        ("r2d2", "conv4-r2d2", 36),
    ],
)
def test_a_few_steps_train_every_layer_of_each_architecture(recipe, backbone, size, out):
    images = pictures.dataset(rows=15 if recipe == "r2d2" else 2)
    images = replace(images, base=images.base.take(slice(len(images.base) // 4)))
    epochs = (1, 0) if recipe in ("meta-baseline", "s2m2") else 1
    pretrain(
        images,
        recipe,
        backbone,
        out=out,
        epochs=epochs,
        batch_size=2,
        lr=0.001,
        **QUICK | {"size": size},
    )
    with pretraining.seeded(0):
        start = pretraining.networks.build(backbone, size)
    for before, after in zip(start.parameters(), load_backbone(out).parameters(), strict=True):
        assert 0 < (after - before).abs().max() < 0.5


@pytest.mark.parametrize(("recipe", "stop"), [("meta-baseline", 1), ("s2m2", 2), ("s2m2", 3)])
def test_a_stopped_run_resumes_and_ends_as_an_unbroken_one(recipe, stop, out, monkeypatch):
    images, how = pictures.dataset(), {"epochs": 2, "batch_size": 40, **QUICK}
    epoch, calls = training.Trainer._epoch, []

    def interrupted(*given):
        calls.append(None)
        if len(calls) == stop + 1:
            raise KeyboardInterrupt
        return epoch(*given)

    whole = pretrain(images, recipe, "conv4", out=out.with_name("whole"), **how)
    monkeypatch.setattr(training.Trainer, "_epoch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pretrain(images, recipe, "conv4", out=out, **how)
    assert not out.exists()
    with pytest.raises(ValueError, match="another run: its seed was 0"):
        pretrain(images, recipe, "conv4", out=out, seed=1, **how)
    resumed = pretrain(images, recipe, "conv4", out=out, **how)
    assert len(calls) == 5
    assert [(e.loss, e.val) for e in resumed.history] == [(e.loss, e.val) for e in whole.history]
    assert same_weights(out, whole.path)
    assert sorted(path.name for path in out.parent.iterdir()) == [out.name, "whole"]


def test_the_novel_split_is_never_read_and_val_can_be_held_out(out):
    images = replace(pictures.dataset(), novel=Images([b"broken"], ["x"]), val=None)
    done = pretrain(images, "rfs", "conv4", out=out, epochs=1, **QUICK)
    assert done.settings["base"].startswith("60 images")
    assert "5 of the base classes were held out" in str(done)


def test_trained_classes_never_become_novel_by_another_seed_or_one_more_class(tmp_path, out):
    folder, (pixels, labels) = tmp_path / "photos", pictures.tinted(np.arange(31) / 31, 2)
    pictures.save(folder, pixels[2:], labels[2:])
    first = load_images(folder)
    pretrain(folder, "rfs", "conv4", out=out, epochs=1, **QUICK)
    pictures.save(folder, pixels[:2], labels[:2])
    data = load(extract(folder, out, tmp_path / "features", seed=1, size=20))
    assert set(data.base.classes) == set(first.base.classes)
    assert set(data.novel.classes) == {*first.novel.classes, labels[0]}
    everything = extract(folder, out, tmp_path / "features", split=(0, 0, 1))
    assert "trained on classes named as 19 of those" in str(everything)


def test_under_torchrun_the_ranks_train_one_network(tmp_path, out):
    (script := tmp_path / "train.py").write_text(
        "import torch\n"
        "from fastfsl.cli import app\n"
        "from fastfsl.vision.training import Trainer\n"
        "def checked(self, model, optimiser, stage, batches, report, epoch=Trainer._epoch):\n"
        "    outcome = epoch(self, model, optimiser, stage, batches, report)\n"
        "    rows = self.ranks.exchange(set(batches.flat))\n"
        "    assert not rows[0] & rows[1] and len(rows[0] | rows[1]) == 160\n"
        "    assert torch.equal(*self.ranks.exchange(next(model.parameters()).detach()))\n"
        "    return outcome\n"
        "Trainer._epoch = checked\n"
        "app()\n"
    )
    words = ["pretrain", pictures.save_splits(tmp_path / "images"), "--out", out, "--json"]
    words += ["--recipe=s2m2", "--backbone=conv4", "--epochs=2,1", "--size=16", "--batch-size=32"]
    done = launching.torchrun(2, script, *words, "--device=cpu")
    assert done.returncode == 0, done.stderr
    told = json.loads(done.stdout)
    assert (told["ranks"], len(told["history"])) == (2, 3)
    assert load_backbone(out).preprocessing.size == 16


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "maml"}, "Unknown recipe 'maml'. Use one of: meta-baseline"),
        ({"backbone": "vgg"}, "Unknown architecture 'vgg'"),
        ({"epochs": (1, 2)}, "one for each stage"),
        ({"epochs": 0}, "at least 1"),
        ({"epochs": 1.5}, "whole number"),
        ({"recipe": "r2d2"}, "need 12 images a class, but base class 'hue000' has 8"),
        ({"lr": 1e12, "batch_size": 2}, "diverged .* Lower lr"),
        ({"out": __file__}, "is not a backbone file that fastfsl wrote"),
    ],
)
def test_bad_input_is_refused(options, message, out):
    with pytest.raises(ValueError, match=message):
        pretrain(
            pictures.dataset(8), **{"backbone": "conv4", "out": out, "epochs": 1} | QUICK | options
        )


def test_a_cut_off_file_of_weights_is_refused(out):
    pretrain(pictures.dataset(2), "rfs", "conv4", out=out, epochs=1, **QUICK)
    out.write_bytes(out.read_bytes()[:-9])
    with pytest.raises(ValueError, match="not a whole backbone file"):
        load_backbone(out)
