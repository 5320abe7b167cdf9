"""`bound` and `seed` in the Python package."""

import pickle

import castnn
import numpy as np
import pytest

from harness.data_sizes import BOUND_EXCEEDED, text_model

QUICK = {"target": "generic", "options": ["--cxxflags=-O0"]}
NOISE = text_model("""(int64 n) => (float[] y) {
    ramp = Range(zero, n, one)  noise = RandomNormalLike<dtype = 1>(ramp)  y = Squeeze(noise) }""")

pytestmark = pytest.mark.usefixtures("own_cache")


def test_messages_name_the_argument():
    with pytest.raises(castnn.CompileError, match=r'bound=N, .* bound=\{"ramp": N\}'):
        castnn.compile(NOISE, **QUICK)
    model = castnn.compile(NOISE, bound={"ramp": 5}, **QUICK)
    assert [model(n)[0].shape for n in (5, 1, 0)] == [(5,), (), (0,)]
    with pytest.raises(castnn.RunError, match="a larger `bound`") as failure:
        model(6)
    assert failure.value.status == BOUND_EXCEEDED


def test_a_seed_decides_the_numbers_and_each_call_draws_anew():
    model = castnn.compile(NOISE, bound=8, seed=3, **QUICK)
    first, second = model(8)[0], model(8)[0]
    assert not np.array_equal(first, second)
    for same in (castnn.load(model.folder, seed=3), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(same(8)[0], first)
    assert not np.array_equal(castnn.load(model.folder)(8)[0], first)
