"""Runs the CUDA kernels' own source on the CPU, in place of an instruction set."""

import ctypes
import functools
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from fastfsl.ops import native

HERE = Path(__file__).parent
SOURCE = HERE.parents[1] / "csrc"
BUILT = HERE.parents[1] / "build" / "emulator"
AVAILABLE = sys.platform == "linux" and bool(shutil.which("g++") and native.kernels)
SANITIZED = "libasan" in os.environ.get("LD_PRELOAD", "")

# Whether lanes run backward; multiprocessors; shared bytes on one, for a block, and reserved.
# With Hopper's shared memory most arrays fit in it, and with Turing's many go to the workspace.
GPUS = {
    "emulator-forward": (False, (2, 228 << 10, 227 << 10, 1 << 10)),
    "emulator-backward": (True, (1, 64 << 10, 64 << 10, 0)),
}


def build(source=SOURCE, folder=BUILT, optimise="-O2"):
    """The path of the library, which is compiled unless these very files were before."""
    flags = ["-std=c++17", "-fPIC", "-fno-semantic-interposition", "-Wall", "-Wextra", "-Werror"]
    flags += [f"-I{HERE}", f"-I{source}", f"-I{source}/cuda", "-DFASTFSL_TARGET=cuda"]
    # A GPU faults on a misaligned load, and x86 may not.
    checks = ["-fsanitize=address,alignment", "-fno-sanitize-recover", "-g1"] if SANITIZED else []
    kernels = [optimise, *checks, "-Wno-unknown-pragmas", "-xc++", source / "cuda" / "launch.cu"]
    files = sorted([*source.rglob("*.h"), *source.rglob("*.cu"), *HERE.glob("*.[hc]*")])
    digest = hashlib.sha256(repr([flags, kernels, *map(Path.read_bytes, files)]).encode())
    library = folder / f"{digest.hexdigest()[:16]}.so"
    if not library.exists():
        folder.mkdir(parents=True, exist_ok=True)
        runtime, linked = (library.with_suffix(f".{os.getpid()}.{end}") for end in ("o", "new"))
        for words in (
            ["-O2", "-c", HERE / "runtime.cpp", "-o", runtime],
            ["-shared", "-Wl,-Bsymbolic", runtime, *kernels, "-o", linked],
        ):
            subprocess.run(["g++", *flags, *words], check=True, env=os.environ | {"LD_PRELOAD": ""})
        runtime.unlink()
        linked.replace(library)
    return library


@functools.cache
def load(path=None):
    library = ctypes.CDLL(str(path or build()))
    library.emulator_backend.restype = ctypes.c_void_p
    library.emulator_try.restype = ctypes.c_char_p
    return library


def use(gpu, monkeypatch, path=None):
    """Sends every native call on CPU tensors through the emulator."""
    library, (backward, attributes) = load(path), GPUS[gpu]
    ctypes.c_int.in_dll(library, "emulator_backward").value = backward
    (ctypes.c_int * 4).in_dll(library, "emulator_attributes")[:] = attributes
    capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    table = capsule(("PyCapsule_New", ctypes.pythonapi))(library.emulator_backend(), None, None)
    monkeypatch.setitem(native.tables, "cuda", table)
    monkeypatch.setattr(native, "instruction_set", lambda: "cuda")
    return library


def reading(name):
    """Of "launches" so far, or the last one's "blocks" or "stream"."""
    return ctypes.c_long.in_dll(load(), f"emulator_{name}").value
