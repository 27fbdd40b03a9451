"""Keep a fitted polynomial modest outside its data."""

from dataclasses import replace

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Block, column_scaling
from orthoecho.stages import Polynomial

# Outside its range an input runs on until the polynomial has grown this many times.
_GROWTH = 3.0
_REACHES = np.geomspace(0.002, 1.0, 28)
# A target has a long tail if its range is this many times that of its middle 80%.
_LONG_TAIL, _FURTHEST_TAIL = 3.0, 10.0


def with_limits(polynomial: Polynomial, data: Block, domain: Floats, noise: Floats) -> Polynomial:
    """Clip the inputs and the outputs. ``domain`` has each input's low and high end."""
    X, y = data.features, data.targets
    ranges = np.column_stack([
        np.minimum(domain[:, 0], X.min(axis=0)),
        np.maximum(domain[:, 1], X.max(axis=0)),
    ])  # fmt: skip
    # A close fit whose weights do not cancel is trusted further beyond the targets seen.
    deviation = np.maximum(column_scaling(y)[1], 1e-30 * np.abs(y).max(axis=0) + 1e-300)
    is_trusted = noise <= 0.02 * deviation
    is_trusted &= np.linalg.norm(polynomial.weights[1:] / deviation, axis=0) <= 3
    inputs, margins = _safe_inputs(polynomial, ranges), np.where(is_trusted, 3.0, 0.5)

    # New rows of a long tail fall far outside the old, where a straight line still holds.
    is_curved, energy = (
        polynomial.terms.sum(axis=1) > 1,
        np.square(polynomial.weights[1:] / deviation),
    )
    is_straight = energy[is_curved[1:]].sum(axis=0) < 0.1 * energy.sum(axis=0)
    if (is_straight & (noise <= 0.3 * deviation)).all() and (reach := _tail_reach(y)).all():
        is_linear = ~polynomial.terms[is_curved].any(axis=0)
        inputs[is_linear] = _widened(ranges[is_linear], _FURTHEST_TAIL)
        margins = reach
    outputs = _widened(np.column_stack([y.min(axis=0), y.max(axis=0)]), margins)
    return replace(polynomial, input_limits=inputs, output_limits=outputs)


def _widened(ranges: Floats, widths: Floats | float) -> Floats:
    return ranges + np.outer(widths * (ranges[:, 1] - ranges[:, 0]), [-1, 1])


def _tail_reach(columns: Floats) -> Floats:
    """How many ranges' widths past its ends a new value may fall; 0 without a long tail."""
    low, high = np.quantile(columns[:: len(columns) // 5000 + 1], [0.1, 0.9], axis=0)
    span = np.ptp(columns, axis=0)
    ratio = span / np.maximum(high - low, span / _FURTHEST_TAIL + 1e-300)
    return np.where(ratio > _LONG_TAIL, ratio, 0.0)


def _safe_inputs(polynomial: Polynomial, ranges: Floats) -> Floats:
    """How far past each input's range, by at most its width, the polynomial stays modest."""
    limits = _widened(ranges, 1.0)
    energy = np.square(
        polynomial.weights[1:] / np.abs(polynomial.weights[1:]).max(axis=0, initial=1e-300)
    )
    for column in polynomial.inputs_used():
        recurrence, (low, high) = polynomial.recurrences[column], ranges[column]
        reaches = (high - low) * _REACHES
        x = np.concatenate([np.linspace(low, high, 33), low - reaches, high + reaches])
        by_degree = np.bincount(polynomial.terms[1:, column], energy.sum(axis=1))
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = np.square(recurrence.values_at(x)[:, : len(by_degree)]) @ by_degree
        is_modest = sizes[33:].reshape(2, -1) <= _GROWTH**2 * sizes[:33].max()
        steps = np.logical_and.accumulate(is_modest, axis=1).sum(axis=1)
        limits[column] = ranges[column] + np.append(0.0, reaches)[steps] * [-1, 1]
    return limits
