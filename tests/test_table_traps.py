"""Files that could be misread without a word. Each gives the clean result, or a message."""

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import fastfsl
from fastfsl import Dataset, Features, evaluate, load, predict
from fastfsl.cli import app
from fastfsl.data import read_unlabelled

RNG = np.random.default_rng(0)
CODES = np.arange(120) // 20
X = (RNG.normal(size=(6, 8))[CODES] + RNG.normal(size=(120, 8))).astype(np.float32)
Y = np.array(list("abcdef"))[CODES]
FRAME = pd.DataFrame(X).add_prefix("f")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(frame, name="t.csv", **how):
    frame.to_csv(name, index=False, **how)
    return name


@pytest.mark.parametrize("names", [[0, 1, 2, 4, 5, 6, 7, 9], range(414, 398, -2)])
@pytest.mark.parametrize("labels", [Y, CODES, None], ids=["text", "numbers", "none"])
def test_a_header_of_numbers_is_no_row(names, labels):
    frame = pd.DataFrame(X, columns=names)
    if labels is None:
        np.testing.assert_array_equal(read_unlabelled(saved(frame))[0], X)
    else:
        found = load(saved(frame.assign(label=labels))).novel
        np.testing.assert_array_equal(found.x, X)
        np.testing.assert_array_equal(found.y, labels)


def test_a_first_row_of_data_is_no_header():
    frame = FRAME.assign(label=np.where(CODES == 0, "y", Y))
    frame.iloc[0, :8] = np.arange(8) * 2.0
    assert len(load(saved(frame, header=False)).novel) == 120


def test_columns_are_matched_by_name_however_a_table_arrives():
    path, backward = saved(FRAME.assign(label=Y)[::2]), FRAME[1::2].iloc[:, ::-1]
    other = saved(backward.assign(label=Y[1::2]), "r.csv")
    load(path).save("stored")
    expected = predict(path, X[1::2]).labels
    for support, rows in [(path, backward), (path, load(other).novel), ("stored", other)]:
        np.testing.assert_array_equal(predict(support, rows).labels, expected)
    pooled = Dataset(load(path).novel, support=Features(backward, Y[1::2]))
    np.testing.assert_array_equal(pooled.support.x, X[1::2])


def test_the_support_says_which_columns_are_features():
    support = load(saved(FRAME.assign(w=X[:, 0] / 3, label=Y))).novel
    rows = read_unlabelled(saved(FRAME[:1].assign(w=1.0), "u.csv"), like=support)[0]
    assert rows.tolist() == [[*X[0], 1]]
    bare = saved(FRAME, "bare.csv", header=False)
    rows = read_unlabelled(bare, labels="column 1", like=Features(X, Y))[0]
    np.testing.assert_array_equal(rows, X)


@pytest.mark.parametrize("names", [list("pqrstuvw"), [f"{s}_{i}" for s in "ms" for i in range(4)]])
def test_a_numeric_copy_of_the_labels_is_no_feature(names):
    data = load(saved(pd.DataFrame(X, columns=names).assign(species=Y, code=7 - CODES)))
    np.testing.assert_array_equal(data.novel.x, X)
    assert "'code'" in str(data.notes)


def test_empty_cells_never_cost_an_unlabelled_row():
    frame = FRAME.copy()
    frame.iloc[2] = np.nan
    with pytest.raises(ValueError, match=r"row 2 .* only empty cells"):
        read_unlabelled(saved(frame))
    frame = FRAME.copy()
    frame.iloc[0, -2:] = np.nan
    with pytest.raises(ValueError, match=r"line 1, .* empty cell"):
        read_unlabelled(saved(frame, header=False))


def test_labels_from_savetxt_are_numbers_and_not_names():
    for name, x in ("train", X), ("test", -X):
        np.save(name, x)
        np.savetxt(f"{name}_labels.txt", CODES)
    with pytest.raises(ValueError, match="does not say whether the classes are the same"):
        load(".")
    assert len(load(".", base="train.npy").base) == 120


def test_tune_does_not_take_a_support_pool_for_base():
    saved(FRAME.assign(label=Y)[::2], "train.csv")
    saved(FRAME.assign(label=Y)[1::2], "test.csv")
    with pytest.raises(ValueError, match="may hold the very classes"):
        fastfsl.tune(".", way=2)


def test_our_own_results_are_no_split():
    np.savez("birds.npz", features=X, labels=Y)
    evaluate(".", episodes=5).save("queries.csv")
    predict(".", X).save("predictions.csv")
    np.testing.assert_array_equal(load(".").novel.x, X)


def test_named_arrays_are_no_classes():
    torch.save({"features": torch.tensor(X), "logits": torch.tensor(-X)}, "t.pt")
    np.testing.assert_array_equal(read_unlabelled("t.pt")[0], X)
    np.save("t.npy", X.reshape(6, 20, 8))
    assert "first axis was read as the classes" in load("t.npy").notes[0]


def test_nullable_columns():
    np.testing.assert_array_equal(Features(FRAME.convert_dtypes(), Y).x, X)
    labels = pd.Series([*Y[:-1], None], dtype="string")
    for take in (Features, fastfsl.FewShotClassifier().fit):
        with pytest.raises(ValueError, match="label of row 119 is missing"):
            take(X, labels)


def test_tune_does_not_replace_the_method_that_it_starts_from():
    fastfsl.tune(None, "fslda", proposals=1, episodes=10).save("b.json")
    done = CliRunner().invoke(app, ["tune", "--method", "b.json", "--out", "b.json"])
    assert "both an input and an output" in done.output
