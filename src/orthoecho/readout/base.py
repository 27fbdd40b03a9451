"""What the linear regression readouts share."""

from typing import Any, Self

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.blocks import Source
from orthoecho.core.checks import all_or_nothing, check_inputs, check_targets, check_weights
from orthoecho.core.compiled.machine import Machine, affine, chain


class LinearReadout(RegressorMixin, BaseEstimator):
    """y = X · coef_ᵀ + intercept_, fitted from a source of blocks."""

    coef_: Floats
    intercept_: Any

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to arrays.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,), optional
        """
        return self.fit_blocks(self._source(X, y, sample_weight, reset=True))

    def fit_blocks(self, source: Source) -> Self:
        """Fit to checked blocks of rows, without holding them all."""
        raise NotImplementedError

    def predict(self, X: Data) -> Floats:
        """Predict one value for each row, or one row if ``y`` was a matrix."""
        check_is_fitted(self)
        return check_inputs(self, X, reset=False) @ self.coef_.T + self.intercept_

    @property
    def is_linear(self) -> bool:
        """Whether ``after`` gives the predictions themselves, with no link to undo."""
        return True

    def after(self, expansion: Machine) -> Machine:
        """Chain the compiled form of ``predict`` to the machine that makes its features."""
        return chain(expansion, affine(self.coef_, self.intercept_, expansion.n_outputs))

    def _source(self, X: Data, y: Data, sample_weight: Data, *, reset: bool) -> Source:
        X = check_inputs(self, X, reset=reset)
        return Source.of(X, check_targets(y, len(X)), check_weights(sample_weight, len(X)))

    def _keep(self, weights: Floats, intercepts: Floats, output_shape: tuple[int, ...]) -> None:
        """Store weights of shape (n_features, n_outputs) in scikit-learn's shapes."""
        self.n_features_in_ = len(weights)
        self.coef_ = weights.T.reshape(*output_shape, len(weights)).copy()
        self.intercept_ = intercepts if output_shape else float(intercepts[0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
