"""Input masks: how strongly each input drives each virtual node."""

from collections.abc import Callable

import numpy as np

from orthoecho.core.arrays import Floats

Shape = tuple[int, int]

_GRADED_RANGE = 50.0


def _binary(rng: np.random.Generator, shape: Shape, levels: int) -> Floats:
    return _many_levels(rng, shape, 2)


def _many_levels(rng: np.random.Generator, shape: Shape, levels: int) -> Floats:
    return np.linspace(-1, 1, levels)[rng.integers(levels, size=shape)]


def _uniform(rng: np.random.Generator, shape: Shape, levels: int) -> Floats:
    return rng.uniform(-1, 1, shape)


def _graded(rng: np.random.Generator, shape: Shape, levels: int) -> Floats:
    """Weakly driven stretches of the line remember; strongly driven ones are nonlinear."""
    envelope = _GRADED_RANGE ** -np.sqrt(np.linspace(0, 1, shape[1]))[::-1]
    return _uniform(rng, shape, levels) * envelope


def _maximum_length(rng: np.random.Generator, shape: Shape, levels: int) -> Floats:
    """Each row starts at its own place in one ±1 maximum-length sequence."""
    from scipy.signal import max_len_seq  # Slow to import.

    sequence = 2.0 * max_len_seq(max(2, max(shape).bit_length()))[0] - 1
    starts = rng.choice(len(sequence), shape[0], replace=False)
    return sequence.take(starts[:, None] + np.arange(shape[1]), mode="wrap")


MASKS: dict[str, Callable[[np.random.Generator, Shape, int], Floats]] = {
    "graded": _graded,
    "uniform": _uniform,
    "binary": _binary,
    "levels": _many_levels,
    "mls": _maximum_length,
}
