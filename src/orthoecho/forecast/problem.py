"""What a forecaster's search is given."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.estimator.protocols import Predictor
from orthoecho.forecast.folds import Fold, blocked_folds, forward_folds, shocked
from orthoecho.forecast.seasons import fit_trend_season
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.stages import Lags, TrendSeason
from orthoecho.store.findings.forecasters import Recipe

_SHORTEST_RUN, _LONGEST_RUN = 6, 50
_MOST_OWN_LAGS = 24
_SHIFT = 0.05  # Of the mean.
# Luck is larger where few runs fit into the windows. Past so many steps, a run has more than one
# chance to show its errors.
_MARGIN, _LUCK, _LONGEST_ECHO, _SIMULATION = 0.02, 4.0, 24, 10


@dataclass(frozen=True)
class Problem:
    """A recording has a row for each time, with ``n_outputs`` variables and then any inputs."""

    recordings: list[Floats]
    n_outputs: int
    # The user's own; or, if the choice ``is_open``, the delay reservoir that competes.
    model: Predictor
    is_open: bool
    lags_for: Callable[[int, int, int], Lags]
    seed: int
    may_drift: bool  # So that rows may be forecast from earlier ones alone.
    may_drop_lags: bool  # So that a state-space model may compete.
    may_smooth: bool
    options: tuple[TrendSeason, ...]
    horizon: int | None
    _lags: dict[tuple[int, int], Lags] = field(default_factory=dict, init=False)
    _fixed: dict[tuple[object, ...], TrendSeason] = field(default_factory=dict, init=False)

    @cached_property
    def has_automatic_lags(self) -> bool:
        """Whether the search has any to choose."""
        return len(self.lags(1, 1)) != len(self.lags(1, 2))

    @property
    def n_inputs(self) -> int:
        """How many outside inputs it has."""
        return self.recordings[0].shape[1] - self.n_outputs

    @cached_property
    def n_rows(self) -> int:
        """Of all the recordings."""
        return sum(map(len, self.recordings))

    @property
    def is_driven(self) -> bool:
        """Whether it is a system with inputs, which stays the same over time."""
        return bool(self.n_inputs and not self.may_drift)

    @property
    def is_simulation(self) -> bool:
        """Whether its models are judged by whole simulations."""
        return self.horizon is None and self.is_driven

    @property
    def has_state_space(self) -> bool:
        """Whether such a model competes."""
        return self.may_drop_lags and self.is_driven

    @cached_property
    def deviation(self) -> Floats:
        """Each variable's, or 1 if it has none."""
        deviation = np.concatenate(self.recordings)[:, : self.n_outputs].std(axis=0)
        return np.where(deviation > 0, deviation, 1.0)

    @cached_property
    def folds(self) -> list[Fold]:
        """The most telling comes first."""
        if self.is_simulation:
            return blocked_folds(self.recordings, None)
        longest = max(map(len, self.recordings))
        wanted = self.horizon or int(np.clip(longest // 20, _SHORTEST_RUN, _LONGEST_RUN))
        horizon = max(1, min(wanted, self.n_rows // 8, longest // 2))
        if self.may_drift:
            return forward_folds(self.recordings[0], horizon)
        return blocked_folds(self.recordings, horizon)

    @cached_property
    def skewed_scale(self) -> TrendSeason | None:
        """For an amount that comes in bursts, a logarithm that zero does not spoil."""
        y = self.recordings[0]
        if not (self.may_smooth and y.shape[1] == 1 and y.min() >= 0 and np.median(y) < y.mean()):
            return None
        return TrendSeason(is_logarithmic=True, shift=float(f"{_SHIFT * y.mean():.1g}"))

    def margin(self, n_folds: int, persistence: float = math.inf) -> float:
        """The logarithm of the ratio of scores that luck could give, on the first folds."""
        run = (
            _SIMULATION
            if self.is_simulation
            else max(min(self.folds[0].horizon, persistence, _LONGEST_ECHO), 2)
        )
        return _MARGIN + _LUCK * run / sum(fold.n_rows for fold in self.folds[:n_folds])

    def is_sparse(self, recipe: Recipe) -> bool:
        """Whether its model selects a polynomial's terms."""
        is_given = recipe.method == "given" and isinstance(self.model, PolynomialRegressor)
        return is_given or recipe.method == "sparse polynomial"

    def degree(self, recipe: Recipe) -> int:
        """That of its polynomial, or 0 if the fit chooses; 1 for another model of lags."""
        if recipe.method == "linear":
            return 1
        if recipe.method != "given" or recipe.degree:
            return recipe.degree
        degree = self.model.degree if isinstance(self.model, PolynomialRegressor) else 1
        return 0 if isinstance(degree, str) else degree

    def lag_counts(self, counts: Sequence[int]) -> list[int]:
        """Those that the rows allow. Where the lags are all given, 1 stands for them."""
        return [n for n in counts if n <= self.most_lag] if self.has_automatic_lags else [1]

    def lags(self, n_outputs: int, count: int) -> Lags:
        """For a model of so many variables, with ``count`` for those left automatic."""
        if (key := (n_outputs, count)) not in self._lags:
            # Only a dead time needs more of a system's past, and that is its inputs'.
            own = min(count, _MOST_OWN_LAGS) if self.is_driven else count
            self._lags[key] = self.lags_for(n_outputs, own, count)
        return self._lags[key]

    def remainders(
        self, recipe: Recipe, variables: Integers, pieces: list[Floats]
    ) -> tuple[TrendSeason, list[Floats]]:
        """What is taken out of some variables; and the rest of them, beside the inputs.

        Only a single stretch from the first row has a trend or seasons, so its length tells it.
        """
        key = (
            len(pieces[0]),
            *variables,
            recipe.has_trend,
            recipe.periods,
            recipe.is_logarithmic,
            recipe.shift,
        )
        if key not in self._fixed:
            self._fixed[key] = fit_trend_season(recipe.trend_season, pieces[0][:, variables])
        return self._fixed[key], [
            np.hstack([self._fixed[key].remove(piece[:, variables], 0), piece[:, self.n_outputs :]])
            for piece in pieces
        ]

    @cached_property
    def shocks(self) -> tuple[Fold, Fold]:
        """Whole simulations of the first fold's windows: as they are, and with rougher inputs."""
        return shocked(self.folds[0], np.concatenate(self.recordings)[:, self.n_outputs :])

    @cached_property
    def n_training_rows(self) -> int:
        """Of the first fold."""
        return sum(map(len, self.folds[0].training))

    @cached_property
    def most_lag(self) -> int:
        """The longest lag that leaves every fold rows to fit."""
        return max(1, min(max(map(len, fold.training)) for fold in self.folds) // 3)
