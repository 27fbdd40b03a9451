"""Sum up eight reservoirs' rows for least squares, as ``solvers.summaries`` does for one.

The columns of Z are a constant, the states less their shift, and the targets.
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

_PANEL_ROWS = 16
_HEIGHT = _PANEL_ROWS * LANES
# One spare row keeps the panel's columns from all falling on the same lines of the cache.
_STRIDE = _HEIGHT + LANES
# The kernels take up to four columns at a time.
_SPARE_COLUMNS = 3


class Design(NamedTuple):
    """What makes rows of Z from states."""

    shift: Floats
    targets: Floats
    roots: Floats  # Of the rows' weights.
    panel: Floats  # Room for a few rows of Z, by columns.


def make_design(n_nodes: int, targets: Floats, weights: Floats) -> Design:
    """A design with no shift yet."""
    panel = buffer(1 + n_nodes + targets.shape[1] + _SPARE_COLUMNS, _STRIDE)
    return Design(buffer(n_nodes, LANES), np.ascontiguousarray(targets), np.sqrt(weights), panel)


def zero_matrices(design: Design, count: int) -> Floats:
    """Room for some Gram matrices or triangles: shape (count, width, width, LANES)."""
    width = len(design.panel)
    return buffer(count * width * width, LANES).reshape(count, width, width, LANES)


@inline
def _step_at(edge: Vector, row: int) -> Vector:
    """1 in the lanes whose edge is at or before this row, and 0 in the others."""
    return at_most(at_least((row + 1) - edge, 0.0), 1.0)


@inline
def _fill_panel(design: Design, states: Floats, first: int, start: int, edges: Floats) -> None:
    """Write the rows of Z from ``start`` on, as zeros outside each lane's two ``edges``.

    The states are those of the rows from ``first`` on.
    """
    shift, targets, roots, panel = design
    n_nodes, stop = len(shift), first + len(states)
    for offset in range(_PANEL_ROWS):
        row, to = min(start + offset, stop - 1), offset * LANES
        root = _step_at(load(edges, 0), row) - _step_at(load(edges, LANES), row)
        root *= roots[row] if start + offset < stop else 0.0
        store(panel, to, root)
        at = (row - first) * n_nodes * LANES
        for node in range(n_nodes):
            state = load(states, at + node * LANES) - load(shift, node * LANES)
            store(panel, (1 + node) * _STRIDE + to, root * state)
        for target in range(targets.shape[1]):
            store(panel, (1 + n_nodes + target) * _STRIDE + to, root * targets[row, target])


@inline
def _panel_starts(edges: Floats, first: int, n_rows: int) -> range:
    """Of the panels that cover the part of a block within any lane's two ``edges``."""
    start, stop = edges[0, 0], edges[1, 0]
    for lane in range(1, LANES):
        start, stop = min(start, edges[0, lane]), max(stop, edges[1, lane])
    return range(max(int(start), first), min(int(stop), first + n_rows), _PANEL_ROWS)


@inline
def _add_products(panel: Floats, gram: Floats) -> None:
    """Add to the lower triangle, two rows and two columns at a time."""
    width = len(panel)
    for i in range(0, width - _SPARE_COLUMNS, 2):
        for j in range(0, i + 1, 2):
            upper, lower = (i * width + j) * LANES, ((i + 1) * width + j) * LANES
            a, b = load(gram, upper), load(gram, upper + LANES)
            c, d = load(gram, lower), load(gram, lower + LANES)
            for r in range(0, _HEIGHT, LANES):
                left, right = load(panel, j * _STRIDE + r), load(panel, (j + 1) * _STRIDE + r)
                top, bottom = load(panel, i * _STRIDE + r), load(panel, (i + 1) * _STRIDE + r)
                a, b = a + top * left, b + top * right
                c, d = c + bottom * left, d + bottom * right
            store(gram, upper, a)
            store(gram, upper + LANES, b)
            store(gram, lower, c)
            store(gram, lower + LANES, d)


@kernel
def add_to_folds(design: Design, states: Floats, first: int, edges: Floats, folds: Floats) -> None:
    """Add a block's part of ZᵀZ to each fold's lower triangle. Fold i starts at ``edges[i]``."""
    for fold in range(len(folds)):
        for start in _panel_starts(edges[fold:], first, len(states)):
            _fill_panel(design, states, first, start, edges[fold:])
            _add_products(design.panel, folds[fold])


@inline
def _absorb(panel: Floats, triangle: Floats, size: int) -> None:
    """Fold the panel into the triangle, by a Householder reflection for each of its first rows."""
    width = len(panel)
    for i in range(size):
        own, squares = i * _STRIDE, splat(1e-300)
        for r in range(0, _HEIGHT, LANES):
            squares += load(panel, own + r) * load(panel, own + r)
        # The pivots stay positive, and this form of the reflection then never cancels.
        pivot = load(triangle, (i * width + i) * LANES)
        radius = square_root(pivot * pivot + squares)
        head = pivot + radius
        factor = 1.0 / (radius * head)
        store(triangle, (i * width + i) * LANES, radius)
        for j in range(i + 1, width - _SPARE_COLUMNS, 4):
            at, first = (i * width + j) * LANES, j * _STRIDE
            a, b = head * load(triangle, at), head * load(triangle, at + LANES)
            c, d = head * load(triangle, at + 2 * LANES), head * load(triangle, at + 3 * LANES)
            for r in range(0, _HEIGHT, LANES):
                v = load(panel, own + r)
                a += v * load(panel, first + r)
                b += v * load(panel, first + _STRIDE + r)
                c += v * load(panel, first + 2 * _STRIDE + r)
                d += v * load(panel, first + 3 * _STRIDE + r)
            a, b, c, d = a * factor, b * factor, c * factor, d * factor
            for offset, share in enumerate((a, b, c, d)):
                place = at + offset * LANES
                store(triangle, place, share * head - load(triangle, place))
            for r in range(0, _HEIGHT, LANES):
                v = load(panel, own + r)
                store(panel, first + r, load(panel, first + r) - a * v)
                store(panel, first + _STRIDE + r, load(panel, first + _STRIDE + r) - b * v)
                store(panel, first + 2 * _STRIDE + r, load(panel, first + 2 * _STRIDE + r) - c * v)
                store(panel, first + 3 * _STRIDE + r, load(panel, first + 3 * _STRIDE + r) - d * v)


@kernel
def add_to_triangle(
    design: Design, states: Floats, first: int, edges: Floats, triangle: Floats
) -> None:
    """Update R by a block's rows between two ``edges``. The targets' own rows of R are left out."""
    for start in _panel_starts(edges, first, len(states)):
        _fill_panel(design, states, first, start, edges)
        _absorb(design.panel, triangle, 1 + len(design.shift))
