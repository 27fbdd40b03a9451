"""What the readouts share."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.blocks import Source
from orthoecho.core.checks import check_weights
from orthoecho.estimator.base import Estimator, all_or_nothing
from orthoecho.estimator.targets import check_targets
from orthoecho.stages import Affine, Stages
from orthoecho.stages.base import start
from orthoecho.store.findings.readouts import LinearFindings, ReadoutFindings, Spread

_SPREAD_ROWS = 64


class Readout[Found: ReadoutFindings](Estimator[Found]):
    """Its first stage gives the scores X · coef_ᵀ + intercept_."""

    coef_: Floats
    intercept_: Floats | float
    _spread: Spread | None = None
    _validation_error: float | None = None

    def fit_blocks(self, source: Source) -> Self:
        """Fit to checked blocks of rows, without holding them all.

        Parameters
        ----------
        source : Source

        Returns
        -------
        self
        """
        raise NotImplementedError

    def _numeric_stages(self) -> Stages:
        return (self._affine(),)

    def _affine(self) -> Affine:
        return Affine(np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_))

    def _keep(self, weights: Floats, intercepts: Floats, output_shape: tuple[int, ...]) -> None:
        """Store weights of shape (n_features, n_outputs) in scikit-learn's shapes."""
        if self._encoding is None:
            self.n_features_in_ = len(weights)
        self.coef_ = weights.T.reshape(*output_shape, len(weights)).copy()
        self.intercept_ = intercepts if output_shape else float(intercepts[0])

    def _note_spread(self, X: Floats) -> Self:
        rows = X[:: len(X) // _SPREAD_ROWS + 1]
        with np.errstate(all="ignore"):
            scores = rows @ np.atleast_2d(self.coef_).T
            scores -= scores.sum(axis=0) / len(rows)
            roots = (np.sqrt(np.einsum("ij,ij->j", v, v)) for v in (rows, scores))
            self._spread = Spread(*(root / math.sqrt(len(rows)) for root in roots))
        return self


class LinearReadout[Found: LinearFindings](RegressorMixin, Readout[Found]):
    """A readout that predicts numbers."""

    @property
    def validation_error_(self) -> float | None:
        """The held-out NMSE, or None if the fit held no rows out."""
        self._require_fit()
        return self._validation_error

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to rows that are at hand.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        self
        """
        X = self._learn_inputs(X)
        return self.fit_blocks(self._source(X, y, sample_weight))._note_spread(X)

    def predict(self, X: Data) -> Floats:
        """Predict each row's target.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs), as y was
        """
        rows = self.encode(X)
        return start(self._numeric_stages()).apply(rows).reshape(len(rows), *self.coef_.shape[:-1])

    def _adopt(self, stages: Stages, findings: Found, parts: Sequence[object]) -> None:
        affine = stages[0]
        assert isinstance(affine, Affine)
        self._keep(
            affine.weights.T, affine.offsets, () if findings.is_vector else (affine.n_outputs,)
        )
        self._spread = findings.spread

    def _source(self, X: Floats, y: Data, sample_weight: Data) -> Source:
        return Source.of(X, check_targets(y, len(X)), check_weights(sample_weight, len(X)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
