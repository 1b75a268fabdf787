import io
import os
import pickle
import sys
import tempfile
import zipfile
from pathlib import Path

import formats
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fastfsl import Features, load
from fastfsl.data import limits, read_features, read_unlabelled

X = np.random.default_rng(0).normal(size=(9, 6)).astype(np.float32)
Y = np.repeat([7, 0, 12], [2, 4, 3])
seeded = settings(max_examples=15, derandomize=True, database=None, deadline=None)


@st.composite
def labelled_rows(draw):
    """Class by class, as a dict of classes keeps them, but in no order of labels."""
    labels = draw(st.lists(st.integers(-5, 10**6), min_size=1, max_size=4, unique=True))
    y = np.repeat(labels, [draw(st.integers(1, 3)) for _ in labels])
    shape = len(y), draw(st.integers(1, 6))
    return draw(arrays(np.float32, shape, elements=st.floats(-(2**30), 2**30, width=32))), y


@pytest.mark.parametrize("kind", formats.WRITERS)
@seeded
@given(labelled_rows())
def test_every_format_gives_back_its_rows_in_order_whatever_its_name(kind, rows):
    with tempfile.TemporaryDirectory() as folder:
        formats.WRITERS[kind](path := Path(folder, "output.plk"), *rows)
        features = load(path).novel
        np.testing.assert_array_equal(features.x, rows[0])
        assert features.y.tolist() == rows[1].tolist()
        assert read_unlabelled(path)[0].equal(features.x)


@pytest.mark.parametrize("kind", [k for k in formats.WRITERS if k not in ("csv", "tsv")])
@seeded
@given(st.data())
def test_a_file_that_is_cut_off_is_refused_by_name(kind, data):
    with tempfile.TemporaryDirectory() as folder:
        formats.WRITERS[kind](path := Path(folder, "novel.bin"), X, Y)
        os.truncate(path, data.draw(st.integers(0, path.stat().st_size - 1)))
        with pytest.raises(ValueError, match=r"novel\.bin: it is"):
            load(path)


@pytest.mark.parametrize("kind", ["npz", "npy", "safetensors", "parquet", "easyfsl parquet", "csv"])
@seeded
@given(st.data())
def test_a_damaged_file_gives_rows_or_a_message(kind, data):
    with tempfile.TemporaryDirectory() as folder:
        formats.WRITERS[kind](path := Path(folder, "novel.bin"), X, Y)
        content = bytearray(path.read_bytes())
        content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
        path.write_bytes(content)
        try:
            sound = load(path).novel.x.isfinite().all()
        except ValueError as error:
            sound = str(error).startswith(str(path))
        assert sound


def test_classes_may_have_names_that_arrays_have(tmp_path):
    formats.dc(path := tmp_path / "letters.pickle", X, np.repeat(["y", "x", "a"], 3))
    assert read_features(path).y.tolist() == list("yyyxxxaaa")


@pytest.mark.parametrize("write", [formats.closerlook, formats.easyfsl_pickle, formats.npy])
def test_a_feature_map_becomes_a_row(tmp_path, write):
    write(tmp_path / "maps", X.reshape(9, 3, 2), Y)
    np.testing.assert_array_equal(read_features(tmp_path / "maps").x, X)


def test_other_names_for_the_arrays(tmp_path):
    names = [f"é{row}.png" for row in range(9)]
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["Embeddings"], file["species"], file["paths"] = X, list("aabbbbccc"), names
    features = read_features(path, labels="species")
    assert (features.y.tolist(), features.names.tolist()) == (list("aabbbbccc"), names)
    assert read_unlabelled(path)[1].tolist() == names
    with pytest.raises(ValueError, match=r"holds 'Embeddings', 'paths', 'species'.*--labels"):
        load(path)


def test_safetensors_of_bfloat16(tmp_path):
    x = torch.tensor(X).bfloat16()
    safetensors.torch.save_file({"x": x, "y": torch.tensor(Y)}, tmp_path / "a")
    assert read_features(tmp_path / "a").x.equal(x.float())


def test_a_bare_array_and_its_labels(tmp_path):
    np.save(path := tmp_path / "X_test.npy", X)
    x, names = read_unlabelled(path)
    assert (x.tolist(), names) == (X.tolist(), None)
    with pytest.raises(ValueError, match=r"no labels\. Save them beside it as X_test_labels\.npy"):
        load(path)
    (tmp_path / "typed.txt").write_text("Label\r\n" + "007\r\nNA \r\n7\r\n" * 3 + "\r\n")
    assert load(path, labels=tmp_path / "typed.txt").novel.y.tolist() == ["007", "NA", "7"] * 3
    np.save(tmp_path / "y_test.npy", Y[:, None])
    assert load(tmp_path).novel.y.tolist() == Y.tolist()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


class InStorage(Trap):
    """As a tensor in a plain pickle is: a torch file within it."""

    def __reduce__(self):
        torch.save(Trap(self.path), inner := io.BytesIO(), _use_new_zipfile_serialization=False)
        return torch.storage._load_from_bytes, (inner.getvalue(),)


