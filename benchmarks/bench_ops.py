import pytest

from benchmarks.op_cases import OP_CASES
from benchmarks.timing import seconds


@pytest.mark.parametrize("contender", ["native", "torch", "obvious"])
@pytest.mark.parametrize("op", OP_CASES)
def test_op(benchmark, data, device, op, contender):
    case = OP_CASES[op](data, device)
    benchmark.group = f"{op}, {case.size}, {data.name}"
    benchmark(seconds, lambda: case.call(contender))  # which waits for a GPU to finish
