"""Elementary functions on vectors, right to about 1e-15: reduce the range, then a polynomial."""

import math

import numpy as np

from orthoecho.core.compiled.jit import inline
from orthoecho.core.compiled.vector import (
    LANES,
    Vector,
    at_least,
    at_most,
    binary_exponent,
    nearest,
    power_of_two,
    splat,
    square_root,
    with_lane,
)

# Chebyshev interpolants, lowest power first.
# sin(πr)/r in r², for |r| ≤ ½:
_SINE = (
    3.1415926535897927, -5.1677127800497855, 2.5501640398618677, -0.599264528825224,
    0.08214587881631043, -0.0073703643265304155, 0.0004659870158043378, -2.113362735205297e-05,
)  # fmt: skip
# 2^r in r, for |r| ≤ ½:
_EXP2 = (
    1.0, 0.6931471805599453, 0.24022650695910158, 0.055504108664821625, 0.009618129107587256,
    0.001333355814640647, 0.00015403530463724353, 1.5252733841556773e-05, 1.3215432535912375e-06,
    1.0178057087733941e-07, 7.074194297288521e-09, 4.4558179083360645e-10,
)  # fmt: skip
# log₂(m)/s in s², where s = (m − 1)/(m + 1) and √½ ≤ m ≤ √2:
_LOG2 = (
    2.885390081777927, 0.9617966939243345, 0.5770780172463286, 0.4121984020482752,
    0.32061638813224547, 0.2614442493522915, 0.2429160853987535,
)  # fmt: skip
_LOG2_E = math.log2(math.e)
_SQRT_2 = math.sqrt(2)
_LARGEST_EXPONENT = 1020.0


@inline
def _polynomial(coefficients: tuple[float, ...], x: Vector) -> Vector:
    total = splat(coefficients[-1])
    for power in range(len(coefficients) - 2, -1, -1):
        total = total * x + coefficients[power]
    return total


@inline
def sine_pi(r: Vector) -> Vector:
    """sin(πr), for |r| ≤ ½."""
    return r * _polynomial(_SINE, r * r)


@inline
def exp2(x: Vector) -> Vector:
    """2ˣ, saturating at 2^±1020."""
    x = at_most(at_least(x, -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    whole = nearest(x)
    return power_of_two(whole) * _polynomial(_EXP2, x - whole)


@inline
def log2(x: Vector) -> Vector:
    """log₂ x, saturating at ±1020."""
    x = at_most(at_least(x, 2.0**-_LARGEST_EXPONENT), 2.0**_LARGEST_EXPONENT)
    whole = binary_exponent(x * _SQRT_2)
    scale = power_of_two(whole)
    ratio = (x - scale) / (x + scale)
    return whole + ratio * _polynomial(_LOG2, ratio * ratio)


@inline
def begin_tanh(x: Vector) -> Vector:
    """e²ˣ."""
    return exp2(x * (2.0 * _LOG2_E))


@inline
def finish_tanh(begun: Vector) -> Vector:
    """tanh x from e²ˣ."""
    return 1.0 - 2.0 / (begun + 1.0)


@inline
def _scramble(key: int, counter: int) -> np.uint64:
    """The output of the SplitMix64 generator at a given position."""
    bits = np.uint64(key) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def gaussian(key: int, counter: int) -> Vector:
    """Standard normal numbers ``counter`` to ``counter + 7`` of the sequence named by ``key``.

    They depend on their position alone, so a run may be cut anywhere. Box-Muller, on the two
    halves of one hash.
    """
    radial, angular = splat(0.0), splat(0.0)
    for index in range(LANES):
        bits = _scramble(key, counter + index)
        radial = with_lane(radial, index, np.float64(np.uint32(bits >> np.uint64(32))))
        angular = with_lane(angular, index, np.float64(np.uint32(bits & np.uint64(0xFFFFFFFF))))
    radius = square_root(log2((radial + 0.5) * 2.0**-32) * (-2.0 / _LOG2_E))
    return radius * sine_pi((angular + 0.5) * 2.0**-32 - 0.5)
