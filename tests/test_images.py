"""Every layout gives the same images, and every kind of file the same picture."""

import hashlib
import io
import json
import os
import pickle

import numpy as np
import pictures
import pytest
from PIL import Image, ImageOps
from torchvision.datasets import CIFAR100

from fastfsl import load_images
from fastfsl.vision import ImageDataset, Images
from fastfsl.vision.layouts import cifar

SPLITS = pictures.splits(rows=3)
NAMES = {"base": "train", "val": "val", "novel": "test"}


def encoded(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def numbered(labels):
    return (80 + 2 * np.unique(labels, return_inverse=True)[1]).tolist()


def folders(root, split, pixels, labels):
    pictures.save(root / f"Meta-{NAMES[split]}", pixels, labels)


def lists(root, split, pixels, labels):
    pictures.save(root / "data", pixels, labels)
    (root / "splits/bertinetto").mkdir(parents=True, exist_ok=True)
    text = "".join(f"{name} \r\n" for name in set(labels))
    (root / f"splits/bertinetto/{NAMES[split]}.txt").write_text(text + "\n", "utf-8-sig")


def ravi(root, split, pixels, labels, head="filename,label\n", row="{},{}\n"):
    for path in (paths := pictures.save(root / "images", pixels, labels)):
        path.rename(root / "images" / path.name)
    rows = "".join(row.format(path.name, path.parent.name) for path in paths)
    (root / f"{NAMES[split].replace('val', 'validation')}.csv").write_text(head + rows, "utf-8")


def ravi_from_a_spreadsheet(*given):
    ravi(*given, head="\ufeffMy images\r\n\r\n;Label;FileName\r\n", row='7;"{1}"; {0}\r\n;;\r\n')


def easyfsl_csv(root, split, pixels, labels):
    rows = (f"{path.parent.name},{path.name}" for path in pictures.save(root, pixels, labels))
    (root / f"{NAMES[split]}.csv").write_text("\n".join(["class_name,image_name", *rows]))


def closer_look(root, split, pixels, labels):
    paths = pictures.save(root / "CUB/images", pixels, labels)
    names = [f"/another/computer/{path.relative_to(root)}" for path in paths]
    content = {"label_names": ["other"], "image_names": names, "image_labels": numbered(labels)}
    (root / f"{split}.json").write_text(json.dumps(content))


def easyfsl_json(root, split, pixels, labels):
    pictures.save(root / "images", pixels, labels)
    names = sorted(set(labels))
    content = {"class_names": names, "class_roots": [f"./data/CUB/images/{n}/" for n in names]}
    (root / f"{NAMES[split]}.json").write_text(json.dumps(content))


def rfs_cifar(root, split, pixels, labels):
    content = {"data": pixels, "labels": numbered(labels)}
    (root / f"{NAMES[split]}.pickle").write_bytes(pickle.dumps(content, 5))


def rfs_mini(root, split, pixels, labels):
    name, stem = NAMES[split].replace("train", "train_phase_train"), "miniImageNet_category_split_"
    content = {"data": pixels, "labels": numbered(labels)}
    (root / f"{stem}{name}.pickle").write_bytes(pickle.dumps(content, 2))
    (root / f"{stem}train_phase_test.pickle").write_bytes(b"more images of base classes")


def tiered(root, split, pixels, labels):
    np.savez_compressed(root / f"{NAMES[split]}_images.npz", images=pixels)
    (root / f"{NAMES[split]}_labels.pkl").write_bytes(pickle.dumps({"labels": numbered(labels)}))


def tiered_png(root, split, pixels, labels):
    files = [np.frombuffer(encoded(Image.fromarray(p)), np.uint8)[:, None] for p in pixels]
    content = {"label_specific": np.array(numbered(labels))}
    (root / f"{NAMES[split]}_images_png.pkl").write_bytes(pickle.dumps(files))
    (root / f"{NAMES[split]}_labels.pkl").write_bytes(pickle.dumps(content))


def written(root, layout):
    for split, content in SPLITS.items():
        layout(root, split, *content)
    return root


NAMED = [folders, lists, ravi, ravi_from_a_spreadsheet, easyfsl_csv, closer_look, easyfsl_json]


@pytest.mark.parametrize("layout", [*NAMED, rfs_cifar, rfs_mini, tiered, tiered_png])
def test_every_layout(tmp_path, layout):
    found = load_images(written(tmp_path, layout)).splits()
    for split, (pixels, labels) in SPLITS.items():
        np.testing.assert_array_equal([found[split].read(r) for r in range(len(pixels))], pixels)
        assert found[split].y.tolist() == (list(labels) if layout in NAMED else numbered(labels))


def test_listed_images_may_have_moved(tmp_path):
    (written(tmp_path / "lists", closer_look) / "CUB/images").rename(tmp_path / "moved")
    with pytest.raises(ValueError, match="Give the images' folder as root"):
        load_images(tmp_path / "lists")
    assert load_images(tmp_path / "lists", root=tmp_path / "moved").val.names[0] == (
        "hue007/hue007-000.png"
    )


def test_one_folder_is_divided_by_class_and_seed(tmp_path):
    pictures.save(tmp_path, *pictures.tinted(np.arange(50) / 50, 1))

    def classes(**how):
        return {s: set(i.classes) for s, i in load_images(tmp_path, **how).splits().items()}

    assert [len(each) for each in classes().values()] == [32, 8, 10]
    assert len(set.union(*classes().values())) == 50
    assert classes() == classes(seed=0) != classes(seed=2**40)
    assert {s: len(c) for s, c in classes(split=(0, 1, 4)).items()} == {"val": 10, "novel": 40}


def test_a_few_classes_are_all_novel_even_one_called_train(tmp_path):
    pictures.save(tmp_path, SPLITS["val"][0][:3], ["bus", "train", "007"])
    pictures.save(tmp_path / "train", SPLITS["val"][0][:1], ["steam"])
    found = load_images(tmp_path)
    assert (found.novel.y.tolist(), found.base) == (["007", "bus", "train", "train"], None)


def test_images_in_memory_are_divided_and_checked_too(tmp_path):
    images = Images(*pictures.tinted(np.arange(4) / 4, 1))
    assert len(load_images(images, split=(3, 0, 1)).base) == 3
    with pytest.raises(ValueError, match="share 4 of their classes"):
        ImageDataset(images, images)
    with pytest.raises(ValueError, match=r"share 1 of their files, such as 'b\.png'"):
        ImageDataset(Images(["a.png", "b.png"], [0, 1]), Images(["b.png"], [0]))


def test_a_loose_image_does_not_make_a_split_a_class(tmp_path):
    Image.new("RGB", (4, 4)).save(written(tmp_path, folders) / "Meta-train/preview.png")
    found = load_images(tmp_path)
    assert found.base.y.tolist() == list(SPLITS["base"][1])
    assert found.notes[0].endswith("preview.png")


def test_classes_that_no_list_has_are_named(tmp_path):
    (written(tmp_path, lists) / "splits/bertinetto/val.txt").unlink()
    assert "hue007" in load_images(tmp_path).notes[0]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation(orientation):
    (exif := Image.Exif())[0x0112] = orientation
    file = encoded(Image.fromarray(SPLITS["val"][0][0][:9]), exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    np.testing.assert_array_equal(Images([file], [0]).read(0), expected)


def test_splits_never_share_a_class(tmp_path):
    pixels, labels = pictures.tinted(np.arange(15) / 15, 1)
    pictures.save(tmp_path / "train", pixels, labels)
    paths = pictures.save(tmp_path / "test", pixels, labels)
    pooled = load_images(tmp_path).splits().values()
    assert [(len(each), len(each.classes)) for each in pooled] == [(10, 5)] * 3
    paths[0].parent.rename(tmp_path / "test/new")
    with pytest.raises(ValueError, match="share 14 of their classes, such as 'hue024'"):
        load_images(tmp_path)


def test_cifar_fs_by_name(tmp_path, monkeypatch):
    val, novel = cifar._VAL.split(), cifar._NOVEL.split()
    names = sorted([*val, *novel, *(f"c{number}" for number in range(64))])
    (folder := tmp_path / CIFAR100.base_folder).mkdir()

    def digest(name, content):
        (folder / name).write_bytes(pickle.dumps(content))
        return hashlib.md5((folder / name).read_bytes()).hexdigest()

    part = {"data": np.arange(100, dtype=np.uint8).repeat(3072), "fine_labels": list(range(100))}
    monkeypatch.setattr(CIFAR100, "train_list", [["train", digest("train", part)]])
    monkeypatch.setattr(CIFAR100, "test_list", [["test", digest("test", part)]])
    monkeypatch.setitem(CIFAR100.meta, "md5", digest("meta", {"fine_label_names": names}))
    monkeypatch.setattr(CIFAR100, "download", lambda self: None)
    found = load_images("cifar-fs", root=tmp_path)
    assert [len(each) for each in found.splits().values()] == [128, 32, 40]
    assert (found.val.classes.tolist(), found.novel.classes.tolist()) == (val, novel)
    assert names[found.novel.read(25).getpixel((0, 0))[0]] == found.novel.y[25]


def test_strays_are_passed_over_and_named(tmp_path):
    (path,) = pictures.save(tmp_path, SPLITS["val"][0][:1], ["a"])
    path.rename(tmp_path / "a/UPPER.PNG")
    for stray in (".DS_Store", "a/._UPPER.PNG", "a/Thumbs.db", "__MACOSX/x.png", "a/notes.txt"):
        (tmp_path / stray).parent.mkdir(exist_ok=True)
        (tmp_path / stray).write_text("stray")
    os.symlink(tmp_path / "a", tmp_path / "a/loop")
    found = load_images(tmp_path)
    assert found.novel.names.tolist() == ["a/UPPER.PNG"]
    assert found.notes[0].endswith(f"no image of a class: a{os.sep}notes.txt")


def test_every_kind_of_file_gives_what_a_viewer_shows():
    grey = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)
    upright, exif = Image.fromarray(grey), Image.Exif()
    exif[0x0112] = 6
    ink_on_nothing = Image.fromarray(np.dstack([0 * grey] * 3 + [255 - grey]))
    files = [
        encoded(upright),
        encoded(upright.convert("P")),
        encoded(upright.convert("CMYK"), "JPEG", quality=100),
        encoded(upright.rotate(90, expand=True), "JPEG", quality=100, exif=exif),
        encoded(Image.fromarray(grey.astype(np.uint16) * 257)),
        encoded(Image.fromarray(grey.astype(np.float32) / 255), "TIFF"),
        encoded(ink_on_nothing),
        encoded(ink_on_nothing.convert("LA")),
    ]
    images = Images(files, [0] * len(files))
    for row in range(len(files)):
        np.testing.assert_allclose(np.asarray(images.read(row), int), np.dstack([grey] * 3), atol=2)


def test_broken_files_are_named_before_any_is_used(tmp_path):
    paths = pictures.save(tmp_path, *SPLITS["val"])
    jpeg = encoded(Image.fromarray(SPLITS["val"][0][0]), "JPEG")
    for path, content in zip(
        paths, (b"", b"<html>", paths[2].read_bytes()[:-99], jpeg[:-40]), strict=False
    ):
        path.write_bytes(content)
    paths[4].write_bytes(jpeg + b"a phone's trailer")
    with pytest.raises(ValueError, match="is broken") as raised:
        load_images(tmp_path).check()
    assert [str(path) in str(raised.value) for path in paths[:5]] == [True] * 4 + [False]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("test.pickle", pickle.dumps({"data": os.getcwd}), "holds .*getcwd, which could run code"),
        ("test.pickle", pickle.dumps(np.array([None])), "array of the type object"),
        ("test.pickle", pickle.dumps({"data": [1]})[:-3], "not a whole pickle"),
        ("test.pickle", pickle.dumps([]), "with the key 'data'"),
        ("test.csv", b"a,b\n", "no header with the columns filename and label"),
        ("test.csv", b"filename,label\nx.png,a\ny.png,\n", "Line 3 of"),
        ("test.csv", b"filename,label\nx.png,a\nx.png,a\n", "x.png twice"),
        ("test.json", b'{"image_names": [', "not whole JSON"),
        ("test.json", b'{"image_names": ["x.png"], "image_labels": []}', "of one length"),
        ("other.txt", b"", "no images in class folders"),
    ],
)
def test_bad_layouts_are_refused(tmp_path, name, content, message):
    (tmp_path / "x.png").touch()
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load_images(tmp_path)
