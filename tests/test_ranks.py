"""Scale-out, with real processes and gloo."""

import json
import os

import launching
import pytest
import samples

from fastfsl import PSDC, evaluate

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and a loopback name")


def test_the_command_under_torchrun_prints_one_result(tmp_path):
    folder = samples.save(tmp_path, samples.dataset())
    words = ["--method", "psdc", "--set", "samples=20", "--episodes", 41, "--device", "cpu"]
    done = launching.torchrun(2, "-m", "fastfsl", "evaluate", folder, "--json", *words)
    assert done.returncode == 0, done.stderr
    expected = evaluate(folder, PSDC(samples=20), episodes=41, device="cpu").to_dict()
    assert json.loads(done.stdout) | {"seconds": 0} == expected | {"seconds": 0}


@pytest.mark.parametrize("count", [2, 3])
def test_ranks_share_the_work_and_all_get_one_processs_result(count):
    program = """
        import functools, json, os, samples, torch, fastfsl
        from fastfsl.evaluation.predictor import Predictor
        rank, sizes, predict = int(os.environ["RANK"]), [], Predictor._predict
        Predictor._predict = lambda *a: sizes.append(a[2].stop - a[2].start) or predict(*a)
        Predictor.chunk_size = lambda self, episodes: 4 + rank
        run = functools.partial(fastfsl.evaluate, samples.dataset(), device="cpu")
        for method, episodes in [(fastfsl.PSDC(samples=20), 31), ("clda", 1), ("fslda", 60)]:
            alone = run(method, shot=2, episodes=episodes)
            sizes.clear()
            shared = run(method, shot=2, episodes=episodes, distributed=True)
            assert torch.equal(shared.predictions, alone.predictions)
            assert torch.equal(shared.per_episode, alone.per_episode)
        print(sum(sizes))
        if rank == 0:
            run(episodes=5)  # must not wait for the others
    """
    for status, out, err in launching.ranks(count, program):
        assert status == 0, err
        assert int(out) == 60 // count


def test_a_failure_or_a_difference_reaches_every_rank_and_leaves_them_in_step():
    program = """
        import os, samples, torch, fastfsl
        rank = int(os.environ["RANK"])
        class Fails(fastfsl.Prototypes):
            def fit(self, state, support):
                return super().fit(state, support) if rank == 0 else 1 / 0
        for odd in [
            {"method": Fails},
            {"data": "nowhere" if rank else samples.dataset()},
            {"data": samples.dataset(change=lambda x: x + rank)},
            {"seed": rank},
            {"shot": 1 + rank},
            {"method": fastfsl.FSLDA(floor=1 + rank)},
            {},
        ]:
            usual = {"data": samples.dataset(), "episodes": 6, "device": "cpu"}
            try:
                print(fastfsl.evaluate(**usual | odd, distributed=True).accuracy)
            except Exception as error:
                print(error)
    """
    first, second = (out.splitlines() for _, out, _ in launching.ranks(2, program))
    assert first[:2] == [f"Rank 1 failed: {line}" for line in second[:2]]
    assert second[:2] == ["division by zero", "There is no file or folder nowhere."]
    assert first[2:] == second[2:]
    differences = [line.split(":")[0].split()[-1] for line in first[2:6]]
    assert differences == ["features", "seed", "episodes", "method"]
    assert float(first[6]) == evaluate(samples.dataset(), episodes=6, device="cpu").accuracy


@pytest.mark.parametrize(("count", "fate"), [(3, "SIGKILL"), (2, "SIGSTOP")])
def test_a_lost_rank_is_an_error(count, fate):
    program = f"""
        import os, signal
        from fastfsl.cli import app
        from fastfsl.evaluation.predictor import Predictor
        if os.environ["RANK"] == "{count - 1}":
            Predictor._predict = lambda *given: os.kill(os.getpid(), signal.{fate})
        app(["evaluate", "--episodes", "30", "--device", "cpu"])
    """
    patience = "5" if fate == "SIGSTOP" else "600"
    for status, out, err in launching.ranks(count, program, -1, FASTFSL_RANK_TIMEOUT=patience):
        assert (status, out) == (1, "")
        assert "Error: Another rank was lost" in err
        assert "Traceback" not in err


def test_an_error_that_only_one_rank_knows_of_is_printed_there():
    program = """
        import os
        from fastfsl.cli import app
        app(["evaluate", "--device", "cpu", "--method", "maml" + os.environ["RANK"]])
    """
    for rank, (status, _, err) in enumerate(launching.ranks(2, program)):
        assert status == 1
        assert f"Unknown method 'maml{rank}'" in err


def test_without_a_launcher_it_says_so():
    with pytest.raises(ValueError, match="Start the program with torchrun"):
        evaluate(episodes=1, distributed=True)
