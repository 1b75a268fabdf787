import copy
import pickle

import numpy as np
import pytest
import samples
import torch

from fastfsl import Dataset, Features, evaluate, load


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "u1", "i8", "u8", "?"])
def test_any_number_type_becomes_float32(dtype):
    features = Features(np.eye(3, dtype=dtype)[::-1], [5, 3, 5])
    assert features.x.dtype == torch.float32
    np.testing.assert_array_equal(features.x, np.eye(3)[::-1])


@pytest.mark.parametrize(
    "y", [["b", "007", "b"], [2.5, -1.0, 2.5], [True, False, True], torch.tensor([9, 2, 9])]
)
def test_labels_keep_their_values(y):
    features = Features(np.eye(3), y)
    assert features.y.tolist() == np.asarray(y).tolist()
    assert features.classes.tolist() == [y[1], y[0]]


def test_it_owns_a_copy():
    x, y = torch.eye(3), np.arange(3)
    features = Features(x, y)
    x[0, 0] = y[0] = 7
    assert (features.x[0, 0], features.y[0]) == (1, 0)
    assert copy.deepcopy(features) is features


def test_cached_statistics_never_go_stale():
    data = samples.dataset()
    before = evaluate(data, episodes=50).predictions
    data.base.x.add_(3)
    fresh = Dataset(data.novel, Features(data.base.x, data.base.y))
    after = evaluate(data, episodes=50).predictions
    assert torch.equal(after, evaluate(fresh, episodes=50).predictions)
    assert not torch.equal(after, before)


def test_a_used_dataset_pickles():
    data = samples.dataset()
    result = evaluate(data, "dc", episodes=2)
    again = evaluate(pickle.loads(pickle.dumps(data)), "dc", episodes=2)
    assert torch.equal(again.predictions, result.predictions)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([[0, 1], [2, np.nan]], [0, 1], "NaN at row 1, column 1"),
        ([[0, 1], [np.inf, 3]], [0, 1], "infinity at row 1, column 0"),
        ([[0, 1e300], [2, 3]], [0, 1], r"1e\+300 at row 0, column 1 is past the limit"),
        ([[0, 1], [2, 3]], [0, 1, 2], "2 rows of features but 3 labels"),
        ([0, 1], [0, 1], r"shape \[rows, d\], but has \[2\]"),
        (np.zeros((0, 4)), [], "no rows"),
        ([["a"], ["b"]], [0, 1], "of numbers"),
        ([[0, 1], [2]], [0, 1], "of numbers"),
        (np.eye(2) * 1j, [0, 1], "real"),
        (np.eye(2), np.eye(2), r"labels must have shape \[n\]"),
        (np.eye(2), [1, "1"], "mix int and str"),
        (np.eye(2), ["a", None], "label of row 1 is missing"),
        (np.eye(2), [np.nan, 1], "label of row 0 is missing"),
    ],
)
def test_bad_features(x, y, message):
    with pytest.raises(ValueError, match=message):
        Features(x, y)


def test_splits_must_be_features_of_one_width():
    novel = Features(np.eye(2), [0, 1])
    with pytest.raises(ValueError, match="base split has width 3, but novel has width 2"):
        Dataset(novel, Features(np.eye(3), [0, 1, 2]))
    with pytest.raises(ValueError, match="val must be Features, not ndarray"):
        Dataset(novel, val=np.eye(2))


def test_load_a_folder_or_a_file(tmp_path):
    data = samples.dataset()
    loaded = load(samples.save(tmp_path, data))
    for split in ("novel", "base", "val"):
        assert torch.equal(loaded.split(split).x, data.split(split).x)
        np.testing.assert_array_equal(loaded.split(split).y, data.split(split).y)
    alone = load(str(tmp_path / "val.npz"))
    assert torch.equal(alone.novel.x, data.val.x)
    assert alone.base is None


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda file: None, "has no novel.npz"),
        (lambda file: file.write_bytes(b""), "it is empty"),
        (lambda file: file.write_text("<html>"), "a web page"),
        (lambda file: np.savez(file, x=np.eye(2), z=1), "'labels', but holds 'x', 'z'"),
        (lambda file: np.savez(file, features=[[np.nan]], labels=[0]), r"novel\.npz.*NaN at row 0"),
        (lambda file: np.savez(file, features=[[1]], labels=[{}]), r"pickled.*astype\(str\)"),
    ],
)
def test_bad_files(tmp_path, write, message):
    write(tmp_path / "novel.npz")
    with pytest.raises(ValueError, match=message):
        load(tmp_path)
