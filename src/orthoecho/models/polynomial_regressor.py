"""An orthogonal polynomial, for tables."""

import pickle
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from orthoecho.core.arrays import Data, Flags, Floats, Frame
from orthoecho.core.blocks import Block
from orthoecho.core.checks import check_level, check_weights
from orthoecho.core.distributions import is_distribution, tabulate
from orthoecho.core.records import declared_fields, to_fields
from orthoecho.estimator.base import Estimator, all_or_nothing
from orthoecho.estimator.targets import check_targets
from orthoecho.polynomial.families import bounds_of_inputs
from orthoecho.polynomial.fitting.outliers import OutlierWarning, outliers_note
from orthoecho.polynomial.fitting.regression import (
    DEFAULT_MEGABYTES,
    Options,
    checked_request,
    fit_polynomial,
)
from orthoecho.polynomial.reading import algebra, intervals
from orthoecho.polynomial.reading.by_column import PolynomialReading
from orthoecho.polynomial.reading.factors import stated_points, with_stated
from orthoecho.polynomial.reading.powers import in_powers
from orthoecho.polynomial.reading.sobol import Moments, SobolIndices
from orthoecho.stages import Stages
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.stages.encode import CategoryColumn
from orthoecho.store.findings.models import PolynomialFindings, Trial

_MOST_AUTOMATIC_TERMS = 600


