"""What all reservoirs share."""

from typing import Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from orthoecho.core.arrays import Data, Floats, Seed
from orthoecho.core.checks import draw_seed
from orthoecho.core.recordings import is_several
from orthoecho.estimator.base import Estimator, all_or_nothing
from orthoecho.stages.base import start
from orthoecho.store.saved import Findings


class Reservoir[Found: Findings](
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator[Found]
):
    """A transformer whose stages run over rows in time order.

    A subclass writes ``_build`` and ``settling_rows``, beside what every estimator does.
    """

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

        Returns
        -------
        self
        """
        self._refuse_several(X, None)
        X = self._learn_inputs(X, in_time_order=self.remembers())
        self._build(X, weights, draw_seed(self.random_state))
        return self

    def transform(self, X: Data) -> Floats:
        """Run from rest.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_inputs)

        Returns
        -------
        ndarray of shape (n_rows, n_states)
        """
        self._require_fit()
        self._refuse_several(X, self.n_features_in_)
        return start(self._numeric_stages()).apply(self.encode(X))

    @property
    def n_states_(self) -> int:
        """How many states it gives for each row."""
        return self._numeric_stages()[-1].n_outputs

    def remembers(self) -> bool:
        """Whether a row's output depends on the rows before it, with these parameters.

        Returns
        -------
        bool
        """
        return True

    def for_independent_rows(self) -> Self:
        """Set it, if it has such a mode, to start each row from rest.

        Returns
        -------
        self
        """
        return self

    def settling_rows(self) -> int:
        """Estimate how long it takes to forget the starting state.

        Returns
        -------
        int
            A number of rows.
        """
        raise NotImplementedError

    def _build(self, X: Floats, weights: Floats | None, seed: int) -> None:
        """Check the settings, and make the stages."""
        raise NotImplementedError

    def _refuse_several(self, X: Data, n_inputs: int | None) -> None:
        # Items that are many and short can only be rows here.
        if self.remembers() and is_several(X, n_inputs=n_inputs) and np.size(X[0]) > len(X):
            raise ValueError(
                "A reservoir takes one recording at a time, as an array of shape (n_rows, "
                "n_inputs): for a list of recordings, use ReservoirRegressor."
            )

    @property
    def _n_features_out(self) -> int:
        return self.n_states_


def checked_reservoir(given: object) -> Reservoir:
    """Require one of the package's reservoirs."""
    if not isinstance(given, Reservoir):
        raise ValueError(f"reservoir must be one such as DelayReservoir(), not {given!r}.")
    return given


def random_stream(seed: int, *part: int) -> np.random.Generator:
    """Each random part has its own stream, so that changing one leaves the others."""
    return np.random.default_rng([*part, seed])
