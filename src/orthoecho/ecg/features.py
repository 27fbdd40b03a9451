"""Describe each beat against its own record: the rhythm, the typical beat and the beats like it.

No label is used, and nothing depends on the signal's units or polarity.
"""

import numpy as np
from scipy import ndimage

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.threads import serial_blas
from orthoecho.ecg.detection import centred
from orthoecho.ecg.signals import RATE, Trace, samples, windows

_BEFORE, _AFTER = samples(0.3), samples(0.42)
_P_WAVE = slice(_BEFORE - samples(0.26), _BEFORE - samples(0.07))
_QRS = slice(_BEFORE - samples(0.08), _BEFORE + samples(0.1))
_T_WAVE = slice(_BEFORE + samples(0.1), _BEFORE + samples(0.36))
_WHOLE = slice(_BEFORE - samples(0.1), _BEFORE + samples(0.26))
# The typical beat is found afresh for each stretch of about this many beats.
_STRETCH = 1500
_N_ALIKE = 8
_TINY = 1e-12


def describe_beats(trace: Trace, positions: Integers) -> Floats:
    """One row of features for each beat."""
    positions = centred(trace, positions)
    timing = _timing(trace, positions)
    parts = np.array_split(np.arange(len(positions)), max(1, round(len(positions) / _STRETCH)))
    with serial_blas():
        return np.vstack([_describe_stretch(trace, positions[at], timing[at]) for at in parts])


def _timing(trace: Trace, positions: Integers) -> Floats:
    """Logarithms of the intervals about each beat over the usual ones, prematurity first."""
    intervals = np.diff(positions) / RATE
    is_whole = np.diff(np.cumsum(~trace.is_usable)[positions]) == 0
    usual = np.median(intervals[is_whole]) if is_whole.any() else 0.8
    intervals = np.log(
        np.pad(np.where(is_whole, intervals, usual), 1, constant_values=usual).clip(0.2, 3)
    )
    near, far = (ndimage.uniform_filter1d(intervals, size, mode="mirror")[1:] for size in (9, 81))
    slow = ndimage.percentile_filter(intervals, 70, 31, mode="mirror")[1:]
    resting = ndimage.percentile_filter(intervals, 70, 601, mode="reflect")[1:]
    unrest = ndimage.median_filter(np.abs(np.diff(intervals)), 21, mode="mirror")
    before, after = intervals[:-1], intervals[1:]
    earlier = np.append(before[0], before[:-1])
    return np.column_stack([
        before - near, after - near, before - far, before - slow, after - slow, after - before,
        before - earlier, earlier - slow, before, np.log(unrest + 0.02),
        np.arcsinh((before - slow) / (unrest + 0.03)), before - resting,
        # Coming early says more in a steady rhythm than in an irregular one.
        np.minimum(before - resting + 0.15, 0) / (1 + 20 * unrest),
        np.minimum(before - slow + 0.08, 0) / (1 + 20 * unrest),
    ])  # fmt: skip


def _unit(shapes: Floats) -> Floats:
    shapes = shapes - shapes.mean(axis=-1, keepdims=True)
    return shapes / (np.linalg.norm(shapes, axis=-1, keepdims=True) + _TINY)


def _widths(shapes: Floats) -> Floats:
    """Logarithms of measures that grow with the width of the complex, and of its height."""
    wide = shapes[:, _BEFORE - samples(0.12) : _BEFORE + samples(0.14)]
    slopes = np.abs(np.diff(wide, axis=1)) + _TINY
    height, steepest, energy = np.ptp(wide, axis=1) + _TINY, slopes.max(axis=1), np.square(slopes)
    times, shares = np.arange(slopes.shape[1]), energy / energy.sum(axis=1, keepdims=True)
    spread = shares @ times**2 - (shares @ times) ** 2 + 0.1
    bend = np.square(np.diff(wide, 2, axis=1)).sum(axis=1) + _TINY**2
    slowness = (wide.var(axis=1) + _TINY**2) / energy.mean(axis=1)
    tail = np.ptp(shapes[:, _T_WAVE], axis=1) + 0.05 * height
    smoothness = energy.sum(axis=1) / bend
    measures = height / steepest, spread**0.5, slowness**0.5, smoothness, tail / height, height
    return np.log(np.column_stack(measures))