class PolynomialRegressor(RegressorMixin, Estimator[PolynomialFindings]):
    """y = Σ wₜ Πᵢ φ(xᵢ): products of orthogonal polynomials, weighted by the data.

    Choose it for a table. It needs no settings: it tries a linear model, a few selected terms, and
    many terms that are each shrunk by a learned prior, and keeps the smallest that validates within
    1% of the best.

    Parameters
    ----------
    family : {"auto", "data", "joint", "chebyshev", "legendre", "hermite"}
        "auto" suits the polynomials to each input and method. See ``PolynomialBasis`` for the rest.
    degree : int or "auto"
        The highest total degree. "auto" goes as high as helps.
    n_terms : int, "auto" or "all"
        How many terms to select, the constant included. "auto" chooses the method too. "all"
        fits every term of the given degree by plain least squares.
    transforms : bool
        Whether inputs and targets may go through a monotone curve, such as a logarithm, where
        that validates better. They never do if ``family``, ``degree`` or ``n_terms`` is given.
    robust : bool
        Whether to set aside, with a warning, a row that spoils the fit to all the others. None
        is if ``n_terms`` is given.
    bounds : (low, high), or one pair for each column, optional
        The inputs' domain, if you know it. By default it is estimated from the rows.
    distributions : a SciPy distribution, or a list with one or None for each column, optional
        The inputs' distributions. They suggest transforms, and ``sobol`` and ``moments`` take them
        by default. An array with a point and its mass in each row serves too, and is what a model
        file keeps.
    extrapolate : bool
        Past the domain, by default, what the data has established goes on and the rest levels off.
        True evaluates the polynomial as it is, everywhere.
    memory_budget : float
        Megabytes for the matrix of candidates. Past it, the search runs on a sample of the rows,
        and the final choice and the weights on all of them, in blocks.

    Attributes
    ----------
    n_terms_ : int
    series_ : Polynomial
        The stage that holds the terms, weights and limits, in the units of any transforms.
    noise_ : ndarray of shape (n_outputs,)
        The estimated deviation of the targets about the polynomial, in its units.
    validation_error_ : float or None
        The NMSE of rows left out one at a time, raised by what the search gained by luck, and
        averaged over the outputs. None in a file of an earlier release.
    candidates_ : DataFrame
        The ``method``, ``is_transformed``, ``n_terms`` and ``error`` of each that was tried, and
        which ``is_chosen``.
    outliers_ : ndarray of int
        The positions of the rows that were set aside.

    References
    ----------
    Chen, Billings and Luo (1989), "Orthogonal least squares methods and their application to non-
    linear system identification", International Journal of Control 50, 1873.

    Blatman and Sudret (2011), "Adaptive sparse polynomial chaos expansion based on least angle
    regression", Journal of Computational Physics 230, 2345.

    MacKay (1992), "Bayesian interpolation", Neural Computation 4, 415.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 4))
    >>> model = PolynomialRegressor().fit(X, 1 + 2 * X[:, 0] * X[:, 3] - X[:, 1] ** 2)
    >>> model.formula(digits=3)
    '1 + 2*x0*x3 - 1*x1**2'
    """

    schema = PolynomialFindings

    def __init__(
        self,
        family: str = "auto",
        degree: int | str = "auto",
        *,
        n_terms: int | str = "auto",
        transforms: bool = True,
        robust: bool = True,
        bounds: Data = None,
        distributions: object = None,
        extrapolate: bool = False,
        memory_budget: float = DEFAULT_MEGABYTES,
    ) -> None:
        self.family = family
        self.degree = degree
        self.n_terms = n_terms
        self.transforms = transforms
        self.robust = robust
        self.bounds = bounds
        self.distributions = distributions
        self.extrapolate = extrapolate
        self.memory_budget = memory_budget

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Choose the terms and their weights.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            A DataFrame may hold text, categories and gaps.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        self
        """
        X = self._learn_inputs(X)
        rows = Block(X, check_targets(y, len(X)), check_weights(sample_weight, len(X)))
        request = checked_request(
            self.degree, self.n_terms, self.memory_budget, _MOST_AUTOMATIC_TERMS
        )
        bounds = None if self.bounds is None else bounds_of_inputs(self.bounds, self.encoding)
        stated = stated_points(self.distributions, self.encoding)
        options = Options(
            self.family, bounds, stated, self.transforms, self.robust, self.extrapolate
        )
        model, findings = fit_polynomial(rows, request, options)
        if findings.outliers:
            note = outliers_note([f"row {row}" for row in findings.outliers], "robust=False")
            warnings.warn(note, OutlierWarning, stacklevel=3)
        findings = with_stated(findings, self.distributions, self.encoding, model)
        self._adopt(model.stages, findings, ())
        return self

    def predict(self, X: Data) -> Floats:
        """Evaluate the polynomial at each row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs), as y was
        """
        return self._evaluate(self.encode(X))

    def predict_interval(self, X: Data, level: float = 0.9) -> tuple[Floats, Floats]:
        """An interval that should hold a new target.

        It follows the size and shape of the errors nearby, and widens outside the data.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
        level : float
            The probability that it holds.

        Returns
        -------
        lower, upper : ndarrays shaped as ``predict``'s
        """
        check_level("level", level)
        rows = self.encode(X)
        lower, upper = intervals.interval(self._numeric_stages(), self._found, rows, level)
        return (lower[:, 0], upper[:, 0]) if self._found.is_vector else (lower, upper)

    def outside(self, X: Data) -> Flags:
        """Which rows lie where the training data says little.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of bool, of shape (n_rows,)
        """
        rows = self.encode(X)
        return intervals.outside(self._numeric_stages(), self._found, rows)

    def gradient(self, X: Data) -> Floats:
        """∂y/∂x at each row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows, n_columns) or (n_rows, n_outputs, n_columns)
            NaN for a column of categories, which has no slope.
        """
        X, encoding = self.encode(X), self.encoding.reported
        slopes = np.zeros((len(X), self.series_.n_outputs, encoding.n_inputs))
        slopes[:, :, encoding.owners] = algebra.gradient(self._curved, X)
        slopes[:, :, [isinstance(column, CategoryColumn) for column in encoding.columns]] = np.nan
        return slopes[:, 0] if self._found.is_vector else slopes

    def formula(self, digits: int | None = None, names: list[str] | None = None) -> str | list[str]:
        """The polynomial as a Python expression, which ``DataFrame.eval`` reads.

        Inputs are centred where their raw powers would cancel. Names that are not identifiers
        stand in backticks, and a category stands as a test, such as ``(site == 'north')``. A long
        formula is nested by the factors that its terms share.

        Parameters
        ----------
        digits : int, optional
            With all of them, the default, it gives the model's predictions wherever no cell is
            filled in, and its limits stand as ``clip``. With fewer it is for reading: it has no
            limits, and within them holds to about so many digits of the output's deviation.
        names : list of str, optional
            Replace the columns' names, unquoted.

        Returns
        -------
        str, or a list of them for several outputs
        """
        texts = self._reading().formulas(digits, names)
        return texts[0] if self._found.is_vector else texts

    def power_coefficients(self) -> dict[tuple[int, ...], Floats | float]:
        """The polynomial in raw powers of its inputs, of which a category gives one a level.

        Returns
        -------
        dict
            The coefficient of each product of powers, by its exponents. It holds within the
            model's limits.
        """
        self._require_fit()
        if self._curved.before or self._curved.after:
            raise ValueError(
                "The model transforms its inputs or its target, so it has no raw powers: "
                "read formula(), or fit with transforms=False."
            )
        terms, weights = in_powers(self.series_)
        values = weights[:, 0].tolist() if self._found.is_vector else weights
        return dict(zip(map(tuple, terms.tolist()), values, strict=True))

    def sobol(self, distribution: object = "auto") -> SobolIndices:
        """Each column's share of the variance, if the columns are independent.

        The indices describe ``predict``, with its transforms and limits. They are exact, unless
        the output is transformed or its limits act. Then they are sampled, to about 0.005.

        Parameters
        ----------
        distribution : "auto", "uniform", "data", a SciPy distribution, or a list of these
            "uniform" is on the column's domain or its categories, and "data" is its training
            values. "auto" takes what ``distributions`` states; or else the first for numbers
            that bear it out, and the second for the rest.

        Returns
        -------
        SobolIndices
            With ``first``, ``total``, ``second`` and the columns' ``names``.

        References
        ----------
        Sudret (2008), "Global sensitivity analysis using polynomial chaos expansions", Reliability
        Engineering and System Safety 93, 964.
        """
        found = self._reading().sobol(distribution)
        is_vector = self._found.is_vector
        return replace(found, first=found.first[0], total=found.total[0]) if is_vector else found

    def moments(self, distribution: object = "auto") -> Moments:
        """The mean and the variance of the predictions, if the columns are independent.

        Parameters
        ----------
        distribution : as in ``sobol``

        Returns
        -------
        Moments
            With ``mean`` and ``variance``: numbers, or arrays for several outputs.
        """
        found = self._reading().moments(distribution)
        if self._found.is_vector:
            return Moments(np.ravel(found.mean).item(), np.ravel(found.variance).item())
        return found

    def selection_path(self) -> Frame:
        """The terms, the most important first.

        Returns
        -------
        DataFrame
            Each ``term``, the share of the variance that it explains (``error_reduction``), and
            the share that is then ``unexplained``.
        """
        import pandas as pd

        return pd.DataFrame({
            "term": self._reading().path_names(),
            "error_reduction": self.error_reduction_,
            "unexplained": (1 - np.cumsum(self.error_reduction_)).clip(0),
        })  # fmt: skip

    def _numeric_stages(self) -> Stages:
        return self._curved.stages

    def _findings(self) -> PolynomialFindings:
        return self._found

    def _adopt(self, stages: Stages, findings: PolynomialFindings, parts: Sequence[object]) -> None:
        self._curved, self._found = CurvedPolynomial.of(stages), findings
        self.series_ = self._curved.polynomial
        self.n_terms_, self.noise_ = 1 + len(findings.path), findings.noise
        self.error_reduction_ = findings.error_reduction
        self.validation_error_ = findings.validation_error
        self.outliers_ = np.array(findings.outliers, dtype=np.int64)

    @property
    def candidates_(self) -> Frame:
        import pandas as pd

        self._require_fit()
        return pd.DataFrame(map(to_fields, self._found.trials), columns=[*declared_fields(Trial)])

    def _evaluate(self, rows: Floats) -> Floats:
        values = self._curved.predict(rows)
        return values[:, 0] if self._found.is_vector else values

    def _reading(self) -> PolynomialReading:
        self._require_fit()
        return PolynomialReading(self.encoding.reported, self._curved, self._found)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"distributions": _picklable(self.distributions)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _picklable(given: object) -> object:
    """SciPy cannot pickle the distributions that it derives, so those go as points and masses."""
    if isinstance(given, list | tuple):
        return type(given)(map(_picklable, given))
    if is_distribution(given):
        try:
            pickle.dumps(given)
        except AttributeError, pickle.PicklingError:
            return tabulate(given)
    return given
