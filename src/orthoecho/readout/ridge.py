"""Ridge regression from blocks of rows."""

from typing import Self

import numpy as np

from orthoecho.core.arrays import Data
from orthoecho.core.blocks import Source
from orthoecho.core.checks import all_or_nothing, check_choice, check_number
from orthoecho.readout.base import LinearReadout
from orthoecho.solvers.ridge import solve_ridge
from orthoecho.solvers.summaries import Summary


class RidgeReadout(LinearReadout):
    """Minimise Σ wᵢ ‖yᵢ − W xᵢ − b‖² + α ‖W‖². The usual readout for a reservoir.

    Parameters
    ----------
    alpha : float or "auto"
        α. 0 gives the minimum-norm least-squares answer, even on nearly singular features.
        "auto" leaves out 4 to 8 stretches of consecutive rows in turn, which suits time series;
        below 64 rows it uses generalised cross-validation, where unequal whole-number weights count
        as repeated rows. If the columns' deviations differ more than 10,000-fold,
        "auto" penalises the weights of the standardised columns.
    validation : {"stretches", "forward"}
        "forward" tests only the later stretches, each on a fit to those before it.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_outputs, n_features)
    intercept_ : float or ndarray of shape (n_outputs,)
    alpha_ : float
        The penalty in use.
    validation_error_ : float
        With "auto", the held-out NMSE at that penalty.

    Examples
    --------
    >>> readout = RidgeReadout(alpha=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> readout.coef_.round(6), round(readout.intercept_, 6)
    (array([2.]), 1.0)
    """

    def __init__(self, alpha: float | str = "auto", *, validation: str = "stretches") -> None:
        self.alpha = alpha
        self.validation = validation

    def fit_blocks(self, source: Source) -> Self:
        return self._update(None, source)

    @all_or_nothing
    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Add rows that follow those seen so far, and solve as if all had come at once."""
        before = getattr(self, "summary_", Summary())
        source = self._source(X, y, sample_weight, reset=not before)
        if before and np.prod(source.output_shape) != np.size(self.intercept_):
            raise ValueError(f"y must have {np.size(self.intercept_)} column(s), as it had before.")
        if "triangle" in before and self.alpha == "auto":
            raise ValueError("alpha cannot become 'auto' between calls to partial_fit: call fit.")
        return self._update(before, source)

    def compact(self) -> None:
        """Forget the rows' summary, which is far larger than the weights.

        ``partial_fit`` then starts afresh.
        """
        self.summary_: Summary = {}

    def _update(self, before: Summary | None, source: Source) -> Self:
        check_number("alpha", self.alpha, 0, also=["auto"])
        check_choice("validation", self.validation, ("stretches", "forward"))
        alpha = None if isinstance(self.alpha, str) else float(self.alpha)
        fit = solve_ridge(source, alpha, before=before, forward=self.validation == "forward")
        self._keep(fit.weights, fit.intercepts, source.output_shape)
        self.alpha_, self.summary_ = fit.alpha, fit.summary
        if fit.validation_error is not None:
            self.validation_error_ = fit.validation_error
        return self
