"""Which file is which split, and what splits may share."""

import json
from dataclasses import replace

import formats
import numpy as np
import pytest
import samples
import torch
from typer.testing import CliRunner

from fastfsl import Dataset, Features, generate, load, tune
from fastfsl.cli import app
from fastfsl.data import dataset, overlap

DATA = samples.dataset(width=6)
QUICK = {"proposals": 1, "episodes": 2, "way": 2, "query": 1, "progress": False}


def write(path, features, kind="npz", labels=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    formats.WRITERS[kind](path, features.x.numpy(), features.y if labels is None else labels)
    return path


def same(one, other):
    return one.x.equal(other.x) and one.y.tolist() == other.y.tolist()


@pytest.mark.parametrize(
    ("form", "words", "kind"),
    [
        ("{}_features.plk", "novel base val", "npz"),
        ("{}_400.hdf5", "novel base val", "npz"),
        ("{}.CSV", "Test Train Validation", "csv"),
        ("{}.npy", "meta-test meta-train meta-val", "npy"),
        ("vit_base_{}.npz", "test train valid", "npz"),
        ("{}/resnet12.parquet.gzip", "test train val", "easyfsl parquet"),
    ],
)
def test_a_folders_splits_are_found_under_their_usual_names(tmp_path, form, words, kind):
    for split, word in zip(dataset.SPLITS, words.split(), strict=True):
        write(tmp_path / form.format(word), DATA.split(split), kind)
    for litter in ("train.log", "test.py", "._novel.npz", "output.plk"):
        (tmp_path / litter).write_text("no features")
    found = load(tmp_path)
    assert all(same(found.split(split), DATA.split(split)) for split in dataset.SPLITS)
    assert (found.support, found.notes) == (None, ())


def test_two_files_for_one_split(tmp_path):
    write(samples.save(tmp_path, DATA) / "base_400.npz", DATA.base)
    with pytest.raises(ValueError, match=r"'base\.npz', 'base_400\.npz' .* could be the base"):
        load(tmp_path)
    assert same(load(tmp_path, base=tmp_path / "base.npz").base, DATA.base)


def test_a_base_file_beside_a_lone_novel_file_is_named(tmp_path):
    novel = write(tmp_path / "output.plk", DATA.novel)
    assert load(novel).notes == load(tmp_path).notes == ()
    base = write(tmp_path / "base_features.plk", DATA.base)
    assert load(novel).notes[0].startswith(f"{base} lies beside it")
    assert load(novel=novel, base=base).notes == ()


@pytest.fixture
def pool():
    return Features(DATA.novel.x[::2] + 1, DATA.novel.y[::2])


def test_train_and_test_of_the_same_classes_are_pools(tmp_path, pool):
    train, test = write(tmp_path / "train.npz", pool), write(tmp_path / "test.npz", DATA.novel)
    for data in (load(tmp_path), load(test, support=train)):
        assert (same(data.support, pool), same(data.novel, DATA.novel), data.base) == (1, 1, None)
    with pytest.raises(ValueError, match="as base it would leak"):
        load(test, base=train)
    write(train, pool, labels=np.char.replace(pool.y, "novel0", "other"))
    with pytest.raises(ValueError, match="shares 7 of its 8 class names"):
        load(tmp_path)
    with pytest.raises(ValueError, match="same classes, but 2 are in only one, such as 'novel0'"):
        load(test, support=train)


@pytest.mark.parametrize("kind", ["npz", "csv"])
def test_equal_numbers_do_not_show_equal_classes(tmp_path, pool, kind):
    train = write(tmp_path / "train.bin", pool, kind, pool.codes.numpy())
    write(tmp_path / "test.bin", DATA.novel, kind, DATA.novel.codes.numpy())
    with pytest.raises(ValueError, match=r"are numbers.*--support.*--base"):
        load(tmp_path)
    assert load(tmp_path, support=train).base is load(tmp_path, base=train).support is None
    write(tmp_path / "test.bin", DATA.novel, kind, DATA.novel.codes.numpy() % 3)
    assert len(load(tmp_path).base.classes) == 8


def test_tip_adapters_caches(tmp_path, pool):
    for name, features in {"test": DATA.novel, "val": DATA.val}.items():
        torch.save(features.x.half(), tmp_path / f"{name}_f.pt")
        torch.save(features.codes.long(), tmp_path / f"{name}_l.pt")
    for shots, rows in {2: 16, 16: 128}.items():
        torch.save(pool.x[:rows].half().T, tmp_path / f"keys_{shots}shots.pt")
        torch.save(torch.eye(8).half()[pool.codes[:rows]], tmp_path / f"values_{shots}shots.pt")
    data = load(tmp_path)
    assert same(data.support, Features(pool.x[:128].half(), pool.codes[:128]))
    assert same(data.novel, Features(DATA.novel.x.half(), DATA.novel.codes))
    assert (len(data.val), data.base) == (len(DATA.val), None)


def easy(path, *shape):
    torch.save(x := torch.randn(*shape, 3, generator=torch.Generator().manual_seed(0)), path)
    return x


@pytest.mark.parametrize(("name", "base", "val"), [("mini", 64, 16), ("smallfc100", 60, 20)])
def test_easys_tensor_holds_every_split(tmp_path, name, base, val):
    x = easy(path := tmp_path / f"{name}featuresAS1.pt11", 100, 600)
    data = load(path)
    for split, own in zip(("base", "val", "novel"), x.split([base, val, 20]), strict=True):
        assert data.split(split).x.equal(own.flatten(0, 1))
    assert same(load(tmp_path).novel, data.novel)
    assert tune(path, "clda", **QUICK).accuracy == tune(data, "clda", **QUICK).accuracy
    with pytest.raises(ValueError, match="does not say which of its 100 classes"):
        load(path := path.rename(tmp_path / "features.pt"))
    assert same(load(path, split_sizes=(base, val, 20)).val, data.val)


def test_easys_padding_never_becomes_data(tmp_path):
    x = easy(path := tmp_path / "cubfeatures1.pt55", 200, 60)
    x[150, 41:] = x[150, 40] * (1 + 1e-6 * torch.arange(19)[:, None])
    torch.save(x, path)
    data = load(path)
    assert data.novel.sizes.tolist() == [41] + [60] * 49
    assert any(note.startswith("19 rows of padding") for note in data.notes)
    with pytest.raises(ValueError, match=r"other crops.*--class-sizes"):
        load(path := path.rename(tmp_path / "cubfeaturesAS1.pt55"))
    assert load(path, class_sizes=[50] * 200).novel.x.equal(x[150:, :50].flatten(0, 1))


def test_an_ensemble_is_joined_side_by_side(tmp_path):
    paths = [tmp_path / f"features{k}.pt11" for k in (1, 2)]
    x = torch.cat([easy(path, 6, 4) for path in paths], 2)
    assert load(paths, split_sizes=(3, 1, 2)).novel.x.equal(x[4:].flatten(0, 1))
    pair = [write(tmp_path / f"{name}.npz", DATA.novel) for name in ("train", "test")]
    with pytest.raises(ValueError, match="each must hold the same rows"):
        load(pair)


def sharing(count):
    x = DATA.base.x.clone()
    x[:count] = DATA.novel.x[-count:]
    x[-1] = DATA.novel.x[0] + torch.eye(6)[0] * 1e-3
    return Features(x, DATA.base.y)


def test_a_few_shared_rows_are_counted_and_more_are_refused(monkeypatch):
    monkeypatch.setattr(overlap, "_HASHED_COLUMNS", 1)  # so that the last row is a false alarm
    novel = Features(DATA.novel.x, DATA.novel.y)
    data = Dataset(novel, sharing(2), notes=("mine",))
    assert data.notes == ("mine", "the novel and base splits share 2 rows")
    assert replace(data, base=None).notes == ("mine",)
    with pytest.raises(ValueError, match=r"novel and val splits share 3 rows, 1\.2% of the small"):
        Dataset(novel, val=sharing(3))
    with pytest.raises(ValueError, match="novel and support splits share 320 rows"):
        Dataset(novel, support=novel)
    monkeypatch.setattr(overlap, "_items", None)  # the same pair is not searched again
    assert replace(data, name="again").notes == data.notes


def test_save_keeps_everything_and_replaces_nothing(tmp_path, pool):
    names = [f"{row}.png" for row in range(len(DATA.novel))]
    data = replace(DATA, novel=Features(DATA.novel.x, DATA.novel.y, names), support=pool)
    data.save(folder := tmp_path / "saved")
    with pytest.raises(ValueError, match="not an empty folder"):
        Dataset(DATA.val).save(folder)
    with pytest.raises(ValueError, match="is not a file of generated rows"):
        generate(DATA, "dc").save(folder / "novel.npz")
    found = load(folder)
    assert all(same(getattr(found, part), getattr(data, part)) for part in dataset.PARTS)
    assert (found.novel.names.tolist(), found.base.names) == (names, None)
    with np.load(folder / "val.npz") as file:
        np.savez(tmp_path / "later.npz", **{**file, "fastfsl_features_version": 2})
    with pytest.raises(ValueError, match="format version 2, but this fastfsl reads version 1"):
        load(tmp_path / "later.npz")


def test_save_within_a_file(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="there is no folder"):
        Dataset(Features([[1.0]], [0])).save(tmp_path / "file" / "data")


def test_an_interrupted_save_leaves_nothing(tmp_path, monkeypatch):
    def interrupt(path, *content):
        path.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr(dataset, "write_npz", interrupt)
    with pytest.raises(KeyboardInterrupt):
        DATA.save(tmp_path / "saved")
    assert not list(tmp_path.iterdir())


def command(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture
def options(tmp_path):
    files = {
        s: write(tmp_path / f"{i}.csv", DATA.split(s), "csv") for i, s in enumerate(dataset.SPLITS)
    }
    for path in files.values():
        path.write_text(path.read_text().replace("label,", "kind,"))
    return [f"--{split}={path}" for split, path in files.items()] + ["--labels=kind"]


@pytest.mark.parametrize(
    "words",
    [
        "evaluate --episodes 3",
        "compare --episodes 3",
        "tune --episodes 3 --proposals 1",
        "psdc --episodes 1 --proposals 1 --shot 1",
        "hft --episodes 2 --tasks 2 --shot 1 --max-epochs 4 --chunk 2 --nodes 1",
        "generate --out rows.npz",
    ],
)
def test_every_command_takes_each_split(tmp_path, monkeypatch, options, words):
    def told(*data):
        def bare(part):
            return {key: own for key, own in part.items() if key not in ("seconds", "data")}

        return json.loads(command(*words.split(), *data, "--json").stdout, object_hook=bare)

    monkeypatch.chdir(tmp_path)
    assert told(*options) == told(samples.save(tmp_path, DATA))


def test_tuning_never_opens_the_novel_file(tmp_path, options):
    (tmp_path / "0.csv").write_bytes(b"")
    quick = ["tune", "--episodes", 3, "--proposals", 1]
    assert command(*quick, *options).exit_code == 0
    assert "it is empty" in command("evaluate", *options).stderr
    twice = command(*quick, tmp_path / "0.csv", "--val", tmp_path / "0.csv")
    assert "both novel and another split" in twice.stderr
