import csv
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastfsl import load
from fastfsl.data import read_features, read_unlabelled

X = [[0.5, -1.25], [3.0, 0.001], [7.5, 2.0], [0.0, 4.75], [1.5, 1.5]]
LABELS = st.sampled_from(["007", "7", "NA", "null", "=1+1", "a,b", 'a "b";', "é", "1.0", "class"])


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return write


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(
    labels=st.lists(LABELS, min_size=len(X), max_size=len(X)),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", ",,"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from([[], [["Features of 2024"]], [["Run", "3", "", ""], []]]),
    blank=st.sampled_from([None, [], [""] * 4, [" "]]),
    label=st.sampled_from(["label", "LABEL", " Class Name "]),
    name=st.sampled_from(["", "Unnamed: 0", "ID", "image_id", "File Name", "index"]),
    order=st.permutations(range(3)),
)
def test_a_table_as_people_save_it(
    labels, marks, ending, encoding, quoting, title, blank, label, name, order
):
    names = [str(31 * row % 7) for row in range(len(X))]
    numbers = [[str(value).replace(".", marks[1]) for value in row] for row in X]
    parts = [[[name], [label], ["u", "v"]]]
    parts += [[[n], [y], x] for n, y, x in zip(names, labels, numbers, strict=True)]
    rows = [[cell for i in order for cell in part[i]] for part in parts]
    if blank is not None:
        rows = [*rows[:3], blank, *rows[3:], blank]
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "t")).open("w", encoding=encoding, newline="") as file:
            writer = csv.writer(file, delimiter=marks[0], lineterminator=ending, quoting=quoting)
            writer.writerows([*title, *rows])
        features = read_features(path)
        assert read_unlabelled(path)[0].equal(features.x)
    np.testing.assert_array_equal(features.x, np.float32(X))
    assert (features.y.astype(str).tolist(), features.names.tolist()) == (labels, names)


@pytest.mark.parametrize(
    "header_and_row",
    [
        (",0,1,label", "{n},{0},{1},{y}"),  # pandas
        ('"a" "b" "label"', '"{n}" {0} {1} "{y}"'),  # R's write.table
        ("a,b,label,", "{0},{1},{y},"),
        ("a,b,label", "{0},{1},{y},"),
        ("a, b, label", "{0}, {1}, {y} "),
        ("sep=;\na;b;label", "{0};{1};{y}"),
        ("specimen,a,b,species", "{n},{0},{1},{y}"),
        ("x,y,class,class_id", "{0},{1},{y},{code}"),
        ("a,b,label,comment", "{0},{1},{y},"),
        ("", "{y},{0},{1}"),
        ("label,0.00,1.00", "{y},{0},{1}"),
        ("label,,b", "{y},{0},{1}"),
        ("", "{id},{0},{1},{y}"),
        ("S.No,a,b,label", "{id},{0},{1},{y}"),
        (",a,b", "{y},{0},{1}"),  # pandas, with the labels as its index
        ("# a b label", "{0} {1} {y}"),  # np.savetxt
    ],
    ids=repr,
)
def test_only_features_are_read_as_features(table, header_and_row):
    header, row = header_and_row
    y = list("aabba")
    rows = [row.format(*x, n=n, id=31 * n % 7, y=y[n], code=ord(y[n])) for n, x in enumerate(X)]
    features = read_features(table("\n".join([header, *rows])))
    np.testing.assert_array_equal(features.x, np.float32(X))
    assert features.y.tolist() == y


