"""Eight delay reservoirs at once, one in each lane of a vector: their states and their readouts.

Every array ends in an axis of eight lanes.
"""

from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.jit import inline, kernel
from orthoecho.core.compiled.vector import (
    LANES,
    Vector,
    at_least,
    at_most,
    buffer,
    load,
    splat,
    square_root,
    store,
)
from orthoecho.stages.nodes import Node, begin_response, finish_response

_BLOCK_ROWS = 16
_BETA, _GAMMA, _PHI, _X = (row * LANES for row in range(4))


class Equation(NamedTuple):
    """x ← x + pull · (f − x), ``oversampling`` times for each node."""

    node: Node  # With β = 1 and φ = 0.
    values: Floats  # Rows: each lane's β, γ, φ and first x.
    pull: float
    ahead: float
    oversampling: int
    bias: Floats


class Fit(NamedTuple):
    """Room for eight readouts.

    The columns are a constant, the states less their first values, y, and three spare ones.
    """

    triangle: Floats
    block: Floats
    weights: Floats
    errors: Floats


def start_fit(n_nodes: int, alpha: float) -> Fit:
    """Readouts that have seen no rows, so that the triangle is the root of the penalty."""
    width, states = n_nodes + 5, np.arange(1, 1 + n_nodes)
    triangle = buffer(width * width, LANES).reshape(width, width, LANES)
    triangle[states, states] = np.sqrt(alpha)
    return Fit(triangle, buffer(width, _BLOCK_ROWS * LANES), buffer(width, LANES), buffer(1, LANES))


@kernel
def run_lanes(
    equation: Equation, signal: Floats, line: Floats, forcing: Floats, out: Floats
) -> None:
    """Write the states for ``signal``, which is J. The line holds x over a delay, both ends
    included, and that must be at least one row long.
    """
    node, values, pull, ahead, oversampling, bias = equation
    beta, gamma = load(values, _BETA), load(values, _GAMMA)
    phi, x = load(values, _PHI), load(values, _X)
    n_nodes, length, n_steps = len(bias), line.size, len(bias) * oversampling * LANES
    kept, gain, start = 1.0 - pull, beta * pull, 0
    for row in range(len(signal)):
        at, step = start, 0
        for index in range(n_nodes):
            drive = gamma * signal[row, index] + (phi + bias[index])
            for _ in range(oversampling):
                delayed, at = load(line, at), at + LANES if at + LANES < length else 0
                delayed += ahead * (load(line, at) - delayed)
                store(forcing, step, begin_response(node, delayed + drive))
                step += LANES
        for step in range(0, n_steps, LANES):
            store(forcing, step, gain * finish_response(node, load(forcing, step)))
        step = 0
        for index in range(n_nodes):
            for _ in range(oversampling):
                x = kept * x + load(forcing, step)
                store(line, start, x)
                start, step = start + LANES if start + LANES < length else 0, step + LANES
            store(out, (row * n_nodes + index) * LANES, x)


@inline
def _absorb(triangle: Floats, block: Floats, size: int) -> None:
    """Fold a block, stored by columns, into the triangle: a Householder reflection a column."""
    width, height = len(block), _BLOCK_ROWS * LANES
    for i in range(size):
        own, squares = i * height, splat(1e-300)
        for r in range(0, height, LANES):
            squares += load(block, own + r) * load(block, own + r)
        # The pivots stay positive, and this form of the reflection then never cancels.
        pivot = load(triangle, (i * width + i) * LANES)
        radius = square_root(pivot * pivot + squares)
        head = pivot + radius
        factor = 1.0 / (radius * head)
        store(triangle, (i * width + i) * LANES, radius)
        for j in range(i + 1, size + 1, 4):
            at, first = (i * width + j) * LANES, j * height
            a, b = head * load(triangle, at), head * load(triangle, at + LANES)
            c, d = head * load(triangle, at + 2 * LANES), head * load(triangle, at + 3 * LANES)
            for r in range(0, height, LANES):
                v = load(block, own + r)
                a += v * load(block, first + r)
                b += v * load(block, first + height + r)
                c += v * load(block, first + 2 * height + r)
                d += v * load(block, first + 3 * height + r)
            a, b, c, d = a * factor, b * factor, c * factor, d * factor
            for offset, share in enumerate((a, b, c, d)):
                place = at + offset * LANES
                store(triangle, place, share * head - load(triangle, place))
            for r in range(0, height, LANES):
                v = load(block, own + r)
                store(block, first + r, load(block, first + r) - a * v)
                store(block, first + height + r, load(block, first + height + r) - b * v)
                store(block, first + 2 * height + r, load(block, first + 2 * height + r) - c * v)
                store(block, first + 3 * height + r, load(block, first + 3 * height + r) - d * v)


@inline
def _state(states: Floats, row: int, origin: int, index: int) -> Vector:
    """A node's state, less its value at the row ``origin``."""
    n_nodes = states.shape[1]
    at_row = load(states, (row * n_nodes + index) * LANES)
    return at_row - load(states, (origin * n_nodes + index) * LANES)


@kernel
def score_lanes(
    states: Floats, y: Floats, roots: Floats, washouts: Floats, n_train: int, fit: Fit
) -> None:
    """Fit by QR on the training rows, and sum the squared error on the rest.

    ``roots`` are the square roots of the rows' weights.
    """
    triangle, block, weights, out = fit
    n_nodes, width = states.shape[1], len(block)
    washout = int(min(washouts))
    size, origin = n_nodes + 1, int(max(washouts))
    for first in range(washout, n_train, _BLOCK_ROWS):
        for r in range(_BLOCK_ROWS):
            row = min(first + r, n_train - 1)
            # 1 in the lanes that count this row, and 0 in the others.
            counts = at_most(at_least((first + r + 1) - load(washouts, 0), 0.0), 1.0)
            counts *= roots[row] if first + r < n_train else 0.0
            store(block, r * LANES, counts)
            for index in range(n_nodes):
                state = _state(states, row, origin, index)
                store(block, ((1 + index) * _BLOCK_ROWS + r) * LANES, counts * state)
            store(block, (size * _BLOCK_ROWS + r) * LANES, counts * y[row])
        _absorb(triangle, block, size)
    errors = splat(0.0)
    for i in range(size - 1, -1, -1):
        total = load(triangle, (i * width + size) * LANES)
        for j in range(i + 1, size):
            total -= load(triangle, (i * width + j) * LANES) * load(weights, j * LANES)
        store(weights, i * LANES, total / load(triangle, (i * width + i) * LANES))
    for row in range(n_train, len(y)):
        error = load(weights, 0) - y[np.uint64(row)]
        for index in range(n_nodes):
            error += _state(states, row, origin, index) * load(weights, (1 + index) * LANES)
        error *= roots[np.uint64(row)]
        errors += error * error
    store(out, 0, errors)