@pytest.mark.parametrize(
    "write",
    [
        lambda file, ran: pickle.dump({0: [Trap(ran)]}, file),
        lambda file, ran: pickle.dump(Trap(ran), file, 0),
        lambda file, ran: pickle.dump({0: InStorage(ran)}, file),
        lambda file, ran: torch.save({"features": Trap(ran)}, file),
        lambda file, ran: np.save(file, np.array([Trap(ran)])),
        lambda file, ran: np.savez(file, features=X, labels=np.array([Trap(ran)] * 9)),
    ],
)
def test_a_file_never_runs_code(tmp_path, write):
    with (tmp_path / "novel.plk").open("wb") as file:
        write(file, tmp_path / "ran")
    with pytest.raises(ValueError, match=r"holds (\w+\.mkdir|pickled objects), which could run"):
        load(tmp_path)
    assert not (tmp_path / "ran").exists()


def zipped(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, "")
    return content.getvalue()


def declared(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"\n <!DOCTYPE html><title>Virus scan warning</title>", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12", "Git LFS"),
        (b"\x1f\x8b\x08\0", "Unpack it"),
        (b"\x89PNG\r\n", "an image"),
        (b'{"features": [[1, 2]]}', "JSON"),
        (b"404: Not Found", "no rows of numbers"),
        (bytes(range(255, 0, -1)), "neither UTF-8 text nor of a known format"),
        (zipped("xl/workbook.xml"), "a spreadsheet"),
        (zipped("novel.plk"), "a zip archive"),
        (pickle.dumps("words"), "a str of no known layout"),
        (pickle.dumps({0: []}), "no rows"),
        (pickle.dumps({0: [X[0], X[1, :2]]}), "class 0 are ragged"),
        (pickle.dumps({0: X, 1: X[:, :2]}), r"class 1 have shape \[2\]"),
        (pickle.dumps({0: X, "0": X}), "mix int and str"),
        (pickle.dumps({"features": [[1, 2], [3]], "labels": [0, 1]}), "ragged"),
        (declared((10**9, 640)), "2,560 GB, past the limit of 1,000 GB"),
        (declared((390_000_000, 640)), "would take 998.* GB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "novel.plk").write_bytes(content)
    with pytest.raises(ValueError, match=rf"novel\.plk: .*{message}"):
        load(tmp_path)


def test_a_small_file_that_declares_a_vast_array(tmp_path):
    with h5py.File(tmp_path / "a", "w") as file:
        file.create_dataset("features", (10**10, 640), "f4", chunks=(1, 640))
    torch.save(torch.zeros(1).expand(10**10, 640), tmp_path / "b")
    for name in "ab":
        with pytest.raises(ValueError, match="25,600 GB, past the limit"):
            read_unlabelled(tmp_path / name)


def test_the_limit_on_width():
    assert Features(np.ones((1, limits.MOST_WIDTH), "f4"), [0]).width == limits.MOST_WIDTH
    with pytest.raises(ValueError, match="width 1,048,577, past the limit of 1,048,576"):
        Features(np.ones((1, limits.MOST_WIDTH + 1), "f4"), [0])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"embedding": [[1.0, 2], [3.0]], "label": [0, 1]}, "ragged: row 1 has 1 features"),
        ({"a": [1.0, None], "label": [0, 1]}, "row 1 has an empty cell in 'a'"),
        ({"a": [1.5, 2], "label": ["cat", None]}, "label of row 1 is missing"),
        ({"a": [1.5, 2], "label": ["cat", ""]}, "label of row 1 is empty"),
        ({"a": [1.5, 2], "b": ["#N/A", "2.5"], "label": [0, 1]}, "column 'b' holds string"),
        ({"a": [1.5, 2], "about": [{"size": 1}] * 2}, "none of its columns is called 'label'"),
    ],
)
def test_a_bad_parquet_table(tmp_path, columns, message):
    pq.write_table(pa.table(columns), tmp_path / "a")
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "a")


def test_a_parquet_table_of_many_columns_and_row_groups(tmp_path, rng):
    x = rng.normal(size=(2100, 70))
    table = pa.table({"label": np.arange(2100) % 3, **{f"f{i}": own for i, own in enumerate(x.T)}})
    pq.write_table(table, tmp_path / "a", row_group_size=900)
    np.testing.assert_array_equal(read_features(tmp_path / "a").x, np.float32(x))


def test_arrays_saved_without_names(tmp_path):
    np.savez(tmp_path / "a.npz", X, Y)
    assert load(tmp_path / "a.npz").novel.y.tolist() == Y.tolist()


def test_a_parquet_tables_index_and_file_names_are_no_features(tmp_path):
    columns = {"a": [1.5, 2], "Label": ["007", "NA"], "path": ["p", "q"]}
    pq.write_table(pa.table({**columns, "__index_level_0__": [8, 3]}), tmp_path / "a")
    features = read_features(tmp_path / "a")
    assert features.x.tolist() == [[1.5], [2]]
    assert (features.y.tolist(), features.names.tolist()) == (["007", "NA"], ["p", "q"])


@pytest.mark.parametrize(("kind", "module"), [("closerlook", "h5py"), ("csv", "pyarrow")])
def test_a_missing_library_gives_its_install_command(tmp_path, monkeypatch, kind, module):
    formats.WRITERS[kind](tmp_path / "a", X, Y)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install {module}.*\.\[formats\]"):
        load(tmp_path / "a")
