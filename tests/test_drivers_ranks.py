"""The drivers on two ranks, with real processes and gloo."""

import json
import os

import launching
import pytest
import samples

from fastfsl import tune

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and a loopback name")


def test_every_rank_gets_one_processs_report_and_a_resumed_run_stays_in_step(tmp_path):
    program = """
        import json, os, samples, fastfsl
        from fastfsl.drivers.scores import Scores
        data, rank = samples.dataset(), os.environ["RANK"]
        def told(call, *given, **options):
            report = call(data, *given, way=3, device="cpu", **options).to_dict()
            return json.loads(json.dumps(report), object_hook=lambda part: part | {"seconds": 0})
        def same(*given, **options):
            assert told(*given, distributed=True, **options) == told(*given, **options), given
        same(fastfsl.compare, ["clda", fastfsl.FineTune(9, "random")], shot=[1, 2], episodes=11)
        same(fastfsl.run_psdc, shots=2, proposals=3, episodes=5)
        for tasks in (1, 5):
            same(fastfsl.run_hft, shots=2, tasks=tasks, episodes=3, max_epochs=20, chunk=10)

        # As on two machines, rank 1 cannot see rank 0's file.
        search = {"proposals": 9, "episodes": 200}
        kept = {"checkpoint": f"{os.environ['FOLDER']}/{rank}.json", "distributed": True, **search}
        score, calls = Scores._score, []
        Scores._score = lambda *a: calls.append(a) or 1 / (len(calls) != 6) and score(*a)
        try:
            told(fastfsl.tune, **kept)
        except ZeroDivisionError:
            print("stopped")
        assert told(fastfsl.tune, **kept) == told(fastfsl.tune, **search)
    """
    for status, out, err in launching.ranks(2, program, FOLDER=str(tmp_path)):
        assert (status, out) == (0, "stopped\n"), err
    assert [file.name for file in tmp_path.iterdir()] == ["0.json"]


def test_under_torchrun_one_rank_prints_and_writes(tmp_path):
    folder = samples.save(tmp_path, samples.dataset())
    words = ["--proposals=5", "--episodes=40", "--device=cpu", "--json", "--out", folder / "t.json"]
    done = launching.torchrun(2, "-m", "fastfsl", "tune", folder, *words)
    assert done.returncode == 0, done.stderr
    expected = tune(folder, proposals=5, episodes=40, device="cpu").to_dict()
    assert json.loads(done.stdout) | {"seconds": 0} == expected | {"seconds": 0}
    assert json.loads((folder / "t.json").read_text())["settings"] == expected["settings"]
