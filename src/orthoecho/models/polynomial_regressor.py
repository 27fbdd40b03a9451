"""A sparse orthogonal polynomial, for tables."""

import math
from typing import Any, Self

import numpy as np
from scipy.special import stdtrit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.blocks import Block, spans
from orthoecho.core.checks import (
    all_or_nothing,
    check_choice,
    check_inputs,
    check_number,
    check_targets,
    check_weights,
    input_names,
)
from orthoecho.core.compiled.machine import Machine, run
from orthoecho.polynomial import families, formula, marginals, sobol
from orthoecho.polynomial.fitting import Request
from orthoecho.polynomial.joint_fitting import fit_joint
from orthoecho.polynomial.limits import with_limits
from orthoecho.polynomial.series import Series
from orthoecho.polynomial.small_tables import fit_checked
from orthoecho.polynomial.terms import LETTERS, term_names
from orthoecho.solvers.problem import merge_repeats

MOST_INPUTS = 5000
_MOST_AUTOMATIC_DEGREE = 64


def _is_small_grid(X: Floats) -> bool:
    """Whether the rows go over a few settings again and again, so that new ones will be repeats."""
    sample = X[:: len(X) // 5000 + 1]
    levels = [len(np.unique(column)) for column in sample.T]
    return max(levels) <= 10 and math.prod(levels) <= 2 * len(np.unique(sample, axis=0))


class PolynomialRegressor(RegressorMixin, BaseEstimator):
    """y = Σ wₜ Πᵢ φ(xᵢ): a few products of orthogonal polynomials, chosen from the data.

    Choose it for a table whose target is a smooth function of its inputs. It needs no settings.

    Parameters
    ----------
    family : {"auto", "data", "joint", "chebyshev", "legendre", "hermite"}
        "auto" takes Legendre for an input that looks uniform, and builds the others from their
        data. See ``PolynomialBasis`` for the rest.
    degree : int or "auto"
        The highest total degree. "auto" grows terms for as long as they help.
    n_terms : int, "auto" or "all"
        How many terms to keep, the constant included. "auto" stops by corrected leave-one-out
        error. "all" fits every term of the given degree by plain least squares.
    bounds : (low, high), or one pair for each input, optional
        The inputs' domain, if you know it. By default it is estimated from the rows.
    extrapolate : bool
        By default the polynomial holds somewhat past the domain and then levels off, and its
        output is kept near the targets' range. True evaluates it as it is, everywhere.
    memory_budget : float
        Megabytes for the matrix of candidates. Past it, the search runs on a sample of the rows,
        and the final choice and the weights on all of them, in blocks.

    Attributes
    ----------
    n_terms_ : int
    series_ : Series
        The terms, weights and limits.
    noise_ : ndarray of shape (n_outputs,)
        The estimated deviation of the targets about the polynomial.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 4))
    >>> model = PolynomialRegressor().fit(X, 1 + 2 * X[:, 0] * X[:, 3] - X[:, 1] ** 2)
    >>> model.formula(digits=3)
    '1 + 2*x0*x3 - 1*x1**2'
    """

    _most_automatic_terms = 600

    def __init__(
        self,
        family: str = "auto",
        degree: int | str = "auto",
        *,
        n_terms: int | str = "auto",
        bounds: Data = None,
        extrapolate: bool = False,
        memory_budget: float = 256,
    ) -> None:
        self.family = family
        self.degree = degree
        self.n_terms = n_terms
        self.bounds = bounds
        self.extrapolate = extrapolate
        self.memory_budget = memory_budget

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Choose the terms and their weights. Several outputs share their terms.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_inputs)
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,), optional
        """
        X = check_inputs(self, X, reset=True)
        y, weights = check_targets(y, len(X)), check_weights(sample_weight, len(X))
        if not _is_small_grid(X):
            weights = merge_repeats(X, y, weights)
        data, request = Block(X, y.reshape(len(y), -1), weights), self._request()
        if weights is not None and not weights.all():
            data = data.rows(np.flatnonzero(weights))
        bounds = families.check_bounds(self.bounds, X.shape[1])
        columns = zip(data.features.T, bounds, strict=True)
        described = [marginals.describe(column, data.weights, pair) for column, pair in columns]
        top = _MOST_AUTOMATIC_DEGREE if request.degree is None else request.degree
        recurrences = [
            marginals.polynomials_for(m, self.family, top, self.bounds is not None)
            for m in described
        ]
        fitted = (fit_joint if self.family == "joint" else fit_checked)(recurrences, data, request)

        degrees = fitted.terms.max(axis=0).clip(1).tolist()
        recurrences = list(map(families.Recurrence.up_to, recurrences, degrees))
        self.ranges_ = np.array([(m.low, m.high) for m in described])
        self.distributions_ = list(map(marginals.condensed, described, degrees))
        self.is_uniform_ = np.array([m.is_uniform for m in described])
        self.path_, self.error_reduction_ = fitted.path, fitted.reductions
        self.n_terms_, self.output_shape_ = 1 + len(fitted.path), y.shape[1:]
        _, self.noise_, self.freedom_, self.sensitivity_ = fitted.solution
        self.series_ = Series(recurrences, fitted.terms, fitted.solution.weights)
        if not self.extrapolate:
            self.series_ = with_limits(self.series_, data, self.ranges_, self.noise_)
        return self

    def predict(self, X: Data) -> Floats:
        """Evaluate the polynomial at each row."""
        X = self._check(X)
        return run(self.machine(), X).reshape(len(X), *self.output_shape_)

    def machine(self) -> Machine:
        """The compiled form of ``predict``."""
        return self.series_.machine()

    def predict_interval(self, X: Data, level: float = 0.9) -> tuple[Floats, Floats]:
        """The lower and upper ends of an interval that holds a new target with this probability.

        It counts the noise, taken as normal and of one size throughout, and the uncertainty of
        the weights.
        """
        check_number("level", level, 0, 1, above=True)
        predicted, X = self.predict(X), self._check(X)
        variances = [
            np.square(self.series_.features(X[span]) @ self.sensitivity_).sum(axis=1)
            for span in spans(0, len(X), len(self.sensitivity_))
        ]
        spread = np.outer(np.sqrt(1 + np.concatenate(variances)), self.noise_)
        half = stdtrit(self.freedom_, (1 + level) / 2) * spread.reshape(predicted.shape)
        return predicted - half, predicted + half

    def gradient(self, X: Data) -> Floats:
        """∂y/∂x at each row: shape (n_rows, n_inputs), or (n_rows, n_outputs, n_inputs)."""
        X = self._check(X)
        return self.series_.gradient(X).reshape(len(X), *self.output_shape_, -1)

    def formula(self, digits: int | None = None, names: list[str] | None = None) -> Any:
        """The polynomial as a Python expression in the columns' names; a list for several outputs.

        Inputs are centred where their raw powers would cancel. Names that are not identifiers
        stand in backticks, as ``DataFrame.eval`` reads them. With all its ``digits``, the default,
        it gives the model's predictions wherever the model's limits do not apply. ``names``
        replaces the columns' names, unquoted.
        """
        check_is_fitted(self)
        names = names or [*map(formula.variable, input_names(self))]
        texts = formula.formulas(self.series_, names, self.ranges_, digits)
        return texts if self.output_shape_ else texts[0]

    def power_coefficients(self) -> dict[tuple[int, ...], Any]:
        """The coefficient of each product of raw powers, by its exponents."""
        check_is_fitted(self)
        zeros = np.zeros(self.n_features_in_)
        powers = formula.in_powers(self.series_, zeros, zeros + 1)
        weights = powers.weights if self.output_shape_ else powers.weights[:, 0].tolist()
        return dict(zip(map(tuple, powers.terms.tolist()), weights, strict=True))

    def sobol(self, distribution: Any = "auto") -> sobol.SobolIndices:
        """Each input's share of the variance, if the inputs are independent.

        Parameters
        ----------
        distribution : "auto", "uniform", "data", a SciPy distribution, or a list of these
            "uniform" is on the input's domain, and "data" is its training values. "auto" takes
            the first for inputs that look uniform and the second for the others.
        """
        check_is_fitted(self)
        is_list = isinstance(distribution, list | tuple)
        stated = list(distribution) if is_list else [distribution] * self.n_features_in_
        if len(stated) != self.n_features_in_:
            raise ValueError(
                f"Give one distribution, or {self.n_features_in_}: one for each input."
            )
        rules = [self._rule(column, given) for column, given in enumerate(stated)]
        first, total = sobol.indices(self.series_, rules)
        shape = (*self.output_shape_, -1)
        return sobol.SobolIndices(first.reshape(shape), total.reshape(shape), input_names(self))

    def selection_path(self) -> Any:
        """A DataFrame of the terms in greedy order, with the share of variance each explains."""
        import pandas as pd

        check_is_fitted(self)
        return pd.DataFrame({
            "term": term_names(self.path_, input_names(self), LETTERS.get(self.family, "P")),
            "error_reduction": self.error_reduction_,
            "unexplained": (1 - np.cumsum(self.error_reduction_)).clip(0),
        })  # fmt: skip

    def _check(self, X: Data) -> Floats:
        check_is_fitted(self)
        return check_inputs(self, X, reset=False)

    def _request(self) -> Request:
        check_choice("family", self.family, ("auto", *families.FAMILIES))
        check_number("degree", self.degree, 0, families.MOST_DEGREE, whole=True, also=["auto"])
        check_number("n_terms", self.n_terms, 1, whole=True, also=["auto", "all"])
        check_number("memory_budget", self.memory_budget, 1)
        check_number("The number of inputs", self.n_features_in_, 1, MOST_INPUTS)
        degree = None if isinstance(self.degree, str) else int(self.degree)
        if self.n_terms == "all" and degree is None:
            raise ValueError("n_terms='all' needs a degree: set one, such as degree=3.")
        return Request(
            degree, self.n_terms, int(self.memory_budget * 1e6 / 8), self._most_automatic_terms
        )

    def _rule(self, column: int, distribution: Any) -> tuple[Floats, Floats]:
        if hasattr(distribution, "ppf"):
            return sobol.quadrature(distribution)
        check_choice("distribution, unless SciPy's,", distribution, ("auto", "uniform", "data"))
        if distribution == "uniform" or (distribution == "auto" and self.is_uniform_[column]):
            low, high = self.ranges_[column]
            return families.uniform_points(low, high, self.series_.recurrences[column].degree + 1)
        return self.distributions_[column]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
