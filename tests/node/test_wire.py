import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mvmpi.defaults import WIRE_NAMES
from mvmpi.node.wire import WIRES, Integers

values = arrays(np.float32, st.integers(1, 300), elements=st.floats(-1e4, 1e4, width=32))


def through(name, array):
    message = WIRES[name].encode(array)
    assert len(message) <= WIRES[name].limit(array.size)
    assert len(message) == WIRES[name].limit(array.size) or not WIRES[name].fixed
    return WIRES[name].decode(message, array.size)


def test_the_options_name_every_format():
    assert list(WIRE_NAMES) == list(WIRES)


@given(values)
def test_floats_keep_their_precision(array):
    assert through("f32", array).tobytes() == array.tobytes()
    np.testing.assert_allclose(through("f16", array), array, rtol=1e-3, atol=1e-7)


def test_float16_does_not_overflow():
    assert through("f16", np.float32([1e9, -1e9])).tolist() == [65504, -65504]


@pytest.mark.parametrize("name, levels", [("u8", 255), ("u4", 15)])
@given(values)
def test_levels_are_within_half_a_step_and_deflating_loses_nothing(name, levels, array):
    def root(x):
        return np.sign(x) * np.sqrt(np.abs(x))

    heard = through(name, array)
    assert np.abs(root(heard) - root(array)).max() <= np.ptp(root(array)) / levels / 2 + 1e-4
    assert (through(name + "z", array) == heard).all()


def test_zeros_stay_zero():
    assert through("u4", np.float32([0, 0, 9, 0])).tolist() == [0, 0, 9, 0]


@pytest.mark.parametrize(
    "bits, numbers, message",
    [(4, [1, 15, 2], b"\x1f\x20"), (8, [0, 255], b"\x00\xff"), (16, [258], b"\x02\x01")],
)
def test_integers(bits, numbers, message):
    assert Integers(bits).encode(np.float32(numbers)) == message
    assert Integers(bits).decode(message, len(numbers)).tolist() == numbers
