"""Ridge regression from blocks of rows."""

from typing import Self

import numpy as np
from scipy.linalg import cho_solve, lapack

from orthoecho.arrays import Data, Floats
from orthoecho.blocks import Source
from orthoecho.checks import all_or_nothing, check_choice, check_number
from orthoecho.readout.base import LinearReadout
from orthoecho.readout.penalty_search import solve_with_best_penalty
from orthoecho.readout.summaries import Summary, add_to_folds, add_to_triangle, centred, total_gram
from orthoecho.threads import serial_blas

MOST_FEATURES = 20_000
# Normal equations conditioned worse than this give way to QR.
_WORST_CONDITION = 1e9
_FADE = 10.0
_EPSILON = np.finfo(float).eps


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
        return self._update({}, source)

    @all_or_nothing
    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Add rows that follow those seen so far, and solve as if all had come at once."""
        before = getattr(self, "summary_", {})
        source = self._source(X, y, sample_weight, reset=not before)
        if before and np.prod(source.output_shape) != np.size(self.intercept_):
            raise ValueError(f"y must have {np.size(self.intercept_)} column(s), as it had before.")
        if "triangle" in before and self.alpha == "auto":
            raise ValueError("alpha cannot become 'auto' between calls to partial_fit: call fit.")
        return self._update(before, source, may_reread=False)

    def compact(self) -> None:
        """Forget the rows' summary, which is far larger than the weights.

        ``partial_fit`` then starts afresh.
        """
        self.summary_: Summary = {}

    def _update(self, before: Summary, source: Source, *, may_reread: bool = True) -> Self:
        check_number("alpha", self.alpha, 0, also=["auto"])
        check_choice("validation", self.validation, ("stretches", "forward"))
        n_features = source.n_features
        if n_features > MOST_FEATURES:
            raise ValueError(
                f"{n_features:,} features are more than the {MOST_FEATURES:,} that a readout "
                "takes: use fewer nodes or columns."
            )
        solution = None
        with serial_blas():
            if isinstance(self.alpha, str):
                summary = add_to_folds(before, source)
                weights, mean, alpha, self.validation_error_ = solve_with_best_penalty(
                    summary, n_features, self.validation == "forward"
                )
                solution = weights, mean
            elif (alpha := float(self.alpha)) > 0 and may_reread:
                summary = add_to_folds(before, source)
                solution = _solve_normal_equations(summary, n_features, alpha)
            if solution is None:
                summary = add_to_triangle(before, source)
                solution = solve_triangle(summary["triangle"], n_features, alpha)
        weights, mean = solution[0], solution[1] + summary["shift"]
        self._keep(weights, mean[n_features:] - mean[:n_features] @ weights, source.output_shape)
        self.alpha_, self.summary_ = alpha, summary
        return self


def _solve_normal_equations(
    summary: Summary, n_features: int, alpha: float
) -> tuple[Floats, Floats] | None:
    """The weights and the mean by Cholesky, or None where rounding would spoil them."""
    mean, products = centred(total_gram(summary))
    scale = 1 / np.sqrt(products.diagonal()[:n_features].clip(0) + alpha)
    system = products[:n_features, :n_features] * np.outer(scale, scale)
    np.fill_diagonal(system, 1.0)
    factor, failed = lapack.dpotrf(system)
    if failed or lapack.dpocon(factor, np.abs(system).sum(axis=0).max())[0] < 1 / _WORST_CONDITION:
        return None
    right = scale[:, None] * products[:n_features, n_features:]
    return scale[:, None] * cho_solve((factor, False), right), mean


def solve_triangle(triangle: Floats, n_features: int, alpha: float) -> tuple[Floats, Floats]:
    """The weights and the mean from R. Its first row holds the mean, so the rest is centred."""
    features = slice(1, 1 + n_features)
    system, right = triangle[features, features], triangle[features, 1 + n_features :]
    if alpha > 0:
        system = np.vstack([system, np.sqrt(alpha) * np.eye(n_features)])
        right = np.vstack([right, np.zeros_like(right)])
    # Judge the rank on unit columns, so that it does not depend on their units.
    norms = np.maximum(np.linalg.norm(system, axis=0), 0.01 * np.abs(triangle[0, features]))
    norms[norms == 0] = 1.0
    left, values, rows = np.linalg.svd(system / norms, full_matrices=False)
    rounding = _EPSILON * max(n_features, 64) * max(values[0], 1.0)
    rank = np.count_nonzero(values > rounding)
    # Directions just above the rounding fade in, so that the answer never jumps with it.
    trust = (np.log(values[:rank] / rounding) / np.log(_FADE)).clip(0, 1)
    weights = (rows[:rank].T * trust / values[:rank]) @ (left[:, :rank].T @ right) / norms[:, None]
    if rank < n_features:
        # The least norm in the columns' own units has no part in the null space.
        null = np.where(np.abs(rows[rank:]) > 8 * _EPSILON, rows[rank:], 0.0).T / norms[:, None]
        null = np.linalg.qr(null)[0]
        shortest = weights - null @ (null.T @ weights)
        if np.linalg.norm(system @ (shortest - weights)) <= 1e-8 * np.linalg.norm(right):
            weights = shortest
    return weights, triangle[0, 1:] / triangle[0, 0]
