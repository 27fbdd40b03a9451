"""Ridge regression from eight Gram matrices at once, as ``solvers.penalty_search`` does it for one.

Matrices are read in their lower triangles. Their columns are a constant, the states and one target.
"""

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.jit import inline, kernel
from orthoecho.core.compiled.vector import (
    LANES,
    Vector,
    absolute,
    load,
    splat,
    square_root,
    store,
)

_EPSILON = np.finfo(float).eps
_TINY = 1e-300


@inline
def _dot(left: Floats, left_start: int, right: Floats, right_start: int, count: int) -> Vector:
    """Each lane's inner product of two stretches. Starts and counts are in vectors."""
    sums = others = splat(0.0)
    for index in range(count):
        # Two sums in turn, so that each addition need not wait for the last.
        product = load(left, (left_start + index) * LANES)
        sums, others = others, sums + product * load(right, (right_start + index) * LANES)
    return sums + others


@inline
def _subtract(target: Floats, to: int, share: Vector, source: Floats, at: int, count: int) -> None:
    """Take a multiple of one stretch from another. Starts and counts are in vectors."""
    for index in range(count):
        place = (to + index) * LANES
        store(target, place, load(target, place) - share * load(source, (at + index) * LANES))


@inline
def _make_reflector(matrix: Floats, row: int, size: int) -> Vector:
    """Turn the start of a row into v, where I − vvᵀ moves it onto its last place; give that."""
    last = load(matrix, (row + size - 1) * LANES) + _TINY
    norm = square_root(_dot(matrix, row, matrix, row, size) + _TINY)
    signed = norm * (last / absolute(last))
    store(matrix, (row + size - 1) * LANES, last + signed)
    scale = 1.0 / square_root(signed * (last + signed))
    for at in range(row * LANES, (row + size) * LANES, LANES):
        store(matrix, at, scale * load(matrix, at))
    return 0.0 - signed


@inline
def _reflect(matrix: Floats, v: int, size: int, image: Floats) -> None:
    """A ← (I − vvᵀ) A (I − vvᵀ) in the leading block, for the v that starts at that place."""
    width = len(matrix)
    for i in range(size):
        own, total = load(matrix, (v + i) * LANES), splat(0.0)
        for j in range(i):
            entry = load(matrix, (i * width + j) * LANES)
            total += entry * load(matrix, (v + j) * LANES)
            store(image, j * LANES, load(image, j * LANES) + entry * own)
        store(image, i * LANES, total + load(matrix, (i * width + i) * LANES) * own)
    _subtract(image, 0, 0.5 * _dot(image, 0, matrix, v, size), matrix, v, size)
    for i in range(size):
        own, moved = load(matrix, (v + i) * LANES), load(image, i * LANES)
        for j in range(i + 1):
            at = (i * width + j) * LANES
            entry = load(matrix, at) - own * load(image, j * LANES)
            store(matrix, at, entry - moved * load(matrix, (v + j) * LANES))


@inline
def _solve_tridiagonal(matrix: Floats, links: Floats, alpha: Vector, out: Floats) -> None:
    """Solve (T + αI) z = the last link in the last place. A pivot below zero gives NaN."""
    size, width, inverse, check = len(out), len(matrix), splat(0.0), splat(0.0)
    for i in range(size):
        link = load(links, i * LANES)
        pivot = load(matrix, (i * width + i) * LANES) + alpha - link * link * inverse
        inverse, check = 1.0 / pivot, check + square_root(pivot)
        store(out, i * LANES, inverse)
    value = 0.0 * check - 1.0
    for i in range(size - 1, -1, -1):
        value *= (0.0 - load(links, (i + 1) * LANES)) * load(out, i * LANES)
        store(out, i * LANES, value)


@kernel
def ridge_path(gram: Floats, alphas: Floats, room: Floats, out: Floats) -> None:
    """Write each penalty's intercept and slopes, or NaN where rounding hides the penalty.

    The products about the mean are reflected until they are tridiagonal, from the target's row
    upwards, which leaves the right-hand side one number. ``room`` is shaped as ``gram``.
    """
    width, size = len(gram), out.shape[1] - 1
    mean, links, image = room[size + 1], room[size + 2], room[size + 3]
    for i in range(size + 1):
        total = load(gram, (1 + i) * width * LANES)
        store(mean, i * LANES, total / load(gram, 0))
        for j in range(i + 1):
            product = load(gram, ((1 + i) * width + 1 + j) * LANES)
            store(room, (i * width + j) * LANES, product - total * load(mean, j * LANES))
    store(links, 0, splat(0.0))
    for i in range(size, 0, -1):
        store(links, i * LANES, _make_reflector(room, i * width, i))
        _reflect(room, i * width, i, image)
    for index in range(len(out)):
        _solve_tridiagonal(room, links, load(alphas, index * LANES), out[index, 1:])
    for i in range(1, size + 1):
        for at in range(1, len(out) * (size + 1), size + 1):
            _subtract(out, at, _dot(room, i * width, out, at, i), room, i * width, i)
    for at in range(0, len(out) * (size + 1), size + 1):
        store(out, at * LANES, load(mean, size * LANES) - _dot(mean, 0, out, at + 1, size))


@kernel
def squared_errors(fold: Floats, weights: Floats, out: Floats) -> None:
    """Write each set of weights' error on a fold. Where that cancels to rounding, count it."""
    width, size = len(fold), weights.shape[1]
    for index in range(len(weights)):
        at, target = index * size, size * width
        total = rounding = load(fold, (target + size) * LANES)
        total -= 2.0 * _dot(fold, target, weights, at, size)
        for i in range(size):
            weight = load(weights, (at + i) * LANES)
            square = weight * weight * load(fold, (i * width + i) * LANES)
            total += square + 2.0 * weight * _dot(fold, i * width, weights, at, i)
            rounding += square
        store(out, index * LANES, absolute(total) + _EPSILON * rounding)


@kernel
def predict(states: Floats, shift: Floats, weights: Floats, shifted: Floats, out: Floats) -> None:
    """Apply each target's intercept and slopes to the states less their shift."""
    n_nodes, n_targets = len(shift), len(weights)
    for row in range(len(states)):
        for node in range(n_nodes):
            state = load(states, (row * n_nodes + node) * LANES)
            store(shifted, node * LANES, state - load(shift, node * LANES))
        for target in range(n_targets):
            at = target * (1 + n_nodes)
            value = load(weights, at * LANES) + _dot(shifted, 0, weights, at + 1, n_nodes)
            store(out, (row * n_targets + target) * LANES, value)
