"""What only shows in a process of its own: forks, signals and a missing extension."""

import os
import subprocess
import sys
import textwrap

import pytest

from fastfsl import evaluate
from fastfsl.evaluation import progress
from fastfsl.evaluation.predictor import Predictor
from fastfsl.ops import native

needs_kernels = pytest.mark.skipif(native.kernels is None, reason="the kernels were not built")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run(program):
    command = [sys.executable, "-c", textwrap.dedent(program)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done


@needs_posix
def test_it_survives_fork():
    done = run("""
        import multiprocessing, torch, fastfsl
        def accuracy(method):
            return fastfsl.evaluate(method=method, episodes=20, device="cpu").accuracy
        torch.set_num_threads(2)
        expected = [accuracy("clda"), accuracy("psdc")]
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(accuracy, ["clda", "psdc"]) == expected)
    """)
    assert done.stdout == "True\n"


@needs_posix
@needs_kernels
def test_ctrl_c_stops_a_kernel_in_the_middle_of_a_fit():
    # With a tolerance that is never met, one launch would run for many minutes.
    done = run("""
        import os, signal, threading, torch, fastfsl
        from fastfsl.ops import logistic
        solver = logistic.Solver
        logistic.Solver = lambda *given: solver(*given, tolerance=0, max_steps=10**9)
        x = torch.randn(4, 3000, 200) @ torch.logspace(0, 7, 200).diag() @ torch.randn(200, 200)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            fastfsl.ops.fit_logistic(x, torch.arange(3000).remainder(50).expand(4, -1), 1e9)
        except KeyboardInterrupt as stop:
            while stop.__traceback__.tb_next:
                stop.__traceback__ = stop.__traceback__.tb_next
            print(stop.__traceback__.tb_frame.f_code.co_name)
    """)
    assert done.stdout == "launch\n"


def test_a_missing_extension_warns_once_and_native_never_falls_back():
    done = run("""
        import sys, warnings
        sys.modules["_fastfsl"] = None
        warnings.simplefilter("always")
        import fastfsl
        for _ in range(2):
            print(fastfsl.evaluate(episodes=5, device="cpu").backend)
        print(fastfsl.info()["instruction_set"])
        try:
            fastfsl.evaluate(episodes=5, backend="native")
        except ValueError as error:
            print("pip install ." in str(error))
    """)
    assert done.stdout.split() == ["torch-cpu", "torch-cpu", "None", "True"]
    assert done.stderr.count("native kernels are not installed") == 1


def test_it_leaves_the_callers_linear_algebra_working():
    # Any call of torch.set_num_threads breaks this inverse, in builds of torch with MKL.
    done = run("""
        import torch, fastfsl
        fastfsl.evaluate(episodes=5)
        a = torch.randn(8, 512, 512) + 50 * torch.eye(512)
        print(torch.allclose(torch.linalg.inv(a) @ a, torch.eye(512), atol=1e-3))
    """)
    assert done.stdout == "True\n"


@pytest.mark.parametrize(
    "lowering",
    ['torch.set_float32_matmul_precision("medium")', 'matmul.fp32_precision = "bf16"'],
)
def test_the_callers_matmul_precision_changes_no_result_and_is_kept(lowering):
    done = run(f"""
        import torch, fastfsl
        matmul = torch.backends.mkldnn.matmul
        def predictions():
            return fastfsl.evaluate(shot=5, episodes=300, backend="torch", device="cpu").predictions
        {lowering}
        lowered, kept = predictions(), matmul.fp32_precision
        torch.set_float32_matmul_precision("highest")
        print(kept, torch.equal(lowered, predictions()))
    """)
    assert done.stdout == "bf16 True\n"


def test_help_does_not_import_torch():
    assert run("import sys, fastfsl.cli; print('torch' in sys.modules)").stdout == "False\n"


@needs_kernels
def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("FASTFSL_ISA", "mmx")
    with pytest.raises(ValueError, match=r"FASTFSL_ISA=mmx.*baseline"):
        evaluate(episodes=1)


@pytest.mark.parametrize(("terminal", "sign"), [(False, "clda: 4 of 6 episodes"), (True, "4/6")])
def test_progress_goes_to_stderr(monkeypatch, capsys, terminal, sign):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)
    monkeypatch.setattr(Predictor, "chunk_size", lambda self, episodes: 2)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    evaluate(episodes=6)
    out, err = capsys.readouterr()
    assert out == ""
    assert sign in err
    evaluate(episodes=6, progress=False)
    assert capsys.readouterr() == ("", "")
