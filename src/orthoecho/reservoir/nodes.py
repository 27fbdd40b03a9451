"""The nonlinear function f of a delay reservoir, and its fixed points."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
from numba.extending import intrinsic
from scipy.optimize import brentq

from orthoecho.arrays import Floats
from orthoecho.checks import check_choice, check_number
from orthoecho.compiled.elementary import begin_tanh, exp2, finish_tanh, log2, sine_pi
from orthoecho.compiled.jit import ByType, kernel
from orthoecho.compiled.vector import (
    LANES,
    Vector,
    absolute,
    lane,
    load,
    nearest,
    padded,
    store,
    with_lane,
)

Node: TypeAlias = Any
NodeFunction: TypeAlias = Callable[[float], float]

_SEARCH_POINTS = 2001
_SLOPE_STEP = 1e-6
# Up to here, repeated multiplication beats a logarithm and an exponential.
_LARGEST_WHOLE_EXPONENT = 12


# f comes in two halves, which the kernel runs as separate loops: the processor overlaps many
# short chains of dependent operations far better than a few long ones.
@ByType
def _first_halves(node: Node, z: Vector) -> Vector:
    raise NotImplementedError


@ByType
def _second_halves(node: Node, begun: Vector) -> Vector:
    raise NotImplementedError


begin_response, finish_response = _first_halves.call, _second_halves.call


class Ikeda(NamedTuple):
    """f(z) = β sin²(z + φ)."""

    beta: float
    phi: float


@_first_halves.register(Ikeda)
def _begin_ikeda(node: Ikeda, z: Vector) -> Vector:
    # sin²(πt) = ½ + ½ sin(2π(|r| − ¼)), where r is t less the nearest whole number.
    half_turns = z * (1 / math.pi) + node.phi * (1 / math.pi)
    return 2.0 * absolute(half_turns - nearest(half_turns)) - 0.5


@_second_halves.register(Ikeda)
def _finish_ikeda(node: Ikeda, begun: Vector) -> Vector:
    return (0.5 * node.beta) * sine_pi(begun) + 0.5 * node.beta


class MackeyGlass(NamedTuple):
    """f(z) = β (z + φ) / (1 + |z + φ|^p)."""

    beta: float
    phi: float
    exponent: float
    whole_exponent: int  # 0 where p needs the general power.


@_first_halves.register(MackeyGlass)
def _begin_mackey_glass(node: MackeyGlass, z: Vector) -> Vector:
    return z + node.phi


@_second_halves.register(MackeyGlass)
def _finish_mackey_glass(node: MackeyGlass, begun: Vector) -> Vector:
    power = size = absolute(begun)
    if node.whole_exponent == 0:
        power = exp2(log2(size) * node.exponent)
    for _ in range(1, node.whole_exponent):
        power = power * size
    return node.beta * begun / (1.0 + power)


class Tanh(NamedTuple):
    """f(z) = β tanh(z + φ)."""

    beta: float
    phi: float


@_first_halves.register(Tanh)
def _begin_tanh(node: Tanh, z: Vector) -> Vector:
    return begin_tanh(z + node.phi)


@_second_halves.register(Tanh)
def _finish_tanh(node: Tanh, begun: Vector) -> Vector:
    return node.beta * finish_tanh(begun)


class Custom(NamedTuple):
    """f(z) = β g(z + φ). g is called by address, so the cached kernel serves every g."""

    beta: float
    phi: float
    address: int


@intrinsic
def _call_address(typing_context: Any, address: Any, argument: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_function_pointer_type(
            numba.types.ExternalFunctionPointer(numba.float64(numba.float64), None)
        )
        return builder.call(builder.inttoptr(values[0], kind), [values[1]])

    return numba.float64(numba.int64, numba.float64), emit


@_first_halves.register(Custom)
def _begin_custom(node: Custom, z: Vector) -> Vector:
    for index in range(LANES):
        z = with_lane(z, index, _call_address(node.address, lane(z, index) + node.phi))
    return z


@_second_halves.register(Custom)
def _finish_custom(node: Custom, begun: Vector) -> Vector:
    return node.beta * begun


@cache  # Also keeps the code behind each address alive.
def _compile(function: NodeFunction) -> Any:
    def call_ufunc(z: float) -> float:
        return function(z)

    source = getattr(function, "py_func", function)
    try:
        return numba.cfunc("float64(float64)", error_model="numpy")(
            source if hasattr(source, "__code__") else call_ufunc
        )
    except (numba.core.errors.NumbaError, TypeError) as error:
        raise ValueError(
            "The node function could not be compiled: it must take one float, return one float, "
            "and use only arithmetic and the math or NumPy functions that Numba supports."
        ) from error


def make_node(kind: str | NodeFunction, beta: float, phi: float, exponent: float) -> Node:
    """Build the compiled form of a named node or of a user's function."""
    beta, phi = float(beta), float(phi)
    if callable(kind):
        return Custom(beta, phi, _compile(kind).address)
    if kind == "mackey_glass":
        is_small_whole = exponent == round(exponent) and exponent <= _LARGEST_WHOLE_EXPONENT
        return MackeyGlass(beta, phi, float(exponent), round(exponent) if is_small_whole else 0)
    return {"ikeda": Ikeda, "tanh": Tanh}[kind](beta, phi)


