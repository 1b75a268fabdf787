"""What a result tells beyond its mean, in Python and from the command."""

import csv
import json
import pickle
import weakref

import numpy as np
import pytest
import samples
from sklearn import metrics
from sklearn.neighbors import NearestCentroid
from test_cli import command

import fastfsl
from fastfsl import Dataset, Episodes, Features, compare, evaluate
from fastfsl.evaluation import outcomes
from fastfsl.methods.registry import METHODS

DATA = samples.dataset()
AWKWARD = ["=1+1", "a_b&c", "$x$", "[red]", "$\\bad{$\x1b[2J"]


def awkward():
    x, y = samples.blobs(0, 5, 20, 8, "")
    return Features(x, np.array(AWKWARD)[y.astype(int)], [f"@{row}.png" for row in range(100)])


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_classes_confusion_and_queries_agree_with_scikit_learn(monkeypatch, tmp_path):
    monkeypatch.setattr(outcomes, "_QUERIES_AT_ONCE", 100)
    result = evaluate(DATA, "prototypes", way=3, shot=2, episodes=21, dirichlet=1)
    x, y, episodes = DATA.novel.x.numpy(), DATA.novel.y, result.episodes
    pairs = zip(episodes.support.flatten(1), episodes.query, strict=True)
    predicted = np.ravel([NearestCentroid().fit(x[s], y[s]).predict(x[q]) for s, q in pairs])
    true = y[episodes.query].ravel()
    np.testing.assert_array_equal(result.confusion, metrics.confusion_matrix(true, predicted))
    recalls = metrics.recall_score(true, predicted, average=None)
    assert result.per_class == pytest.approx(dict(zip(result.classes, recalls, strict=True)))

    worst = str(result.table()).splitlines()[2].split()
    assert worst[::2] == [result.classes[recalls.argmin()], f"{100 * recalls.min():.2f}"]

    result.save(tmp_path / "queries.csv")
    rows = read_csv(tmp_path / "queries.csv")
    expected = {"episode": np.arange(21).repeat(45), "row": episodes.query.numpy().ravel()}
    expected |= {"true": true, "predicted": predicted, "correct": true == predicted}
    for name, column in expected.items():
        np.testing.assert_array_equal(result.queries()[name], column)
        assert [row[name] for row in rows] == [str(cell) for cell in column]


def test_class_names_stay_text(tmp_path):
    features = awkward()
    result = evaluate(features, episodes=3)
    for suffix in ("csv", "tex", "md", "json") * 2:
        result.save(tmp_path / f"result.{suffix}")
    rows = read_csv(tmp_path / "result.csv")
    assert {row["true"] for row in rows} == {"'=1+1", *AWKWARD[1:4], "$\\bad{$ [2J"}
    assert all(row["name"] == f"'@{row['row']}.png" for row in rows)
    latex = (tmp_path / "result.tex").read_text("utf-8")
    assert all(f"\n{cell} & 45 & " in latex for cell in (r"a\_b\&c", r"\$x\$", "{[}red]"))
    assert set(json.loads((tmp_path / "result.json").read_text())["per_class"]) == set(AWKWARD)

    axes = result.plot(tmp_path / "confusion.svg").axes[0]  # a formula would fail to parse
    assert {"=1+1", "a_b&c", r"\$x\$"} < {label.get_text() for label in axes.get_yticklabels()}
    np.testing.assert_allclose(axes.images[0].get_array(), 100 * result.confusion / 45)

    Dataset(features).save(tmp_path / "data")
    printed = command("evaluate", tmp_path / "data", "--episodes", 3, "--per-class").stdout
    assert all(f"\n{name} " in printed for name in AWKWARD[:4])
    assert "\x1b" not in printed


def test_the_hash_is_of_the_data_that_was_scored(tmp_path):
    def hashed(data):
        return evaluate(data, "fslda", episodes=1).to_dict()["data_hash"]

    x, y = DATA.novel.x.clone(), DATA.novel.y
    assert hashed(samples.save(tmp_path, DATA)) == hashed(Dataset(DATA.novel, DATA.base))
    x[-1, -1] += 1e-3
    others = DATA, DATA.novel, Features(x, y), Features(x, y[::-1]), Dataset(DATA.novel, DATA.val)
    assert len(set(map(hashed, others))) == 5

    features = Features(x, y)
    late = evaluate(features, episodes=1)
    features.x[0, 0] = 9
    assert late.data_hash is None
    assert hashed(features) == hashed(Features(features.x, y))


def test_a_result_carries_no_more_of_the_data_than_it_needs():
    features = Features(*samples.blobs(0, 5, 20, 500))
    result, alive = evaluate(features, "fslda", episodes=1), weakref.ref(features)
    del features
    assert alive() is None
    assert len(packed := pickle.dumps(result)) < 20_000
    assert pickle.loads(packed).to_dict() == result.to_dict()


def test_the_datas_notes_reach_the_result():
    data = Dataset(DATA.novel, notes=("two rows were blank",))
    assert "two rows were blank" in str(evaluate(data, episodes=1))
    assert compare(data, ["fslda", "ridge"], episodes=1).notes == ["two rows were blank"]


