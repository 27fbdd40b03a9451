"""Keep a fitted polynomial modest outside its data."""

from dataclasses import replace

import numpy as np

from orthoecho.arrays import Floats
from orthoecho.blocks import Block, column_scaling
from orthoecho.polynomial.series import Series, values_at

# Outside its range an input runs on until the polynomial has grown this many times.
_GROWTH = 3.0
_REACHES = np.geomspace(0.002, 1.0, 28)


def with_limits(series: Series, data: Block, domain: Floats, noise: Floats) -> Series:
    """Clip the inputs and the outputs. ``domain`` has each input's low and high end."""
    X, y = data.features, data.targets
    ranges = np.column_stack([
        np.minimum(domain[:, 0], X.min(axis=0)),
        np.maximum(domain[:, 1], X.max(axis=0)),
    ])  # fmt: skip
    # A close fit whose weights do not cancel is trusted further beyond the targets seen.
    deviation = np.maximum(column_scaling(y)[1], 1e-30 * np.abs(y).max(axis=0) + 1e-300)
    is_trusted = noise <= 0.02 * deviation
    is_trusted &= np.linalg.norm(series.weights[1:] / deviation, axis=0) <= 3
    low, high = y.min(axis=0), y.max(axis=0)
    margin = np.where(is_trusted, 3.0, 0.5) * (high - low)
    output_limits = np.column_stack([low - margin, high + margin])
    return replace(series, input_limits=_safe_inputs(series, ranges), output_limits=output_limits)


def _safe_inputs(series: Series, ranges: Floats) -> Floats:
    """How far past each input's range, by at most its width, the polynomial stays modest."""
    limits = ranges + (ranges[:, 1:] - ranges[:, :1]) * [-1, 1]
    energy = np.square(series.weights[1:] / np.abs(series.weights[1:]).max(axis=0, initial=1e-300))
    for column in series.inputs_used():
        recurrence, (low, high) = series.recurrences[column], ranges[column]
        reaches = (high - low) * _REACHES
        x = np.concatenate([np.linspace(low, high, 33), low - reaches, high + reaches])
        by_degree = np.bincount(series.terms[1:, column], energy.sum(axis=1))
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = np.square(values_at(recurrence, x)[:, : len(by_degree)]) @ by_degree
        is_modest = sizes[33:].reshape(2, -1) <= _GROWTH**2 * sizes[:33].max()
        steps = np.logical_and.accumulate(is_modest, axis=1).sum(axis=1)
        limits[column] = ranges[column] + np.append(0.0, reaches)[steps] * [-1, 1]
    return limits
