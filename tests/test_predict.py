import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import samples
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix
from typer.testing import CliRunner

import fastfsl
from fastfsl import Features, FewShotClassifier, leave_one_out, predict
from fastfsl.classifier import held_out
from fastfsl.cli import app

DATA = samples.dataset(change=lambda x: x + 2 * np.random.default_rng(len(x)).normal(size=x.shape))
X, Y = DATA.novel.x.numpy(), DATA.novel.y
SIZES = (1, 2, 3, 9, 5, 5, 12, 4)
ROWS = np.sort(np.concatenate([g[:n] for g, n in zip(DATA.novel.groups(), SIZES, strict=True)]))
SUPPORT = Features(X[ROWS], Y[ROWS])


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch, one_thread):
    monkeypatch.chdir(tmp_path)
    np.savez("support.npz", features=X[ROWS], labels=Y[ROWS])
    np.savez("base.npz", features=DATA.base.x.numpy(), labels=DATA.base.y)
    np.save("new.npy", X)


def command(line):
    return CliRunner().invoke(app, ["predict", *line.split()], catch_exceptions=False)


def written(path="predictions.csv"):
    header, *rows = csv.reader(Path(path).read_text().splitlines())
    assert header == ["item", "class", "probability"]
    items, labels, probabilities = map(list, zip(*rows, strict=True))
    return items, labels, np.array(probabilities, float)


@pytest.mark.parametrize("method", ["clda", "fslda", "simpleshot", "logistic", "ridge"])
def test_leave_one_out_is_a_loop_of_refits(method, monkeypatch):
    monkeypatch.setattr(held_out, "_MOST_EPISODES", 5)  # the temperature changes no prediction
    x, y = X[ROWS], Y[ROWS]
    rows = [row for row in range(len(y)) if (y == y[row]).sum() > 1]
    given = []
    for row in rows:
        model = FewShotClassifier(method, DATA.base).fit(np.delete(x, row, 0), np.delete(y, row))
        given += model.predict(x[[row]]).tolist()
    found, right = leave_one_out(SUPPORT, method, base=DATA.base), y[rows] == given
    assert 0 < found.accuracy == right.mean() < 1
    assert (found.confusion == confusion_matrix(y[rows], given, labels=found.classes)).all()
    each = {name: right[y[rows] == name].mean() for name in set(y[rows])}
    assert found.per_class == {"novel0": None, **each}
    assert found.mistakes == [(r, y[r], g) for r, g in zip(rows, given, strict=True) if y[r] != g]
    oracle = binomtest(right.sum(), len(right)).proportion_ci(method="wilson")
    assert found.interval == pytest.approx(oracle, abs=1e-4)
    assert "only row is never left out: 'novel0'" in repr(found)


def test_a_large_support_is_left_out_in_groups_and_says_so(monkeypatch):
    singly = leave_one_out(DATA.novel)
    monkeypatch.setattr(held_out, "WORK", 1)
    grouped = leave_one_out(DATA.novel)
    assert "in 5 groups" in repr(grouped)
    assert "groups" not in repr(singly)
    assert grouped.confusion.sum() == len(X)
    assert grouped.accuracy == pytest.approx(singly.accuracy, abs=0.06)


def test_one_row_a_class_is_labelled_with_no_accuracy():
    found = predict(Features(np.eye(2), ["a", "b"]), [[0, 3]])
    assert (found.labels.tolist(), found.expected.accuracy) == (["b"], None)
    assert "no accuracy to expect" in repr(found)
    assert "only a guess" in repr(found)


@pytest.mark.parametrize("line", ["support.npz new.npy --base base.npz", "splits new.npy"])
def test_the_command_writes_what_the_classifier_gives(line):
    fastfsl.Dataset(SUPPORT, DATA.base).save("splits")
    told = command(f"{line} --method clda --set ridge=5").stdout
    method = fastfsl.CalibratedLDA(ridge=5)
    model = FewShotClassifier(method, DATA.base).fit(X[ROWS], Y[ROWS])
    items, labels, probabilities = written()
    assert (items, labels) == ([str(row) for row in range(len(X))], model.predict(X).tolist())
    np.testing.assert_allclose(probabilities, model.predict_proba(X).max(1))
    assert f"expect {leave_one_out(SUPPORT, method, base=DATA.base).accuracy:.1%}" in told
    assert all(name in told for name in [*SUPPORT.classes, "predictions.csv"])


def test_json_is_what_python_gives_and_the_accuracy_needs_nothing_to_label():
    expected = json.loads(json.dumps(predict("support.npz", "new.npy").to_dict()))
    assert json.loads(command("support.npz --json").stdout) == expected["expected"]
    assert not Path("predictions.csv").exists()
    assert json.loads(command("support.npz new.npy --json --out p.csv").stdout) == expected
    assert written("p.csv")[1] == [row["class"] for row in expected["predictions"]]


