"""Fit the stage that corrects a reservoir model's first rows after a start from rest."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from orthoecho.core.arrays import Flags, Floats
from orthoecho.models.restarts import Restarts, Runs, weighted_mean
from orthoecho.stages import Onset

# The onset is over once it would take away less than this share of the model's squared error.
_NEGLIGIBLE = 0.05
# The χ² that chance could give, and the rows to either side that must bear a row's out.
_CHANCE, _NEIGHBOURS = 3.0, 4
# A smaller gain goes with outputs that a link has blown up beyond what float holds.
_LEAST_GAIN = 1e-12


class _Moments(NamedTuple):
    """Of the outputs x and of what was wanted y, over the runs, for each row and output."""

    n_runs: Floats  # How many runs of equal weight would tell as much.
    x: Floats
    y: Floats
    xx: Floats
    xy: Floats
    yy: Floats

    @classmethod
    def of(cls, runs: Runs) -> Self:
        weights = np.where(np.isfinite(runs.outputs + runs.wanted), runs.weights, 0)
        x, y = weighted_mean(runs.outputs, weights), weighted_mean(runs.wanted, weights)
        dx, dy = runs.outputs - x, runs.wanted - y
        n_runs = _ratio(weights.sum(axis=0), weighted_mean(weights, weights))
        return cls(n_runs, x, y, *(weighted_mean(v, weights) for v in (dx * dx, dx * dy, dy * dy)))

    def gains(self) -> Floats:
        """The least-squares slopes, which may neither amplify an output nor turn it round."""
        slopes = _ratio(self.xy, self.xx)
        return np.where(slopes > _LEAST_GAIN, slopes.clip(max=1), 0)

    def variance_left(self) -> Floats:
        gains = self.gains()
        return np.maximum(self.yy - gains * (2 * self.xy - gains * self.xx), 0)


def fit_onset(restarts: Restarts) -> Onset | None:
    """For each row since rest, regress what the settled model gives on what a restarted one does.

    Where a restart tells nothing, that leaves the targets' mean. None is for nothing to correct.
    """
    with np.errstate(all="ignore"):  # Far from what it was fitted to, a link can overflow.
        runs, own_error = restarts.simulated()
        seen, mean = _Moments.of(runs), restarts.mean
        # The regression estimator of the mean output, had there been a restart at every row.
        centres = seen.x + _ratio(seen.xy, seen.yy) * (mean - seen.y)
        onset = Onset(np.tile(mean, (len(centres), 1)), seen.gains(), centres, restarts.limits)
        transient = weighted_mean(np.square(runs.outputs - runs.wanted), runs.weights)
        is_needed = transient - seen.variance_left() > _NEGLIGIBLE * own_error
        if restarts.beginnings:
            onset, is_moved = _towards_beginnings(onset, restarts, seen.variance_left() + own_error)
            is_needed |= is_moved
    if not is_needed.any():
        return None
    rows = slice(np.flatnonzero(is_needed.any(axis=1))[-1] + 1)
    gains = onset.gains[rows]
    return Onset(
        onset.levels[rows], gains, np.where(gains > 0, onset.centres[rows], 0), onset.limits
    )


def _towards_beginnings(onset: Onset, restarts: Restarts, variance: Floats) -> tuple[Onset, Flags]:
    """Move each row's line towards that of the true beginnings, as far as the evidence goes.

    ``variance`` is the error to expect if they are like any restart. Also tells what moved.
    """
    seen = _Moments.of(restarts.recorded())
    # Their own scatter, with the expected one as a further degree of freedom.
    freedom = np.maximum(seen.n_runs - 2, 0)
    noise = (seen.n_runs * seen.variance_left() * (freedom > 0) + variance) / (freedom + 1)
    offset = seen.x - onset.centres
    shift = _shrunk(seen.y - onset.levels - onset.gains * offset, _ratio(seen.n_runs, noise))
    # Too high a gain lets the transient through, and a readout that was fitted to these very rows
    # hides it. So a rise needs about as many recordings as there are features.
    turn, n_features = seen.gains() - onset.gains, restarts.expansion[-1].n_outputs
    doubted = _ratio(seen.n_runs**2, (seen.n_runs + n_features) * variance)
    turn = _shrunk(turn, seen.xx * np.where(turn > 0, doubted, _ratio(seen.n_runs, noise)))
    levels, gains = onset.levels + shift - turn * offset, (onset.gains + turn).clip(0, 1)
    return replace(onset, levels=levels, gains=gains), (shift != 0) | (turn != 0)


def _shrunk(estimates: Floats, precisions: Floats) -> Floats:
    """Shrink towards 0 by the positive-part James–Stein rule.

    Among so many rows some stand out by chance, so none counts for more than those about it.
    """
    chi_square = precisions * np.square(estimates)
    padded = np.pad(chi_square, [(_NEIGHBOURS, _NEIGHBOURS), (0, 0)], mode="symmetric")
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * _NEIGHBOURS + 1, axis=0)
    evidence = np.minimum(chi_square, windows.mean(axis=-1))
    return np.where(evidence > _CHANCE, estimates * (1 - _CHANCE / evidence), 0)


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.nan_to_num(above / below, nan=0, posinf=0, neginf=0)
