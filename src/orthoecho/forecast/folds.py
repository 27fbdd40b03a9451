"""Which rows a candidate is fitted to, and on which windows it then runs free."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers

# Where a series' later windows begin, as shares of its rows.
_STARTS = 0.8, 0.65, 0.5
_N_BLOCKED_FOLDS, _MOST_BLOCKS_A_FOLD, _BLOCK_ROWS = 4, 4, 8000
# Further folds are left out once so many rows have been held out.
_ENOUGH_ROWS = 6000
_LONGEST_SIMULATION = 6000
# A run at the start of a recording knows at most so many rows.
_FIRST_KNOWN = 50
_NEAR_ROWS = 3
_NOISE, _PULSE_ROWS, _PULSE_PERIOD = 0.1, 5, 100
_MOST_ORIGINS, _MOST_STEPS, _FEWEST_ORIGINS = 40, 6000, 6


class Window(NamedTuple):
    """Free runs from each origin of a series, which ends where the held-out rows do."""

    series: Floats
    origins: Integers

    def truths(self, n_outputs: int, horizon: int) -> Floats:
        """Shape (n_origins, horizon, n_outputs), and NaN past the series' end."""
        times = self.origins[:, None] + np.arange(horizon)
        truths = self.series[np.minimum(times, len(self.series) - 1), :n_outputs]
        truths[times >= len(self.series)] = np.nan
        return truths


class Fold(NamedTuple):
    """Stretches to fit to, and the windows that they leave out. ``n_rows`` counts the latter's."""

    training: list[Floats]
    windows: list[Window]
    horizon: int
    n_rows: int

    def truths(self, n_outputs: int) -> Floats:
        """Those of all its windows."""
        return np.concatenate([window.truths(n_outputs, self.horizon) for window in self.windows])

    def with_horizon(self, horizon: int) -> Fold:
        """The same windows, with runs of another length."""
        spans = [(series, origins[0], len(series)) for series, origins in self.windows]
        return _fold(self.training, spans, horizon)


def forward_folds(series: Floats, horizon: int) -> list[Fold]:
    """For a series that may drift: each window is forecast from the rows before it alone."""
    edges = [len(series), *(int(share * len(series)) for share in _STARTS)]
    folds = [
        _fold([series[:start]], [(series, start, stop)], horizon) for stop, start in pairwise(edges)
    ]
    return _enough(folds)


def blocked_folds(recordings: list[Floats], horizon: int | None) -> list[Fold]:
    """For a system that stays the same: blocks of all the rows are held out in turn.

    With no horizon, each is simulated whole.
    """
    ends = np.cumsum([0, *map(len, recordings)])
    n_blocks = _N_BLOCKED_FOLDS * int(np.clip(ends[-1] // _BLOCK_ROWS, 1, _MOST_BLOCKS_A_FOLD))
    edges = np.linspace(0, ends[-1], n_blocks + 1).astype(np.int64)
    known = min(_FIRST_KNOWN, max(1, min(map(len, recordings)) // 10))
    longest = int(min(np.diff(edges).max(), np.diff(ends).max() - known, _LONGEST_SIMULATION))
    folds = []
    for turn in reversed(range(_N_BLOCKED_FOLDS)):
        held = [*pairwise(edges)][turn::_N_BLOCKED_FOLDS]
        training, spans = [], []
        for series, offset in zip(recordings, ends, strict=False):
            cuts = [np.clip(np.subtract(block, offset), 0, len(series)) for block in held]
            cuts = [(start, stop) for start, stop in cuts if stop > max(start, known)]
            training += np.split(series, np.ravel(cuts).astype(np.int64))[::2]
            spans += [(series[:stop], max(start, known), stop) for start, stop in cuts]
        if spans:
            steps = min(horizon or longest, longest)
            training = [piece for piece in training if len(piece)]
            folds.append(_fold(training, spans, steps, is_whole=horizon is None))
    return _enough(folds)


def shocked(fold: Fold, inputs: Floats) -> tuple[Fold, Fold]:
    """A whole run of each window; and the same with noise on the inputs, and pulses early on.

    The pulses go past the range of ``inputs``, as those of a later use may.
    """
    rng, count, (low, high) = (
        np.random.default_rng(0),
        inputs.shape[1],
        np.quantile(inputs, [0, 1], 0),
    )
    horizon = min(
        max(len(series) - origins[0] for series, origins in fold.windows), _LONGEST_SIMULATION
    )
    calm, rough = [], []
    for series, origins in fold.windows:
        calm.append(Window(series, origins[:1]))
        rough.append(Window(series.copy(), origins[:1]))
        own = rough[-1].series[origins[0] : origins[0] + horizon, -count:]
        own += _NOISE * inputs.std(axis=0) * rng.normal(size=own.shape)
        for turn, first in enumerate(range(0, len(own) // 2, _PULSE_PERIOD)):
            column, side = rng.integers(count), (-1) ** turn
            own[first : first + _PULSE_ROWS, column] = ((low + high) / 2 + side * (high - low))[
                column
            ]
    return fold._replace(windows=calm, horizon=horizon), fold._replace(
        windows=rough, horizon=horizon
    )


def _fold(
    training: list[Floats],
    spans: list[tuple[Floats, int, int]],
    horizon: int,
    *,
    is_whole: bool = False,
) -> Fold:
    count = np.clip(
        _MOST_STEPS // horizon, _FEWEST_ORIGINS, _FEWEST_ORIGINS if is_whole else _MOST_ORIGINS
    )
    windows = []
    for series, start, stop in spans[:: len(spans) // _MOST_ORIGINS + 1]:
        last = max(start, min(stop - 1, len(series) - (horizon + 1) // 2))
        # Runs from neighbouring rows say much the same.
        distinct = max(_FEWEST_ORIGINS, (last - start) // min(horizon, _NEAR_ROWS) + 1)
        origins = np.linspace(start, last, max(1, min(count // len(spans), distinct))).astype(
            np.int64
        )
        windows.append(Window(series, np.unique(origins)))
    return Fold(training, windows, horizon, sum(stop - start for _, start, stop in spans))


def _enough(folds: list[Fold]) -> list[Fold]:
    return folds[: np.searchsorted(np.cumsum([fold.n_rows for fold in folds]), _ENOUGH_ROWS) + 1]
