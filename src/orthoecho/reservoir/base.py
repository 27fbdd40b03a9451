"""What all reservoirs share."""

import math
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from orthoecho.core.arrays import Data, Floats, Seed
from orthoecho.core.blocks import column_scaling
from orthoecho.core.checks import all_or_nothing, check_inputs, draw_seed
from orthoecho.core.compiled.machine import Machine, run

# Plain arrays and numbers, independent of any kernel's layout, so that a model file can hold it.
State: TypeAlias = dict[str, Any]

MOST_NODES = 100_000
_FADED = 1e-4


class Reservoir(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer that runs a compiled machine over rows in time order."""

    random_state: Seed

    @all_or_nothing
    def fit(self, X: Data, y: Data = None, *, weights: Floats | None = None) -> Self:
        """Learn each input's mean and deviation, and draw the random parts.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_inputs)
            Rows in time order.
        y : ignored
        weights : ndarray of shape (n_rows,), optional
            Of the rows, in the mean and the deviation.
        """
        X = check_inputs(self, X, reset=True)
        self.mean_, self.deviation_ = column_scaling(X, weights)
        self.seed_ = draw_seed(self.random_state)
        # The machine is built from these, so that `set_params` changes nothing before a refit.
        settings = self.get_params(deep=False).items()
        self.settings_ = {
            name: value
            for name, value in settings
            if np.isscalar(value) or value is None or callable(value)
        }
        self._build(X)
        return self

    def transform(self, X: Data) -> Floats:
        """Run from rest, and return the states, of shape (n_rows, n_states)."""
        check_is_fitted(self)
        return run(self.start(), check_inputs(self, X, reset=False))

    def start(self, state: State | None = None, noise_stream: int = 0) -> Machine:
        """Build a machine at rest or in a given state. Noise streams are independent."""
        raise NotImplementedError

    def state_of(self, machine: Machine) -> State:
        """Copy out the state that a machine has reached."""
        raise NotImplementedError

    def restore(self, machine: Machine, state: State) -> None:
        """Put a machine in a state that ``state_of`` gave."""
        raise NotImplementedError

    def settling_rows(self) -> int:
        """Estimate how many rows it takes to forget the starting state."""
        raise NotImplementedError

    def _build(self, X: Floats) -> None:
        """Check the settings, and set ``n_states_`` and the other fitted attributes."""
        raise NotImplementedError

    def _rng(self, *part: int) -> np.random.Generator:
        """Each random part has its own stream, so that changing one leaves the others."""
        return np.random.default_rng([*part, self.seed_])

    def standardiser(self) -> Floats:
        """The mean and the factor that standardise inputs. Constant inputs are ignored."""
        scaling = np.zeros((2, self.n_features_in_))
        scaling[0] = self.mean_
        np.divide(1.0, self.deviation_, out=scaling[1], where=self.deviation_ > 0)
        return scaling

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_states_")

    @property
    def _n_features_out(self) -> int:
        return self.n_states_


def rows_to_fade(gain: float, rows_per_lap: float) -> int:
    """Rows until a disturbance, multiplied by ``gain`` each lap, is negligible."""
    return math.ceil(rows_per_lap * math.log(_FADED) / math.log(np.clip(gain, 0.5, 0.97)))
