import json
import subprocess
import sys

import numpy as np
import pictures
import pytest
import timm
import torch
from PIL import Image
from torch.nn import functional
from torchvision import transforms
from typer.testing import CliRunner

import fastfsl
from fastfsl import extract, load, load_backbone
from fastfsl.cli import app
from fastfsl.vision import Images, networks

EXACT = {"precision": "float32", "device": "cpu"}


@pytest.fixture
def folder(tmp_path):
    return pictures.save_splits(tmp_path / "images", rows=4)


@pytest.fixture
def photos(tmp_path, rng):
    """Of several shapes, so that they must be resized and cropped."""
    shapes = [(40, 61, 3), (75, 50, 3), (33, 33, 3)]
    pixels = [rng.integers(256, size=shape, dtype=np.uint8) for shape in shapes]
    return pictures.save(tmp_path / "photos", pixels, ["a", "a", "b"])


def plainly(model, transform, paths):
    with torch.no_grad():
        return model.eval()(torch.stack([transform(Image.open(p)) for p in paths])).flatten(1)


def usual(resize, size):
    steps = transforms.Resize(resize), transforms.CenterCrop(size), transforms.ToTensor()
    normal = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    return transforms.Compose([*steps, normal])


@pytest.mark.parametrize("workers", [0, 2])
def test_a_module_gives_what_a_plain_loop_gives_and_is_not_changed(folder, tmp_path, workers):
    network = pictures.small_network().train()
    before, generator = repr(network.state_dict()), torch.get_rng_state()
    data = load(
        extract(folder, network, tmp_path / "a/b", size=14, batch_size=7, workers=workers, **EXACT)
    )
    assert (network.training, repr(network.state_dict())) == (True, before)
    assert torch.equal(generator, torch.get_rng_state())
    for split, name in (("base", "train"), ("val", "val"), ("novel", "test")):
        paths, found = sorted(folder.glob(f"{name}/*/*")), data.split(split)
        torch.testing.assert_close(found.x, plainly(network, usual(16, 14), paths))
        assert found.y.tolist() == [path.parent.name for path in paths]
        assert [folder / name for name in found.names] == paths


def test_a_timm_model_by_name_has_its_own_weights_and_preprocessing(photos, tmp_path):
    model = pictures.published_resnet18()
    own = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = plainly(model, own, photos)
    for precision, error in (("float32", 1e-5), ("bfloat16", 0.05)):
        done = extract(
            tmp_path / "photos",
            "resnet18.a1_in1k",
            tmp_path / "out",
            precision=precision,
            device="cpu",
        )
        assert (load(done).novel.x - expected).norm() < error * expected.norm()


def s2m2_state():
    """The names and shapes that S2M2's WRN saves, with an independent forward pass."""
    state = {"conv1.weight": torch.randn(16, 3, 3, 3), "linear.L.weight_v": torch.ones(200, 640)}

    def norm(name, width):
        for part in ("weight", "bias", "running_mean", "running_var"):
            state[f"{name}.{part}"] = torch.rand(width) + (-0.5 if part[-1] in "sn" else 0.5)
        parts = [state[f"{name}.{p}"] for p in ("running_mean", "running_var", "weight", "bias")]
        return lambda x: functional.batch_norm(x, *parts).relu()

    def conv(name, inputs, outputs, side, stride):
        weight = state[f"{name}.weight"] = torch.randn(outputs, inputs, side, side) / inputs
        return lambda x: functional.conv2d(x, weight, None, stride, side // 2)

    def forward(x):
        x = functional.conv2d(x, state["conv1.weight"], padding=1)
        for group, width in enumerate((160, 320, 640), 1):
            for layer in range(4):
                name, inputs = f"block{group}.layer.{layer}", x.shape[1]
                stride, active = 1 + (group > 1 and not layer), norm(f"{name}.bn1", inputs)(x)
                inner = conv(f"{name}.conv1", inputs, width, 3, stride)(active)
                if not layer:
                    x = conv(f"{name}.convShortcut", inputs, width, 1, stride)(active)
                x = x + conv(f"{name}.conv2", width, width, 3, 1)(norm(f"{name}.bn2", width)(inner))
        return norm("bn1", 640)(x).mean((2, 3))

    return state, forward


def test_an_s2m2_checkpoint_loads_by_its_key_names(photos, tmp_path):
    state, forward = s2m2_state()
    expected = forward(torch.stack([usual((36, 36), 32)(Image.open(path)) for path in photos]))
    content = {"epoch": 470, "state": {f"module.{name}": t for name, t in state.items()}}
    torch.save(content, path := tmp_path / "470.tar", _use_new_zipfile_serialization=False)
    found = load(extract(tmp_path / "photos", path, tmp_path / "out", size=32, **EXACT)).novel.x
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)
    torch.save({"state": {"conv1.weight": state["conv1.weight"]}}, path)
    with pytest.raises(ValueError, match=r"is no wrn28-10: it lacks block1.layer.0.bn1.weight"):
        load_backbone(path)
    torch.save({"state": json.dumps}, path)
    with pytest.raises(ValueError, match=r"holds json.dumps, which could run code"):
        load_backbone(path)


