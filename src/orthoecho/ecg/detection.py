"""Find heartbeats: peaks of the energy in the band where QRS complexes live."""

import numpy as np
from scipy import ndimage, signal

from orthoecho.core.arrays import Flags, Floats, Integers
from orthoecho.ecg.signals import Trace, band, samples, windows

_QRS_BAND, _QRS_SECONDS = (6.0, 22.0), 0.09
_REFRACTORY_SECONDS, _T_WAVE_SECONDS = 0.24, 0.32
# Heights, as shares of the usual beat's; and of a close neighbour's.
_BEAT, _BEAT_IN_A_GAP, _BESIDE_A_BEAT = 0.3, 0.15, 0.55
# In an ECG the peaks stand well above what lies between them. In noise they do not.
_LEAST_CONTRAST = 2.6


def _envelope(values: Floats) -> Floats:
    energy = np.square(band(values, *_QRS_BAND))
    return np.sqrt(ndimage.gaussian_filter1d(energy, samples(_QRS_SECONDS) / 3))


def _local_height(envelope: Floats, is_usable: Flags, at: Integers) -> list[Floats]:
    """At some samples, the usual height of the peaks about them, and of the troughs."""
    length = samples(1.5)
    starts = np.arange(0, len(envelope), length)
    is_clean = np.logical_and.reduceat(is_usable, starts)
    starts = starts[is_clean] if is_clean.any() else starts
    pieces = windows(envelope, starts, 0, length)
    peaks = ndimage.median_filter(pieces.max(axis=1), 7, mode="mirror")
    troughs = ndimage.median_filter(np.quantile(pieces, 0.3, axis=1), 21, mode="mirror")
    # In a long pause, the noise must not become the measure.
    peaks = np.maximum(peaks, 0.15 * np.median(peaks))
    return [np.interp(at, starts + length / 2, heights) for heights in (peaks, troughs)]


def detect(trace: Trace) -> Integers:
    """The position of each beat in a trace."""
    envelope = _envelope(trace.values)
    peaks = signal.find_peaks(np.pad(envelope, 1), distance=samples(_REFRACTORY_SECONDS))[0] - 1
    peaks = peaks[trace.is_usable[peaks]]
    usual, troughs = _local_height(envelope, trace.is_usable, peaks)
    if len(peaks) == 0 or np.median(usual) <= 1e-5 * np.abs(trace.values).max():  # Only rounding.
        return peaks[:0]
    if np.quantile(usual / troughs.clip(1e-300), 0.9) < _LEAST_CONTRAST:
        return peaks[:0]
    heights = envelope[peaks] / usual
    is_beat = heights > _BEAT
    # A lower peak close behind a beat is its T wave, and one close ahead is its P wave or noise.
    beats = np.flatnonzero(is_beat)
    is_close = np.diff(peaks[beats]) < samples(_T_WAVE_SECONDS)
    ratios = envelope[peaks[beats[1:]]] / envelope[peaks[beats[:-1]]]
    is_beat[beats[1:][is_close & (ratios < _BESIDE_A_BEAT)]] = False
    is_beat[beats[:-1][is_close & (1 / ratios < _BESIDE_A_BEAT)]] = False
    _search_gaps(peaks, heights, is_beat)
    return centred(trace, peaks[is_beat])


def _search_gaps(peaks: Integers, heights: Floats, is_beat: Flags) -> None:
    """Where the rhythm skips, accept the best weaker peak in the gap."""
    beats = np.flatnonzero(is_beat)
    intervals = np.diff(peaks[beats])
    if len(intervals) == 0:
        return
    for gap in np.flatnonzero(intervals > 1.6 * ndimage.median_filter(intervals, 9, mode="mirror")):
        inside = np.arange(beats[gap] + 1, beats[gap + 1])
        nearest = np.minimum(
            peaks[inside] - peaks[beats[gap]], peaks[beats[gap + 1]] - peaks[inside]
        )
        inside = inside[nearest > samples(_T_WAVE_SECONDS)]
        if len(inside) and heights[inside].max() > _BEAT_IN_A_GAP:
            is_beat[inside[heights[inside].argmax()]] = True


def centred(trace: Trace, positions: Integers) -> Integers:
    """Move each position to the largest deflection near it."""
    reach = samples(0.06)
    near = windows(trace.values, positions, 3 * reach, 3 * reach + 1)
    near = np.abs(near - np.median(near, axis=1, keepdims=True))[:, 2 * reach : 4 * reach + 1]
    return (positions + near.argmax(axis=1) - reach).clip(0, len(trace.values) - 1)
