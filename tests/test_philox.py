import numpy as np
import oracles
import pytest

from fastfsl.ops import native
from fastfsl.ops.philox import Stream, philox

# philox4x32 10, from Random123's tests/kat_vectors: counter, key, answer.
KNOWN_ANSWERS = [
    ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
    ((0xFFFFFFFF,) * 4, (0xFFFFFFFF,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
    (
        (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
        (0xA4093822, 0x299F31D0),
        (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
    ),
]


def words(engine, counters, purpose, key):
    a, b, c = engine.put(np.array(counters)).unbind(-1)
    target = native.choose(engine.backend, a.device)
    return philox(a, b, c, Stream(key[0] | key[1] << 32, purpose), target).tolist()


@pytest.mark.parametrize(("counter", "key", "answer"), KNOWN_ANSWERS)
def test_known_answers(engine, counter, key, answer):
    assert words(engine, counter[:3], counter[3], key) == list(answer)
    assert oracles.philox(counter, key) == list(answer)


def test_many_counters(engine, rng):
    counters = rng.integers(2**32, size=(4099, 3)).tolist()
    expected = [oracles.philox([*counter, 5], (7, 2**32 - 9)) for counter in counters]
    assert words(engine, counters, 5, (7, 2**32 - 9)) == expected
