"""The compiled powers of a long curve, against the C library's in float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_equal

import impl
from impl.engine.compiled.powers import powers
from suites.core.subjects.forms import forbidding

LARGEST = float(np.finfo("float32").max)
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 1e-45, LARGEST, -LARGEST, np.inf, -np.inf, np.nan]


@given(st.floats(2.0**-149, LARGEST, width=32).filter(lambda base: base != 1))
def test_each_power_is_within_its_stated_error(base):
    # From the subnormal numbers to the largest power of 2.
    exponents = (np.linspace(-149, 127, 5001) / np.log2(base)).astype("float32")
    exact = np.power(base, exponents.astype("float64"))
    last_place = np.spacing(exact.astype("float32")).astype("float64")
    assert (abs(powers(base, exponents) - exact) / last_place).max() <= 0.51


@pytest.mark.parametrize("base", SPECIAL)
@np.errstate(all="ignore")
def test_a_special_value_gives_what_numpy_gives(base):
    exponents = np.array([x for x in SPECIAL if x != 0.5], "float32")
    assert_equal(powers(base, exponents), np.power(np.float32(base), exponents))


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("layout", [np.transpose, np.flip, lambda x: x[::2, ::3], read_only])
def test_any_layout_gives_the_same_powers(layout):
    exponents = np.arange(-30, 30, dtype="float32").reshape(6, 10)
    assert_equal(powers(2.0, layout(exponents)), layout(np.ldexp(1.0, exponents.astype(int))))


def test_only_a_long_curve_on_the_numba_backend_is_compiled():
    schedule = impl.keras.optimizers.schedules.ExponentialDecay(1.0, 1000, 0.9)
    with forbidding("engine.compiled.powers.powers"):
        schedule(np.arange(19_999))
        with impl.use_backend("numpy"):
            schedule(np.arange(20_000))
        with pytest.raises(AssertionError):
            schedule(np.arange(20_000))
