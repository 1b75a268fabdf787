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
    assert "synthetic" in line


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
        (["--set", "k=3"], "clda has no setting 'k'. It has: beta, whitening, ridge"),
        (["--set", "beta"], "NAME=VALUE"),
        (["--set", "beta=0,5"], "beta must be a number, but is '0,5'"),
        (["--device", "tpu"], "Cannot use device"),
        (["--episodes", "2000000000"], "Lower episodes"),
    ],
)
def test_bad_input_is_one_line_on_stderr(folder, words, message):
    done = command("evaluate", folder, "--json", *words)
    assert (done.exit_code, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert message in line
