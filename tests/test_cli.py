import json
import subprocess
import sys

import pytest
import samples
from typer.testing import CliRunner

import fastfsl
from fastfsl.cli import app


def command(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture
def folder(tmp_path):
    return samples.save(tmp_path, samples.dataset())


def test_it_gives_what_python_gives(folder):
    task = {"way": 3, "shot": 2, "query": 4, "episodes": 9, "seed": 3, "split": "val"}
    options = [f"--{name}={value}" for name, value in task.items()]
    options += ["--set", "samples=20", "--set", "beta=.7", "--set", "prototypes=False"]
    told = json.loads(command("evaluate", folder, "--method", "psdc", "--json", *options).stdout)
    method = fastfsl.PSDC(samples=20, beta=0.7, prototypes=False)
    expected = fastfsl.evaluate(folder, method, **task).to_dict()
    assert {**told, "seconds": 0} == {**expected, "seconds": 0}


def test_as_a_module_with_no_data():
    words = [sys.executable, "-m", "fastfsl", "evaluate", "--episodes", "50"]
    (line,) = subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()
    assert line.startswith("clda, 5-way 1-shot, 50 novel episodes: ")
    assert "bundled" in line


def test_a_method_from_a_file(folder):
    (folder / "mine.py").write_text(
        "from __future__ import annotations\n"
        "import dataclasses, fastfsl\n"
        "@dataclasses.dataclass(frozen=True)\n"
        "class Mine(fastfsl.Method):\n"
        "    sign: float = 1\n"
        "    def fit(self, state, support):\n"
        "        means = support.class_means()\n"
        "        return fastfsl.Head(self.sign * means, -self.sign * means.square().sum(2) / 2)\n"
    )
    words = ["evaluate", folder, "--method", f"{folder}/mine.py:Mine", "--episodes", 20, "--json"]
    expected = fastfsl.evaluate(folder, "prototypes", episodes=20).accuracy
    assert json.loads(command(*words).stdout)["accuracy"] == expected
    assert json.loads(command(*words, "--set", "sign=-1").stdout)["accuracy"] < 0.15


def test_info():
    assert json.loads(command("info", "--json").stdout) == fastfsl.info()
    assert f"version             {fastfsl.__version__}\n" in command("info").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--method", "maml"], "Unknown method 'maml'"),
        (["--method", "none.py:X"], "no file none.py"),
        (["--shot", "99"], "class 'novel0' has 40"),
        (
            ["--set", "k=3"],
            "clda has no setting 'k'. It has: beta, whitening, pull, temperature, ridge",
        ),
        (["--set", "beta"], "NAME=VALUE"),
        (["--set", "beta=0,5"], "beta must be a number, but is '0,5'"),
        (["--device", "tpu"], "Cannot use device"),
        (["--episodes", "2000000000", "--way", "8", "--query", "39"], "Lower episodes"),
    ],
)
def test_bad_input_is_one_line_on_stderr(folder, words, message):
    done = command("evaluate", folder, "--json", *words)
    assert (done.exit_code, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert message in line


def timeless(told):
    """As JSON gives it back, less the timings."""
    return json.loads(json.dumps(told), object_hook=lambda part: part | {"seconds": 0})


def report_of(*words):
    done = command(*words, "--json")
    assert done.exit_code == 0, done.stderr
    return timeless(json.loads(done.stdout))


def test_compare(folder):
    words = ["--method", "fslda,psdc(k=3, samples=9)", "--method", "a=b=clda(beta=.5)"]
    words += ["--shot", "1,2", "--shots", 4, "--episodes", 7, "--reference", "clda(beta=.5)"]
    files = ["--out", folder / "t.md", "--out", folder / "t.csv", "--plot", folder / "t.svg"]
    methods = {
        "fslda": "fslda",
        "psdc(k=3, samples=9)": fastfsl.PSDC(k=3, samples=9),
        "a=b": fastfsl.CalibratedLDA(beta=0.5),
    }
    expected = fastfsl.compare(folder, methods, reference="a=b", shot=[1, 2, 4], episodes=7)
    assert report_of("compare", folder, *words, *files, "--wide") == timeless(expected.to_dict())
    assert (folder / "t.md").read_text("utf-8").endswith(expected.to_markdown(wide=True))
    assert len(list(folder.glob("t.*"))) == 3


def test_tune_saves_what_the_other_verbs_take(folder):
    words = ["--range", "ridge=.1:9:log", "--range", "beta=fixed", "--set", "beta=1", "--moves", 2]
    words += ["--proposals", 5, "--episodes", 30, "--shot", 2, "--temperature", 0.1]
    told = report_of("tune", folder, *words, "--out", folder / "best-2.json")
    options = {"proposals": 5, "episodes": 30, "shot": 2, "temperature": 0.1, "moves": 2}
    ranges = {"ridge": (0.1, 9, "log"), "beta": None}
    expected = fastfsl.tune(folder, fastfsl.CalibratedLDA(beta=1), ranges=ranges, **options)
    assert told == timeless(expected.to_dict())
    task = [folder, "--shot", 2, "--episodes", 3, "--method"]
    assert report_of("evaluate", *task, folder / "best-2.json")["settings"] == told["settings"]
    (row,) = report_of("compare", *task, folder / "best-{shot}.json")["results"]
    assert (row["label"], row["settings"]) == ("best", told["settings"])


def test_a_tuned_method_of_a_users_file(folder):
    (folder / "own.py").write_text(
        "import dataclasses, fastfsl\n"
        "@dataclasses.dataclass(frozen=True)\n"
        "class Narrow(fastfsl.Prototypes):\n"
        "    ranges = {'columns': (1, 20)}\n"
        "    columns: int = 1\n"
        "    def transform(self, state, x):\n"
        "        return x[:, : self.columns]\n"
    )
    own, saved, quick = folder / "own.py", folder / "own.json", ["--episodes", 20]
    told = report_of(
        "tune", folder, *quick, "--proposals", 5, f"--method={own}:Narrow", "--out", saved
    )
    found = report_of("evaluate", folder, *quick, f"--method={own}:{saved}")
    assert found["settings"] == told["settings"] != {"columns": 1}


@pytest.mark.parametrize(
    ("verb", "call", "options"),
    [
        ("psdc", "run_psdc", {"proposals": 2, "val_episodes": 4, "final_temperature": 0.001}),
        ("hft", "run_hft", {"tasks": 3, "max_epochs": 12, "chunk": 4, "nodes": 2, "lr": 0.1}),
    ],
)
def test_the_papers_experiments(folder, verb, call, options):
    options = {"shots": 2, "episodes": 3, "way": 3, "query": 4, "seed": 5, **options}
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    expected = getattr(fastfsl, call)(folder, **options)
    assert report_of(verb, folder, *words, "--out", folder / "t.tex") == timeless(
        expected.to_dict()
    )
    assert (folder / "t.tex").read_text().endswith(expected.to_latex(wide=True))


def test_generate(folder):
    words = ["--method", "dc(samples=4)", "--episode", 3, "--out", folder / "rows.npz"]
    assert report_of("generate", folder, *words)["draws"] == 20
    expected = fastfsl.generate(folder, fastfsl.DC(samples=4), 3)
    assert fastfsl.load(folder / "rows.npz").novel.x.equal(expected.x)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("compare --plot nowhere/p.png", "no folder nowhere"),
        ("compare --out t.xlsx", "must end in .csv, .md, .tex, .json"),
        ("compare --shot one", "--shot takes whole numbers"),
        ("compare --method dc,dc", "Two methods are called 'dc'"),
        ("tune --out mine.json", "not a method file that fastfsl wrote"),
        ("tune --out best.txt", "must end in .json"),
        ("tune --out a.json --checkpoint a.json", "both the checkpoint and an output"),
        ("tune --range beta=1", "NAME=LOW:HIGH"),
        ("psdc --plot p.gif", "must end in .png"),
        ("hft --plot mine.png", "not a plot that fastfsl wrote"),
        ("evaluate --method none.json", "no method file none.json"),
    ],
)
def test_a_mistake_is_refused_before_the_data_is_even_read(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    for name in ("mine.json", "mine.png"):
        (tmp_path / name).write_text("{}")
    done = command(*words.split(), "no-such-data")
    assert (done.exit_code, done.stdout) == (1, "")
    assert message in done.stderr
    assert len(list(tmp_path.iterdir())) == 2