def test_what_is_left_out_is_told(table):
    path = table("f0,f1,f2,f3,fold,set,label\n1,5,3,4,2,a,10\n2,2,3,4.5,1,b,9\n")
    data = load(path)
    assert (data.novel.width, data.novel.classes.tolist()) == (4, [9, 10])
    assert data.notes == ("not read as features: 'fold', 'set'",)
    assert load(path, labels="FOLD").novel.y.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("text", "x", "names"),
    [
        ("file,a,b\np.png,1.5,2\nq.png,4,3\n", [[1.5, 2], [4, 3]], ["p.png", "q.png"]),
        ("a,label,b\n1.5,,2\n4,7,3\n", [[1.5, 2], [4, 3]], None),
        ("1.5,2\n4,3\n", [[1.5, 2], [4, 3]], None),
        ("0,1\n1.5,2\n", [[1.5, 2]], None),
        ("1.0e+00 2.0e+00\n", [[1, 2]], None),
        ("id,a,\n7,1.5,\n9,4,\n", [[1.5], [4]], ["7", "9"]),
        ("a\n1.5\n4\n", [[1.5], [4]], None),
    ],
)
def test_a_table_needs_no_labels_to_be_classified(table, text, x, names):
    found, found_names = read_unlabelled(table(text))
    assert (found.tolist(), None if found_names is None else found_names.tolist()) == (x, names)


def test_columns_are_matched_by_name(table, tmp_path):
    (base := tmp_path / "base.csv").write_text("B,a,label\n4,3,dog\n")
    data = load(table("a,b,label\n1.5,2,cat\n"), base=base)
    assert data.base.x.tolist() == read_unlabelled(base, like=data.novel)[0].tolist() == [[3, 4]]
    with pytest.raises(ValueError, match=r"base\.csv: its columns .* Only one has 'b', 'c'"):
        load(table("a,c,label\n1.5,2,cat\n"), base=base)


GOOD = "cat,1.5,2\n" * 300


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"label,a,b\n\n{GOOD}dog,1\n", "ragged, or it is cut off: line 303 has 2 cells"),
        (f"label,a,b\ndog,1,2,3\n{GOOD}", "line 2 has 4 cells"),
        (f"label,a,b\n{GOOD}dog,,2\n", "line 302, column 'a' is an empty cell"),
        (f"label,a,b\ndog,,\n{GOOD}", "line 2, column 'a' is an empty cell"),
        (f"label,a,b\n{GOOD},1,2\n", "line 302, column 'label' is an empty cell"),
        (f"label,a,b\ndog,n/a,#DIV/0!\n{GOOD}", "line 2, column 'a' holds 'n/a'"),
        (f"label,a,b\n{GOOD}dog,NaN,1\n", "line 302, column 'a' holds 'NaN'"),
        (f"label,0,1\n{GOOD}" * 2, "line 302 repeats the header"),
        ("label,a,b\ncat,0,5,1,5\ndog,2,5,3,5\n", "header on line 1 has 3 cells, but the rows"),
        ("label;a;b\ncat;0,5;1,5\ndog;2.5;3,5\n", "line 3, column 'a' holds '2.5'"),
        ("label\ta\ncat\t1,234\ndog\t12\n", "'1,234' may mark decimals or thousands"),
        ("a,b,digit\n1.5,2,7\n", "none of its columns is called 'label'.*--labels"),
        ("a,label,class\n1.5,p,q\n2,p,r\n", "each of 'label', 'class' may be the label"),
        (f"label,a,b\n{GOOD}Total,450,600\n", "last row, 'Total', holds the columns' sums"),
        ("label,a,b\n", "no rows"),
        ("id,label\n7,cat\n", "no columns of numbers"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_table_is_refused_with_the_place(table, text, message):
    with pytest.raises(ValueError, match=rf"table\.csv: .*{message}"):
        load(table(text))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{y}"),
        ("0", '"{y}"'),
        (",label", '{n},"{y}"'),
        ("Run 3\nfile;Class;note", "{n}.png;{y};"),
        ("label\tid", "{y}\t{n}"),
    ],
    ids=repr,
)
def test_a_file_of_labels(table, tmp_path, header, row):
    np.save(tmp_path / "x.npy", X)
    y = ["tench, Tinca tinca", "007", "007", "NA", "sea otter"]
    path = table("\n".join([header, *(row.format(n=n, y=own) for n, own in enumerate(y))]))
    assert read_features(tmp_path / "x.npy", labels=path).y.tolist() == y


def test_a_table_of_labels_needs_a_header(table, tmp_path):
    np.save(tmp_path / "x.npy", X)
    with pytest.raises(ValueError, match=r"table\.csv: line 1 does not hold one label"):
        read_features(tmp_path / "x.npy", labels=table("\n".join(f"{n},cat" for n in range(5))))