@pytest.mark.parametrize(
    ("name", "size", "width", "millions"),
    [
        ("conv4", 32, 256, 0.11),
        ("conv4", 84, 1600, 0.11),
        ("conv4-r2d2", 32, 1152, 0.11),
        ("resnet12", 32, 640, 12.42),
        ("resnet12-512", 32, 512, 8.0),
        ("resnet18", 32, 512, 11.17),
        ("wrn28-10", 16, 640, 36.47),
    ],
)
def test_the_architectures_have_their_published_sizes(name, size, width, millions):
    with torch.device("meta"):
        network = networks.build(name, size).eval()
        assert network(torch.empty(2, 3, size, size)).shape == (2, width)
    assert round(sum(p.numel() for p in network.parameters()) / 1e6, 2) == millions


def test_a_network_that_calls_view_works(folder, tmp_path):
    class Old(torch.nn.Conv2d):
        def forward(self, x):
            return super().forward(x).view(len(x), -1)

    assert extract(folder, Old(3, 2, 3), tmp_path / "out", size=4).width == 8


def test_output_is_whole_or_absent_and_replaces_only_its_own_kind(folder, tmp_path):
    out, network = tmp_path / "out", pictures.small_network()
    extract(folder, network, out, size=14)
    before = {file.name: file.read_bytes() for file in out.iterdir()}
    damaged = sorted(folder.glob("test/*/*"))[-1]
    damaged.write_bytes(damaged.read_bytes()[:60] + bytes(500) + damaged.read_bytes()[-12:])
    with pytest.raises(ValueError, match=rf"^The image .*{damaged.name} is broken"):
        extract(folder, network, out, size=12, workers=1)
    assert {file.name: file.read_bytes() for file in out.iterdir()} == before
    extract(folder / "val", network, out, size=14)
    assert load(out).base is None
    assert sorted(path.name for path in tmp_path.iterdir()) == ["images", "out"]
    (out / "mine.txt").touch()
    for taken in (out, folder):
        with pytest.raises(ValueError, match="Choose another path"):
            extract(folder / "val", network, taken)


def test_the_working_directory_is_never_replaced(folder, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    with pytest.raises(ValueError, match="Name a folder within it"):
        extract(folder, "conv4", ".")


def test_the_features_are_never_all_in_memory(tmp_path, monkeypatch):
    images, sizes = Images(np.zeros((2000, 32, 32, 3), np.uint8), [0] * 2000), []
    network = torch.nn.Flatten()
    network.register_forward_hook(
        lambda *_: sizes.append(sum(file.stat().st_size for file in tmp_path.rglob("*.npz")))
    )
    extract(images, network, tmp_path / "out", size=32, batch_size=100)
    assert sizes[-1] > 0.9 * (tmp_path / "out/novel.npz").stat().st_size > 2e7


def test_the_command_goes_from_images_to_a_figure(folder, tmp_path):
    words = [
        "extract",
        str(folder),
        "--backbone",
        "conv4",
        "--out",
        str(tmp_path / "out"),
        "--json",
    ]
    told = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    assert (told["width"], told["splits"]["base"]) == (256, {"classes": 8, "images": 32})
    assert "untrained" in told["notes"][0]
    assert fastfsl.evaluate(tmp_path / "out", query=3, episodes=50).accuracy > 0.2


@pytest.mark.parametrize(
    ("backbone", "options", "message"),
    [
        ("resnet18.a1_in1", {}, "resnet18.a1_in1"),
        ("conv5", {}, "Did you mean conv4"),
        ("conv4", {"size": 8}, "16 px at least"),
        ("conv4", {"precision": "half"}, "precision must be among"),
        ("conv4", {"split": (1, 1, 1)}, "has its own splits"),
        (torch.nn.Linear(5, 2), {}, "fails on .* images of 224 px"),
        (torch.nn.Threshold(9, torch.nan), {"size": 4}, "NaN .* on the image train/hue000/"),
    ],
)
def test_bad_input_is_refused(folder, tmp_path, backbone, options, message):
    with pytest.raises(ValueError, match=message):
        extract(folder, backbone, tmp_path / "out", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["images"]


def test_the_core_needs_no_vision_library_and_the_command_names_what_is_missing():
    program = (
        "import sys; sys.modules.update(PIL=None, timm=None, torchvision=None, safetensors=None)\n"
        "from fastfsl import *; from fastfsl.cli import app\n"
        "run_hft(shots=1, tasks=1, episodes=1, max_epochs=200)\n"
        "app(['extract', '.', '--backbone', 'conv4', '--out', 'x'])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.startswith("Error: This needs pillow")
    assert 'pip install ".[vision]"' in done.stderr
