"""Bring a lead to one sampling rate and one band, whatever it was recorded with."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import signal

from orthoecho.core.arrays import Flags, Floats, Integers
from orthoecho.ecg.records import Record

RATE = 180.0
_FLAT_SECONDS = 1.0
# A gap this short is bridged, and no beat is lost to it.
_BRIDGED_SECONDS = 0.05


class Trace(NamedTuple):
    """A lead at ``RATE`` hertz."""

    values: Floats
    is_usable: Flags  # False in flat or missing stretches.
    stretch: float  # The record's samples for each of these.

    def positions(self, samples: Integers) -> Integers:
        """Convert the record's sample numbers."""
        return np.rint(samples / self.stretch).astype(np.int64).clip(0, len(self.values) - 1)


def samples(seconds: float) -> int:
    """How many of a trace's samples take this long."""
    return round(seconds * RATE)


def band(values: Floats, low: float, high: float) -> Floats:
    """Keep a band of frequencies, without delay."""
    sections = signal.butter(2, [low, high], "bandpass", fs=RATE, output="sos")
    return signal.sosfiltfilt(sections, values, padlen=min(len(values) - 1, samples(2)))


def _long_runs(flags: Flags, length: float) -> Flags:
    """Keep the runs of flags that are at least so long."""
    starts, stops = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).T
    is_long, kept = stops - starts >= int(length) | 1, np.zeros_like(flags)
    for start, stop in zip(starts[is_long], stops[is_long], strict=True):
        kept[start:stop] = True
    return kept


def resampled(record: Record, rate: float) -> tuple[Floats, float]:
    """The signal at another rate with its gaps bridged, and the old samples for each new one."""
    values, is_known = record.signal, np.isfinite(record.signal)
    if not is_known.all():
        known = np.flatnonzero(is_known)
        bridged = (known, values[known]) if len(known) else ([0], [0.0])
        values = np.interp(np.arange(len(values)), *bridged)
    ratio = Fraction(rate / record.fs).limit_denominator(1000)
    if ratio != 1:
        offset = values.mean()
        values = offset + signal.resample_poly(
            values - offset, *ratio.as_integer_ratio(), padtype="edge"
        )
    return values, float(1 / ratio)


def clean(record: Record) -> Trace:
    """Resample, remove drift and hum, and mark what cannot be read."""
    if len(record.signal) < 2 * record.fs:
        raise ValueError(f"{record.name} is under two seconds long: check its sampling rate.")
    is_flat = np.append(record.signal[1:] == record.signal[:-1], False)
    is_bad = _long_runs(is_flat, _FLAT_SECONDS * record.fs)
    is_bad |= _long_runs(~np.isfinite(record.signal), _BRIDGED_SECONDS * record.fs)
    if is_bad.any():  # Bridge flat stretches too: the jumps at their ends would ring.
        record = Record(np.where(is_bad, np.nan, record.signal), record.fs)
    values, stretch = resampled(record, RATE)
    is_bad = is_bad[(np.arange(len(values)) * stretch).astype(np.int64).clip(max=len(is_bad) - 1)]
    return Trace(band(values - values.mean(), 0.7, 35.0), ~is_bad, stretch)


def windows(values: Floats, centres: Integers, before: int, after: int) -> Floats:
    """A row of samples about each centre, repeating the end samples where they run out."""
    return values.take(centres[:, None] + np.arange(-before, after), mode="clip")
