"""Ridge regression from blocks of rows."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from orthoecho.core.arrays import Data
from orthoecho.core.blocks import Source
from orthoecho.core.checks import check_choice, check_number
from orthoecho.estimator.base import all_or_nothing
from orthoecho.readout.base import LinearReadout
from orthoecho.solvers.ridge import solve_ridge
from orthoecho.solvers.summaries import Summary
from orthoecho.stages import Stages
from orthoecho.store.findings.readouts import RidgeFindings, RowSums


class RidgeReadout(LinearReadout[RidgeFindings]):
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
    validation_error_ : float or None
        With "auto", the held-out NMSE at that penalty. A given penalty holds no rows out.

    References
    ----------
    Hoerl and Kennard (1970), "Ridge regression: biased estimation for nonorthogonal problems",
    Technometrics 12, 55.

    Examples
    --------
    >>> readout = RidgeReadout(alpha=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> readout.coef_.round(6), round(readout.intercept_, 6)
    (array([2.]), 1.0)
    """

    schema = RidgeFindings

    def __init__(self, alpha: float | str = "auto", *, validation: str = "stretches") -> None:
        self.alpha = alpha
        self.validation = validation

    def fit_blocks(self, source: Source) -> Self:
        return self._update(None, source)

    @all_or_nothing
    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Add rows that follow those seen so far, and solve as if all had come at once.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        self
        """
        before = self._summary if self.__sklearn_is_fitted__() else Summary()
        X = self.encode(X) if before else self._learn_inputs(X, more_rows_follow=True)
        source = self._source(X, y, sample_weight)
        if before and np.prod(source.output_shape) != np.size(self.intercept_):
            raise ValueError(f"y must have {np.size(self.intercept_)} column(s), as it had before.")
        if "triangle" in before and self.alpha == "auto":
            raise ValueError("alpha cannot become 'auto' between calls to partial_fit: call fit.")
        return self._update(before, source)._note_spread(X)

    def compact(self) -> None:
        """Forget the rows' summary, which is far larger than the weights.

        ``partial_fit`` then starts afresh.
        """
        self._summary = Summary()

    def _findings(self) -> RidgeFindings:
        sums = None
        if summary := self._summary:
            sums = RowSums(
                shift=summary["shift"],
                unit=summary.get("unit", 0),
                n_rows=summary.get("n_rows", 0),
                fold_rows=summary.get("fold_rows", 1),
                folds=tuple(summary.get("folds", ())),
                triangle=summary.get("triangle"),
            )
        error = self._validation_error
        return RidgeFindings(self._spread, self.coef_.ndim == 1, self.alpha_, error, sums)

    def _adopt(self, stages: Stages, findings: RidgeFindings, parts: Sequence[object]) -> None:
        super()._adopt(stages, findings, parts)
        summary = Summary()
        if sums := findings.sums:
            summary = Summary(
                shift=sums.shift, unit=sums.unit, n_rows=sums.n_rows, fold_rows=sums.fold_rows
            )
            summary |= (
                {"folds": [*sums.folds]} if sums.triangle is None else {"triangle": sums.triangle}
            )
        self._keep_search(findings.alpha, findings.validation_error, summary)

    def chooses_regularisation(self) -> bool:
        """Whether the penalty is left to the fit.

        Returns
        -------
        bool
        """
        return self.alpha == "auto"

    def _keep_search(self, alpha: float, validation_error: float | None, summary: Summary) -> None:
        self.alpha_, self._validation_error, self._summary = alpha, validation_error, summary

    def _update(self, before: Summary | None, source: Source) -> Self:
        alpha = checked_penalty(self)
        fit = solve_ridge(source, alpha, before=before, forward=self.validation == "forward")
        self._keep(fit.weights, fit.intercepts, source.output_shape)
        self._keep_search(fit.alpha, fit.validation_error, fit.summary)
        return self


def checked_penalty(readout: RidgeReadout) -> float | None:
    """Check a readout's settings, and give its α, or None if that is to be chosen."""
    check_number("alpha", readout.alpha, 0, also=["auto"])
    check_choice("validation", readout.validation, ("stretches", "forward"))
    return None if isinstance(readout.alpha, str) else float(readout.alpha)
