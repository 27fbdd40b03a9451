"""The nonlinear function f of a delay reservoir, and its fixed points."""

import math
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.checks import check_choice, check_number
from orthoecho.core.compiled.elementary import begin_tanh, exp2, finish_tanh, log2, sine_pi
from orthoecho.core.compiled.jit import kernel, method
from orthoecho.core.compiled.vector import (
    LANES,
    Vector,
    absolute,
    call_address,
    lane,
    load,
    nearest,
    padded,
    store,
    with_lane,
)
from orthoecho.stages.user_nodes import NodeFunction, UserNode

_NEAR_GRID, _WIDE_GRID = np.linspace(-1, 1, 2001), np.sinh(np.linspace(-15, 15, 20_011))
_SLOPE_STEP = 1e-6
# Up to here, repeated multiplication beats a logarithm and an exponential.
_LARGEST_WHOLE_EXPONENT = 12


class _Settings(NamedTuple):
    beta: float
    phi: float
    exponent: float = 1.0
    whole_exponent: int = 0  # The exponent, if repeated multiplication is the fastest power.
    address: int = 0  # Of a user's compiled function.


NODES: dict[str, type[Node]] = {}


class Node(_Settings):
    """f, as kernels take it. A subclass with a ``name`` is a node that users can ask for.

    f comes in two halves, which kernels run as separate loops: the processor overlaps many short
    chains of dependent operations far better than a few long ones.
    """

    name: ClassVar[str] = ""
    has_unit_slope: ClassVar[bool] = False  # Whether |f′| never exceeds |β|.

    def __init_subclass__(cls) -> None:
        if cls.name:
            NODES[cls.name] = cls

    def begin(self, z: Vector) -> Vector:
        """The first half of f."""
        return z + self.phi

    def finish(self, begun: Vector) -> Vector:
        """The rest of f."""
        return self.beta * begun

    @staticmethod
    def steepest_phase(beta: float) -> float:
        """The φ at which the node rests on its steepest point, so that β is the loop gain."""
        return 0.0


begin_response, finish_response = method("begin"), method("finish")


class Ikeda(Node):
    """f(z) = β sin²(z + φ)."""

    name, has_unit_slope = "ikeda", True

    def begin(self, z: Vector) -> Vector:
        # sin²(πt) = ½ + ½ sin(2π(|r| − ¼)), where r is t less the nearest whole number.
        half_turns = z * (1 / math.pi) + self.phi * (1 / math.pi)
        return 2.0 * absolute(half_turns - nearest(half_turns)) - 0.5

    def finish(self, begun: Vector) -> Vector:
        return (0.5 * self.beta) * sine_pi(begun) + 0.5 * self.beta

    @staticmethod
    def steepest_phase(beta: float) -> float:
        return math.pi / 4 - beta / 2


class MackeyGlass(Node):
    """f(z) = β (z + φ) / (1 + |z + φ|^p)."""

    name = "mackey_glass"

    def finish(self, begun: Vector) -> Vector:
        power = size = absolute(begun)
        if self.whole_exponent == 0:
            power = exp2(log2(size) * self.exponent)
        for _ in range(1, self.whole_exponent):
            power = power * size
        return self.beta * begun / (1.0 + power)


class Tanh(Node):
    """f(z) = β tanh(z + φ)."""

    name, has_unit_slope = "tanh", True

    def begin(self, z: Vector) -> Vector:
        return begin_tanh(z + self.phi)

    def finish(self, begun: Vector) -> Vector:
        return self.beta * finish_tanh(begun)


class Custom(Node):
    """f(z) = β g(z + φ). A user's g is called by address, so the cached kernel serves every g."""

    def begin(self, z: Vector) -> Vector:
        for index in range(LANES):
            z = with_lane(z, index, call_address(self.address, lane(z, index) + self.phi))
        return z


def make_node(kind: str | UserNode, beta: float, phi: float, exponent: float) -> Node:
    """Build the compiled form of a named node or of a user's function."""
    if isinstance(kind, str):
        is_small_whole = exponent % 1 == 0 and exponent <= _LARGEST_WHOLE_EXPONENT
        return NODES[kind](float(beta), float(phi), float(exponent), int(exponent * is_small_whole))
    return Custom(float(beta), float(phi), address=kind.address)


def checked_kind(given: str | NodeFunction) -> str | UserNode:
    """A node as users give it: a name, or a function."""
    if callable(given):
        return UserNode.of(given)
    check_choice("node", given, NODES)
    return given


def checked_node(kind: str | UserNode, beta: float, phi: float | str, exponent: float) -> Node:
    """``make_node`` for settings as users give them, where φ may be "auto"."""
    check_number("beta", beta)
    check_number("phi", phi, also=["auto"])
    check_number("exponent", exponent, 0, above=True)
    phase = steepest_phase(kind, beta) if isinstance(phi, str) else phi
    return make_node(kind, beta, phase, exponent)


def steepest_phase(kind: str | UserNode | NodeFunction, beta: float) -> float:
    """The φ at which the node rests on its steepest point, so that β is the loop gain."""
    return (NODES[kind] if isinstance(kind, str) else Custom).steepest_phase(beta)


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
    from scipy.optimize import brentq  # Slow to import, and only fits need it.

    # A sweep over φ comes here for every point, so the kernel is looked up once.
    room = np.zeros(LANES)
    respond = _respond_in_place.version_for((node, room)).call

    def excess(x: float) -> float:
        room[:] = x
        respond(node, room)
        return room[0] - x

    # A bounded f has its fixed points within its bound. Widen the search for any other.
    for grid in (abs(node.beta) + 1.0) * _NEAR_GRID, _WIDE_GRID:
        signs = np.sign(response(node, grid) - grid)
        values = grid[signs == 0].tolist() + [
            brentq(excess, grid[i], grid[i + 1], xtol=1e-17, rtol=1e-15)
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
