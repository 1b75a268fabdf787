import numpy as np
import pytest
import torch
from oracles import relative_error

from fastfsl import ops
from fastfsl.ops.cholesky import sure_cholesky


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 7, 5), (2, 33, 130), (2, 80, 47)])
@pytest.mark.parametrize("centred", [False, True])
def test_it_matches_float64(engine, rng, shape, centred):
    x = rng.normal(1000, size=shape).astype(np.float32)
    rows = x.astype(np.float64) - centred * x.mean(1, keepdims=True, dtype=np.float64)
    found = engine(ops.gram_matrix, x, centred=centred)
    if rows.any():
        assert relative_error(found, rows @ rows.transpose(0, 2, 1)) < 2e-6
    else:
        assert not found.any()


def test_a_factor_is_found_or_refused_and_never_sought_for_ever():
    assert sure_cholesky(torch.zeros(1, 3, 3)).isfinite().all()
    with pytest.raises(ValueError, match="overflow"):
        sure_cholesky(torch.full((1, 3, 3), torch.nan))
