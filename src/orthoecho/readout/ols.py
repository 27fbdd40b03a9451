"""Orthogonal least squares: a linear model on a few well-chosen columns."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.feature_selection import SelectorMixin

from orthoecho.core.arrays import Data, Flags, Floats, Labels
from orthoecho.core.blocks import Source
from orthoecho.core.checks import check_choice, check_number, check_weights, require_finite
from orthoecho.estimator.base import all_or_nothing
from orthoecho.estimator.targets import check_targets
from orthoecho.readout.base import LinearReadout
from orthoecho.solvers import selection
from orthoecho.solvers.problem import Problem, first_copies, merge_repeats
from orthoecho.solvers.subset import Subset
from orthoecho.stages import Stages
from orthoecho.store.findings.readouts import SelectionFindings


class OrthogonalLeastSquares(SelectorMixin, LinearReadout[SelectionFindings]):
    """At each step, take the column with the largest error reduction ratio (mᵀy)² / (mᵀm · yᵀy).

    m is the column made orthogonal to those already taken. Choose this readout for a small model,
    or to learn which few columns (or virtual nodes) matter; ``transform`` keeps those. The matrix
    is not copied. On orthogonal columns the search is a sort, and gives the best subset.

    Parameters
    ----------
    n_terms : int or "auto"
        How many columns to take, or all that are independent if those are fewer. "auto" stops by
        ``tol`` if that is given, else by ``criterion``.
    tol : float, optional
        Stop once at most this share of yᵀy is unexplained, averaged over the outputs.
    criterion : {"loo", "bic"}
        Leave-one-out error, corrected for the number of columns searched; or the Bayesian
        information criterion.
    refine : bool
        Prune and swap columns after the greedy pass. False gives the exact greedy order.
    fit_intercept : bool
        Whether to fit a constant. y is then taken about its mean.

    Attributes
    ----------
    selected_ : ndarray of int
        The columns, in greedy order.
    error_reduction_ : ndarray
        Each one's ratio, added up over the outputs.
    coef_ : ndarray of shape (n_features,) or (n_outputs, n_features)
        Zero for the columns not selected.
    intercept_ : float or ndarray of shape (n_outputs,)
    validation_error_ : None
        The search sees every row, so its leave-one-out error flatters it. Cross-validate instead.

    References
    ----------
    Chen, Billings and Luo (1989), "Orthogonal least squares methods and their application to non-
    linear system identification", International Journal of Control 50, 1873.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 20))
    >>> OrthogonalLeastSquares().fit(X, 3 * X[:, 7] - X[:, 2]).selected_
    array([7, 2])
    """

    schema = SelectionFindings

    def __init__(
        self,
        n_terms: int | str = "auto",
        *,
        tol: float | None = None,
        criterion: str = "loo",
        refine: bool = True,
        fit_intercept: bool = True,
    ) -> None:
        self.n_terms = n_terms
        self.tol = tol
        self.criterion = criterion
        self.refine = refine
        self.fit_intercept = fit_intercept

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Select columns of X, for one or several outputs.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        self
        """
        X = self._learn_inputs(X, finite=False)
        y, weights = check_targets(y, len(X)), check_weights(sample_weight, len(X))
        if self.n_terms == "auto" and self.tol is None:
            weights = merge_repeats(first_copies(X, y), weights)
        try:
            self._search(Problem.of(X, y, weights, self.fit_intercept), y.shape[1:])
        except OverflowError as error:  # The search's first pass serves as the check for NaN.
            require_finite(X, "X")
            raise ValueError("X is too large to square: rescale it to below 1e150.") from error
        return self._note_spread(X)

    def transform(self, X: Data) -> Floats:
        """Keep the selected columns, of which a category gives one a level.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_selected)
            In their own order.
        """
        if self._encoding is None:
            return super().transform(X)
        return self.encode(X)[:, self.get_support()]

    def get_feature_names_out(self, input_features: Data = None) -> Labels:
        """Name the selected columns.

        Parameters
        ----------
        input_features : list of str, optional
            The columns' names, if ``fit`` saw none.

        Returns
        -------
        ndarray of str
        """
        if self._encoding is None or self._encoding.reported.is_numeric:
            return super().get_feature_names_out(input_features)
        return np.array(self._encoding.input_names, dtype=object)[self.get_support()]

    def _findings(self) -> SelectionFindings:
        is_vector = self.coef_.ndim == 1
        return SelectionFindings(self._spread, is_vector, self.selected_, self.error_reduction_)

    def _adopt(self, stages: Stages, findings: SelectionFindings, parts: Sequence[object]) -> None:
        super()._adopt(stages, findings, parts)
        self.selected_, self.error_reduction_ = findings.selected, findings.error_reduction

    def fit_blocks(self, source: Source) -> Self:
        return self._search(Problem.compressed(source, self.fit_intercept), source.output_shape)

    def _search(self, problem: Problem, output_shape: tuple[int, ...]) -> Self:
        check_number("n_terms", self.n_terms, 0, whole=True, also=["auto"])
        check_number("tol", self.tol, 0, 1, also=[None])
        check_choice("criterion", self.criterion, ("loo", "bic"))
        subset, n_columns = problem.subset(), problem.matrix.shape[1]
        subset.detect_orthogonality()
        most = n_columns if isinstance(self.n_terms, str) else self.n_terms
        refines = self.refine and not subset.is_orthogonal
        if self.n_terms == "auto" and self.tol is None:
            criterion = self._criterion(problem)
            selection.grow_while_better(subset, criterion, most)
            if refines:
                selection.refine(subset, criterion, most)
        else:
            _grow_to_target(subset, most, self.tol, refines)
        if self.refine:
            order, reductions = selection.rank_chosen(subset)
        else:
            order, reductions = subset.chosen, np.square(subset.coordinates()).sum(axis=1)
        self.selected_, self.error_reduction_ = np.array(order, dtype=np.int64), reductions
        weights: Floats = np.zeros((n_columns, len(subset.targets)))
        weights[subset.chosen], intercepts = problem.solve(subset)
        self._keep(weights, intercepts, output_shape)
        return self

    def _criterion(self, problem: Problem) -> selection.Criterion:
        n_columns, is_bayesian = problem.matrix.shape[1], self.criterion == "bic"
        price = math.log(problem.n_rows) if is_bayesian else 2 + 2 * math.log(n_columns)
        return problem.criterion(np.full(n_columns, price), is_bayesian=is_bayesian)

    def _get_support_mask(self) -> Flags:
        self._require_fit()
        return np.isin(np.arange(self.coef_.shape[-1]), self.selected_)


def _grow_to_target(subset: Subset, most: int, tol: float | None, refines: bool) -> None:
    """Grow to a size or to a share of the error; then swap, and prune what that makes spare."""
    allowed = -1.0 if tol is None else tol * subset.error + selection.rounding_floor(subset)
    selection.grow(subset, lambda: len(subset.chosen) >= most or subset.error <= allowed)
    while refines:
        selection.swap(subset)
        any_loss = np.full(len(subset.chosen), np.inf)
        refines = selection.prune(subset, any_loss, budget=allowed - subset.error)