def checked_node(kind: str | NodeFunction, beta: float, phi: float | str, exponent: float) -> Node:
    """``make_node`` for settings as users give them, where φ may be "auto"."""
    if not callable(kind):
        check_choice("node", kind, ("ikeda", "mackey_glass", "tanh"))
    check_number("beta", beta)
    check_number("phi", phi, also=["auto"])
    check_number("exponent", exponent, 0, above=True)
    phase = steepest_phase(kind, beta) if isinstance(phi, str) else phi
    return make_node(kind, beta, phase, exponent)


def steepest_phase(kind: str | NodeFunction, beta: float) -> float:
    """The φ at which the node rests on its steepest point, so that β is the loop gain."""
    return math.pi / 4 - beta / 2 if kind == "ikeda" else 0.0


@kernel
def _respond_in_place(node: Node, values: Floats) -> None:
    for index in range(0, len(values), LANES):
        store(values, index, finish_response(node, begin_response(node, load(values, index))))


def response(node: Node, z: Floats | float) -> Floats:
    """Evaluate f on an array."""
    values = np.zeros(padded(np.size(z)))
    values[: np.size(z)] = np.ravel(z)
    _respond_in_place(node, values)
    return values[: np.size(z)].reshape(np.shape(z))


def slope(node: Node, z: Floats | float) -> Floats:
    """Evaluate f′ by a central difference."""
    return (response(node, z + _SLOPE_STEP) - response(node, z - _SLOPE_STEP)) / (2 * _SLOPE_STEP)


@lru_cache(maxsize=1024, typed=True)
def rest_slope(node: Node, rest: float) -> float:
    """f′ at a rest value."""
    return float(slope(node, rest))


class FixedPoint(NamedTuple):
    """A solution of x = f(x). With a long delay it is stable where |f′| < 1."""

    value: float
    slope: float
    stable: bool


def fixed_points(node: Node) -> list[FixedPoint]:
    """Find where f crosses the diagonal, in rising order."""
    # A bounded f has its fixed points within its bound. Widen the search for any other.
    reach = abs(node.beta) + 1.0
    for grid in (
        reach * np.linspace(-1, 1, _SEARCH_POINTS),
        np.sinh(np.linspace(-15, 15, 10 * _SEARCH_POINTS + 1)),
    ):
        signs = np.sign(response(node, grid) - grid)
        values = grid[signs == 0].tolist() + [
            brentq(lambda x: response(node, x) - x, grid[i], grid[i + 1], xtol=1e-17, rtol=1e-15)
            for i in np.flatnonzero(signs[:-1] * signs[1:] < 0)
        ]
        if values:
            break
    values.sort(key=abs)
    slopes = slope(node, np.array(values)).tolist()
    return sorted(FixedPoint(x, s, abs(s) < 1) for x, s in zip(values, slopes, strict=True))


@lru_cache(maxsize=1024, typed=True)
def rest_value(node: Node) -> float:
    """The fixed point with the smallest |f′|, stable or not; of equals, the nearest to zero."""
    points = fixed_points(node)
    if not points:
        raise ValueError(
            "The node has no fixed point x = f(x) to rest at: lower beta or change phi."
        )
    return min(points, key=lambda p: (round(abs(p.slope), 7), round(abs(p.value), 9))).value