def test_tables_are_matched_by_column_and_their_text_stays_text():
    Path("s.csv").write_text(
        "file,label,a,b\nq,=1+1,9,1\nr,=1+1,8,1\ns,007,1,9\nt,007,1,8\nu,x\x1b[2Jy,-5,-5\n"
    )
    Path("u.csv").write_text("b,label,a,file\n1,,7,@one\n7,,1,two\n")
    told = command("s.csv u.csv").stdout
    assert written()[:2] == (["'@one", "two"], ["'=1+1", "007"])
    assert "\n=1+1 " in told
    assert "x [2Jy" in told


def test_an_input_is_never_replaced():
    Path("mine.csv").write_text("a,b\n1,2\n")
    assert "exists, and is not a table of predictions" in command("none none --out mine.csv").stderr
    assert Path("mine.csv").read_text() == "a,b\n1,2\n"
    # Earlier predictions may be replaced, unless they are being read.
    text = "item,class,probability\np,a,0.5\nq,a,0.6\nr,b,-0.7\n"
    Path("predictions.csv").write_text(text)
    assert "is an input" in command("predictions.csv predictions.csv").stderr
    with pytest.raises(ValueError, match="is an input"):
        predict("predictions.csv", [[1.0]]).save("./predictions.csv")
    assert Path("predictions.csv").read_text() == text
    assert command("support.npz new.npy").exit_code == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("support.npz none.npy", "no file or folder none.npy"),
        ("support.npz narrow.npy", "width 3, but the support has width 20"),
        ("support.npz empty.npy", "empty.npy: it is empty"),
        ("new.npy new.npy", "no labels"),
        ("support.npz new.npy --method tim", "tim is transductive"),
        ("support.npz new.npy --base copy.npz", "would be leaked"),
        ("support.npz new.npy --out p.txt", "must end in .csv"),
        ("support.npz new.npy --out none/p.csv", "there is no folder none"),
        ("support.npz new.npy --size 32", "are for a backbone"),
        ("support.npz --out p.csv", "nothing to label"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(line, message):
    np.save("narrow.npy", X[:, :3])
    shutil.copy("support.npz", "copy.npz")
    Path("empty.npy").touch()
    before, done = set(Path().iterdir()), command(line)
    assert (done.exit_code, done.stdout, set(Path().iterdir())) == (1, "", before)
    assert message in done.stderr


@pytest.fixture
def photos():
    """Class folders, a pile that has a folder within it, and a backbone's file."""
    pytest.importorskip("timm")
    import pictures

    from fastfsl.vision import networks
    from fastfsl.vision.randomness import seeded
    from fastfsl.vision.weights import BACKBONE_FILE

    pixels, labels = pictures.tinted([0, 0.3, 0.6], 4)
    pictures.save(Path("known"), pixels, labels)
    pictures.save(Path("pile"), pixels[::-1], ["."] * 6 + ["deep"] * 6)
    for path in Path("pile").glob(".-*"):
        path.rename(path.with_name(path.name[2:]))
    pictures.save(Path("others"), *pictures.tinted([0.1, 0.4, 0.8], 5, seed=1))
    Path("pile/notes.txt").write_text("not an image")
    with seeded(0):
        state = networks.build("conv4", 16).state_dict()
    facts = {"architecture": "conv4", "preprocessing": {"size": 16}, "classes": {}}
    BACKBONE_FILE.save("net.safetensors", state, facts)


@pytest.mark.usefixtures("photos")
def test_images_give_what_their_extracted_features_give():
    how = {"precision": "float32", "device": "cpu"}
    known, others = (
        fastfsl.load(fastfsl.extract(name, "net.safetensors", f"{name}-features", **how)).novel
        for name in ("known", "others")
    )
    model = FewShotClassifier(base=others).fit(known.x, known.y)
    names = [f"{'deep/deep-' * (row > 5)}{row:03}.png" for row in range(12)]
    line = "known pile --backbone net.safetensors --precision float32 --device cpu"
    for base in ("others", "others-features/novel.npz"):
        assert "notes.txt" in command(f"{line} --base {base}").stdout
        items, labels, probabilities = written()
        assert (items, labels) == (names, model.predict(known.x)[::-1].tolist())
        np.testing.assert_allclose(probabilities, model.predict_proba(known.x).max(1)[::-1], 1e-3)
    one = predict("known", "pile/000.png", base=others, backbone="net.safetensors", **how)
    assert (one.items.tolist(), one.labels.tolist()) == (["000.png"], labels[:1])


@pytest.mark.usefixtures("photos")
def test_bad_folders_of_images_name_their_cause():
    Path("nothing").mkdir()
    Path("others/hue036/broken.jpg").write_text("<html>")
    shutil.copytree("known", "splits/train")
    for line, message in [
        ("known nothing", "no images in nothing"),
        ("pile/deep pile", "no images in class folders"),
        ("known others", "broken.jpg is broken"),
        ("known known/hue000", "would be taken for a class"),
        ("splits pile", "holds splits"),
        ("support.npz pile", "drop the backbone"),
        ("known pile --base base.npz", "base has width 20"),
    ]:
        assert message in command(f"{line} --backbone net.safetensors").stderr
    assert "known holds images, not features" in command("known pile").stderr
    assert not Path("predictions.csv").exists()