def _typical(shapes: Floats, likeness: np.ndarray, widths: Floats, prematurity: Floats) -> Floats:
    """The median of the largest family of beats, preferring one that is narrow and on time."""
    kin, own = likeness > 0.9, 4 * prematurity.clip(-0.5, 0.05) - 2 * widths[:, 2]
    sizes, totals = np.array([np.ones_like(own), own], dtype=np.float32) @ kin.T.astype(np.float32)
    merit = np.log(sizes.clip(1)) + totals / sizes.clip(1)
    family = kin[merit.argmax()]
    return np.median(shapes[family] if family.any() else shapes, axis=0)


def _aligned(trace: Trace, positions: Integers, typical: Floats) -> Floats:
    """Each beat's samples, shifted a little to match the typical beat best."""
    reach, pattern = samples(0.04), _unit(typical[_QRS])
    wider = windows(
        trace.values, positions, _BEFORE - _QRS.start + reach, _QRS.stop - _BEFORE + reach
    )
    matches = np.lib.stride_tricks.sliding_window_view(wider, len(pattern), axis=1) @ pattern
    return windows(trace.values, positions + matches.argmax(axis=1) - reach, _BEFORE, _AFTER)


def _departures(shapes: Floats, model: Floats, scale: float) -> Floats:
    """How far beats are from a model in each wave: in shape, and in size against the usual."""
    columns = []
    for wave in _QRS, _WHOLE, _T_WAVE, _P_WAVE:
        match = (_unit(shapes[:, wave]) * _unit(model[..., wave])).sum(axis=1)
        distance = np.log((shapes - model)[:, wave].std(axis=1) / scale + 0.005)
        columns += [np.log(1.02 - match), distance, distance - np.quantile(distance, 0.3)]
    return np.column_stack(columns)


def _largest(values: np.ndarray, count: int) -> Integers:
    """The columns of each row's few largest values: several times faster than ``argpartition``."""
    left, rows, found = values.copy(), np.arange(len(values)), []
    for _ in range(count):
        found.append(left.argmax(axis=1))
        left[rows, found[-1]] = -np.inf
    return np.column_stack(found)


def _family(telling: Floats, likeness: np.ndarray, p_waves: Floats) -> Floats:
    """Beats of one origin look alike, so a beat's family says more than the beat alone."""
    alike = _largest(likeness, min(1 + _N_ALIKE, len(likeness)))
    kin = (likeness > 0.92).astype(np.float32)
    sizes = kin.sum(axis=1, keepdims=True).clip(1)
    nearest = np.take_along_axis(likeness, alike, axis=1).mean(axis=1)
    steadiness = (p_waves * p_waves[alike].mean(axis=1)).sum(axis=1)
    return np.column_stack([
        telling[alike].mean(axis=1), kin @ telling[:, :3].astype(np.float32) / sizes,
        np.log(sizes / len(likeness) + 0.003), np.log(1.01 - nearest), steadiness,
    ])  # fmt: skip


def _describe_stretch(trace: Trace, positions: Integers, timing: Floats) -> Floats:
    shapes = windows(trace.values, positions, _BEFORE, _AFTER)
    size = np.median(np.ptp(shapes, axis=1)) + 1e-300
    shapes /= size
    units, widths = _unit(shapes[:, _WHOLE]).astype(np.float32), _widths(shapes)
    likeness = units @ units.T
    typical = _typical(shapes, likeness, widths, timing[:, 0])
    scale, usual_widths = np.ptp(typical) + _TINY, _widths(typical[None])
    aligned = _aligned(trace, positions, typical) / size
    departures = _departures(aligned, typical, scale)
    own = np.column_stack([timing, departures, widths - usual_widths, widths[:, :4]])

    telling = [timing[:, [0, 3, 5]], departures[:, [0, 3, 9]], (widths - usual_widths)[:, [0, 2]]]
    family = _family(np.column_stack(telling), likeness, _unit(aligned[:, _P_WAVE]))
    previous, following = np.roll(np.arange(len(shapes)), 1), np.roll(np.arange(len(shapes)), -1)
    context = [
        np.column_stack([departures[other, 3], np.log(1.02 - (units * units[other]).sum(axis=1))])
        for other in (previous, following)
    ]
    return np.column_stack([own, family, *context])
