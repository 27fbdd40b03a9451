"""What a forecaster's search is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.estimator.protocols import Predictor
from orthoecho.forecast.folds import Fold, blocked_folds, forward_folds
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.stages import Lags, TrendSeason

_SHORTEST_RUN, _LONGEST_RUN = 6, 50
# Luck is larger where few runs fit into the windows. So many steps of a simulation count as one.
_MARGIN, _LUCK, _STEPS_A_RUN = 0.02, 0.5, 10


@dataclass(frozen=True)
class Problem:
    """A recording has a row for each time, with ``n_outputs`` variables and then any inputs.

    ``lags_for(n_outputs, count)`` gives the lags, with ``count`` for those left automatic.
    """

    recordings: list[Floats]
    n_outputs: int
    # The user's own; or, if the choice ``is_open``, the delay reservoir that competes.
    model: Predictor
    is_open: bool
    lags_for: Callable[[int, int], Lags]
    seed: int
    may_drift: bool  # So that rows may be forecast from earlier ones alone.
    may_drop_lags: bool  # So that a state-space model may compete.
    may_smooth: bool
    options: tuple[TrendSeason, ...]
    horizon: int | None

    @cached_property
    def has_automatic_lags(self) -> bool:
        """Whether the search has any to choose."""
        return len(self.lags_for(1, 1)) != len(self.lags_for(1, 2))

    @property
    def n_inputs(self) -> int:
        """How many outside inputs it has."""
        return self.recordings[0].shape[1] - self.n_outputs

    @cached_property
    def n_rows(self) -> int:
        """Of all the recordings."""
        return sum(map(len, self.recordings))

    @property
    def is_simulation(self) -> bool:
        """Whether its models are judged by whole simulations."""
        return bool(self.horizon is None and self.n_inputs and not self.may_drift)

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

    def margin(self, n_folds: int) -> float:
        """The logarithm of the ratio of scores that luck could give, on the first folds."""
        run = _STEPS_A_RUN if self.is_simulation else self.folds[0].horizon
        return _MARGIN + _LUCK * run / sum(fold.n_rows for fold in self.folds[:n_folds])

    @property
    def is_sparse(self) -> bool:
        """Whether the given model selects its terms."""
        return isinstance(self.model, PolynomialRegressor)

    @cached_property
    def n_training_rows(self) -> int:
        """Of the first fold."""
        return sum(map(len, self.folds[0].training))

    @cached_property
    def most_lag(self) -> int:
        """The longest lag that leaves every fold rows to fit."""
        return max(1, min(max(map(len, fold.training)) for fold in self.folds) // 3)
