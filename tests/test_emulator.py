"""The emulator refuses what a GPU would, and shows the faults that it is there to show."""

import os
import shutil
import subprocess
import sys

import emulator
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fastfsl.ops import topk_nearest

pytestmark = pytest.mark.skipif(not emulator.AVAILABLE, reason="needs g++ on Linux")


@pytest.mark.parametrize(
    ("blocks", "threads", "shared", "opt_in", "waiting", "refusal"),
    [
        (2, 1024, 64 << 10, 64 << 10, 1024, None),
        (1, 1056, 64, 64, 0, b"threads in a block"),
        (0, 32, 64, 64, 0, b"grid size"),
        (2**31, 32, 64, 64, 0, b"grid size"),
        (1, 32, 50_001, 50_000, 0, b"than was opted into"),
        (1, 32, 64, (64 << 10) + 1, 0, b"than the device has"),
        (1, 64, 64, 64, 32, b"diverged"),
        (1, 32, 64, 64, 7, b"diverged"),
    ],
)
def test_launch_limits(monkeypatch, blocks, threads, shared, opt_in, waiting, refusal):
    library = emulator.use("emulator-backward", monkeypatch)
    error = library.emulator_try(blocks, threads, shared, opt_in, waiting)
    assert error is None if refusal is None else refusal in error


def planted(folder, file, right, wrong):
    """The emulator, built from kernels with one fault."""
    source = shutil.copytree(emulator.SOURCE, folder / "csrc")
    text = (source / file).read_text()
    assert text.count(right) == 1
    (source / file).write_text(text.replace(right, wrong))
    return emulator.build(source, folder, "-O0")


@pytest.mark.skipif(emulator.SANITIZED, reason="needs no sanitizer")
def test_it_catches_a_removed_barrier(tmp_path, monkeypatch, rng):
    barrier = "left, b_rows, width, out);\n    }\n    sync();"
    faulty = planted(tmp_path, "cuda/team.h", barrier, barrier.removesuffix("sync();"))
    points, centres = rng.normal(size=(2, 50, 7)).astype(np.float32)

    def is_right(gpu, library):
        emulator.use(gpu, monkeypatch, library)
        nearest = topk_nearest(points, centres, 1, backend="native")[1]
        return np.array_equal(nearest[:, 0], cdist(points, centres).argmin(1))

    assert all(is_right(gpu, None) for gpu in emulator.GPUS)
    assert not all(is_right(gpu, faulty) for gpu in emulator.GPUS)


@pytest.mark.skipif(not emulator.SANITIZED, reason="needs AddressSanitizer; see .ci/run")
def test_it_catches_an_index_out_of_bounds(tmp_path):
    # One row too few, in the middle of shared memory: the spill lands in another valid array.
    array = "squares_(arena.matrix<float>(kPerItem"
    faulty = planted(tmp_path, "kernels/topk.h", array, f"{array} - 1")
    program = (
        "import emulator, fastfsl, pytest, torch;"
        f"emulator.use('emulator-forward', pytest.MonkeyPatch(), {str(faulty)!r});"
        "fastfsl.ops.topk_nearest(torch.randn(60, 3), torch.randn(5, 3), 1)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, env=environment)
    assert b"AddressSanitizer: use-after-poison" in done.stderr
    assert b"pair_tile" in done.stderr