def test_tables_mark_transductive_methods_and_those_that_assume_balance():
    methods = {"a": "fslda", "b": "softkmeans", "c": "ptmap"}
    comparison = compare(DATA, methods, episodes=3)
    for text in (str(comparison), comparison.to_markdown(), comparison.to_markdown(wide=True)):
        assert all(mark in text for mark in ("b † ", "c †‡ ", "\n† transductive", "\n‡ assumes"))
        assert "a †" not in text
    latex = comparison.to_latex()
    assert r"c \dag{}\ddag{} & " in latex
    assert r"\multicolumn{5}{l}{\ddag{} assumes" in latex
    expected = [(False, False), (True, False), (True, True)]
    for rows in (comparison.to_dict()["results"], csv.DictReader(comparison.to_csv().splitlines())):
        assert [f"({row['transductive']}, {row['balanced']})" for row in rows] == [
            *map(str, expected)
        ]
    assert not comparison.notes
    assert not compare(DATA, ["fslda"], episodes=1).legend

    drawn = comparison.results[0].episodes
    for options in (
        {"episodes": 3, "dirichlet": 2},
        {"episodes": Episodes(drawn.support, drawn.query[:, 5:])},
    ):
        assert (
            compare(DATA, methods, **options).notes[-1].startswith("c: the queries are unbalanced")
        )


def test_all_is_every_built_in_method_that_can_run(tmp_path):
    assert sorted(compare(DATA, "all", episodes=1).labels) == sorted(METHODS)
    novel = samples.save(tmp_path, DATA) / "novel.npz"
    words = ["--method", "all,mine=ridge", "--reference", "fslda", "--episodes", 1, "--json"]
    told = json.loads(command("compare", novel, *words).stdout)
    assert {row["label"] for row in told["results"]} == {*METHODS, "mine"} - {"dc", "psdc"}
    assert "left out, as they need a base split: dc, psdc" in told["notes"]


def test_the_commands_draw_save_and_reuse_episodes(tmp_path, monkeypatch):
    monkeypatch.chdir(samples.save(tmp_path, DATA))
    files = ["--novel", "novel.npz", "--base", "base.npz", "--val", "val.npz", "--json"]
    drawing = ["--sampler", "dc", "--dirichlet", 2, "--drop-small", "--way", 3, "--episodes", 4]
    outs = ["--save-episodes", "e.npz", "--out", "q.csv", "--per-class", "--shot", 2]
    first = json.loads(command("evaluate", *files, *drawing, *outs).stdout)
    options = {"sampler": "dc", "dirichlet": 2, "drop_small": True, "way": 3, "episodes": 4}
    assert first.items() >= options.items()
    assert first["accuracy"] == evaluate(DATA, shot=2, **options).accuracy
    assert len(read_csv(tmp_path / "q.csv")) == 4 * 45
    for verb, *words in (["compare"], ["psdc", "--proposals", 1]):
        for source in (["--episodes", "e.npz"], [*drawing, "--shot", 2]):
            told = json.loads(command(verb, *files, *words, *source).stdout)
            assert {row["episodes_hash"] for row in told["results"]} == {first["episodes_hash"]}
    tuned = json.loads(command("tune", *files, *drawing, "--proposals", 1).stdout)
    assert tuned.items() >= options.items()
    made = command("generate", *files, "--episodes", "e.npz", "--episode", 3, "--out", "g.npz")
    assert json.loads(made.stdout)["support"] == Episodes.load("e.npz").support[3].tolist()


@pytest.mark.parametrize(
    "words",
    [["evaluate", "--method", "dc"], ["compare", "--method", "dc"], ["tune"], ["psdc"], ["hft"],
     ["generate", "--out", "g.npz"]],
)  # fmt: skip
def test_a_command_that_needs_base_names_the_file_beside_novel(tmp_path, monkeypatch, words):
    monkeypatch.chdir(samples.save(tmp_path, DATA))
    assert (
        "base.npz lies beside novel.npz: give it as --base" in command(*words, "novel.npz").stderr
    )


def test_an_output_never_replaces_an_input(tmp_path, monkeypatch):
    monkeypatch.chdir(samples.save(tmp_path, DATA))
    Episodes.sample(DATA.novel, 2).save("e.npz")
    (tmp_path / "made").mkdir()
    fastfsl.generate(DATA, "dc").save("made/novel.npz")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.npz")}
    for *words, message in [
        ["evaluate", ".", "--save-episodes", "novel.npz", "that fastfsl wrote"],
        ["evaluate", ".", "--episodes", "e.npz", "--save-episodes", "e.npz", "both an input"],
        ["generate", "made/novel.npz", "--out", "made/novel.npz", "both an input"],
        ["generate", "made", "--base", "base.npz", "--out", "made/novel.npz", "both an input"],
    ]:
        assert message in command(*words).stderr
    assert before == {file: file.read_bytes() for file in tmp_path.rglob("*.npz")}
