from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import emulator
import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits

import fastfsl
from fastfsl.ops import native

SHARED = Path(__file__).parents[2] / "shared" / "data"

if not all(map(find_spec, ("timm", "torchvision"))):  # as on a GPU machine with no network
    collect_ignore = [
        f"test_{n}.py" for n in ("extract", "hft_images", "images", "pretrain", "recipes")
    ]


@dataclass(frozen=True)
class Engine:
    """One way to run the ops: takes arrays, gives NumPy arrays."""

    backend: str
    device: str = "cpu"
    emulated: bool = False

    def put(self, value):
        is_array = isinstance(value, np.ndarray | torch.Tensor)
        return torch.as_tensor(value).to(self.device) if is_array else value

    def __call__(self, op, *arguments, **options):
        out = op(*map(self.put, arguments), backend=self.backend, **options)
        return [t.cpu().numpy() for t in out] if isinstance(out, tuple) else out.cpu().numpy()

    def evaluate(self, *arguments, **options):
        return fastfsl.evaluate(*arguments, backend=self.backend, device=self.device, **options)


KERNELS = [*native.instruction_sets(), *(emulator.GPUS if emulator.AVAILABLE else [])]
TWINS = ["torch"]
if torch.cuda.is_available():
    KERNELS, TWINS = [*KERNELS, "cuda"], [*TWINS, "torch-cuda"]


def make_engine(name, monkeypatch):
    if name in TWINS:
        return Engine("torch", "cuda" if name == "torch-cuda" else "cpu")
    if name in emulator.GPUS:
        emulator.use(name, monkeypatch)
    elif name != "cuda":
        monkeypatch.setenv("FASTFSL_ISA", name)
    # All ones is NaN, which shows a kernel that reads workspace it never wrote.
    allocate = native.Target.allocate
    monkeypatch.setattr(native.Target, "allocate", lambda *given: allocate(*given).fill_(255))
    return Engine("native", "cuda" if name == "cuda" else "cpu", name in emulator.GPUS)


@pytest.fixture(params=[*TWINS, *KERNELS])
def engine(request, monkeypatch):
    return make_engine(request.param, monkeypatch)


@pytest.fixture(params=KERNELS)
def kernels(request, monkeypatch):
    """The native engines alone."""
    return make_engine(request.param, monkeypatch)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def one_thread():
    """For tiny networks, whose threads would mostly wait for each other on a busy machine."""
    with threadpool_limits(1):
        yield


@pytest.fixture(params=["cifar-fs-resnet18", "cifar-fs-conv4", "caltech101-dinov2"])
def bank(request):
    """A folder of real features."""
    if not (SHARED / request.param).is_dir():
        pytest.skip("the real feature banks are not beside the checkout")
    return SHARED / request.param
