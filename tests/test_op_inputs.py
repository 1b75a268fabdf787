"""What every op promises about the tensors that it is given."""

import numpy as np
import pytest
import torch

from fastfsl import ops

LABELS = torch.arange(12).remainder(3).expand(2, 12)
# Each takes one tensor [2, 3, 4, 5].
CALLS = {
    "precision": lambda x, **how: ops.shrinkage_precision(x, **how),
    "topk": lambda x, **how: ops.topk_nearest(x[0, 0], x[1, 1], 2, **how)[0],
    "gaussian": lambda x, **how: ops.sample_gaussian(
        x[0, 0], torch.eye(5, dtype=x.dtype, device=x.device).expand(4, 5, 5), 3, **how
    ),
    "logistic": lambda x, **how: ops.fit_logistic(x.flatten(1, 2), LABELS, **how)[0],
}
DISGUISES = {
    "strided": lambda x: x.repeat_interleave(2, 3)[..., ::2],
    "transposed": lambda x: x.mT.contiguous().mT,
    "misaligned": lambda x: torch.cat([x.new_zeros(1), x.flatten()])[1:].view_as(x),
    "float16": lambda x: x.half(),
    "bfloat16": lambda x: x.bfloat16(),
    "with grad": lambda x: x.clone().requires_grad_(),
    "lazily negated": lambda x: torch.complex(x, -x).conj().imag,
}


@pytest.fixture(params=CALLS)
def call(request):
    return CALLS[request.param]


@pytest.fixture
def x(rng):
    return torch.tensor(rng.normal(size=(2, 3, 4, 5))).bfloat16().float()


@pytest.mark.parametrize("disguise", DISGUISES)
def test_layout_and_type_change_nothing(engine, call, x, disguise):
    x, before = engine.put(x), x.clone()
    found = engine(call, DISGUISES[disguise](x))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, engine(call, x), atol=1e-6)
    assert torch.equal(x.cpu(), before)


def test_float64_is_never_narrowed(call, x):
    wide = call(x.double())
    assert wide.dtype == torch.float64
    torch.testing.assert_close(wide.float(), call(x, backend="torch"), atol=1e-3, rtol=0)
    with pytest.raises(ValueError, match="float64"):
        call(x.double(), backend="native")


def test_the_callers_modes_change_nothing(engine, call, x):
    expected = engine(call, x)
    with torch.autocast(engine.device, torch.bfloat16), torch.inference_mode():
        np.testing.assert_array_equal(engine(call, x.clone()), expected)


@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "NaN at row 2"), (-np.inf, "infinity at row 2"), (1e30, "limit")],
)
def test_values_that_are_not_finite_are_refused(call, x, value, message):
    x[0, 0, 2, 1] = value
    with pytest.raises(ValueError, match=message):
        call(x)


def test_unknown_backend(call, x):
    with pytest.raises(ValueError, match="auto, native, torch"):
        call(x, backend="fast")
