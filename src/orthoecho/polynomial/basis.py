"""Orthogonal polynomials as a transformer."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
from sklearn.base import TransformerMixin

from orthoecho.core.arrays import Data, Floats, Integers, Labels, Terms
from orthoecho.core.checks import check_choice, check_number, check_weights
from orthoecho.core.threads import in_threads
from orthoecho.estimator.base import Estimator, all_or_nothing
from orthoecho.polynomial import families
from orthoecho.polynomial.joint import MOST_JOINT_TERMS, joint_terms
from orthoecho.polynomial.terms import LETTERS, term_names, term_set
from orthoecho.stages import JointTerms, PolynomialTerms, Stages
from orthoecho.stages.recurrence import Recurrence
from orthoecho.store.findings.expansions import BasisFindings


class PolynomialBasis(TransformerMixin, Estimator[BasisFindings]):
    """x → [1, φ₁(x), φ₂(x), …], in graded order, each with mean square 1 under its own weight.

    Parameters
    ----------
    family : {"data", "joint", "chebyshev", "legendre", "hermite"}
        "data" is orthogonal on each input's own points, and so on any grid of them. "joint" is
        orthogonal on any scattered points, and depends on the order of the columns. Chebyshev is
        orthogonal on grids of its zeros, Legendre for uniform and Hermite for normal inputs.
    degree : int
    norm : float
        Keep the terms with (Σ degreeᵢ^norm)^(1/norm) ≤ degree. 1 is total degree, below 1 is
        hyperbolic, and ``numpy.inf`` is the full tensor product.
    interactions : int, optional
        The most inputs in one term.
    bounds : (low, high), or one pair for each column, optional
        The interval of Chebyshev and Legendre polynomials. By default it is the training range,
        or the interval whose Chebyshev zeros the points are.

    Attributes
    ----------
    terms_ : ndarray of shape (n_terms, n_inputs)
        Each polynomial's degree in each input; for "joint", its leading term's.
    degrees_ : ndarray of shape (n_inputs,)
        The degree reached in each input. A data-built basis stops where its points run out, and
        stops with a warning where evaluating it would lose accuracy.

    References
    ----------
    Brubeck, Nakatsukasa and Trefethen (2021), "Vandermonde with Arnoldi", SIAM Review 63, 405.

    Examples
    --------
    >>> basis = PolynomialBasis("legendre", degree=2).fit([[0, 0], [1, 2]])
    >>> basis.get_feature_names_out().tolist()
    ['1', 'P1(x0)', 'P1(x1)', 'P2(x0)', 'P1(x0) P1(x1)', 'P2(x1)']
    """

    schema = BasisFindings

    def __init__(
        self,
        family: str = "data",
        degree: int = 3,
        *,
        norm: float = 1.0,
        interactions: int | None = None,
        bounds: Data = None,
    ) -> None:
        self.family = family
        self.degree = degree
        self.norm = norm
        self.interactions = interactions
        self.bounds = bounds

    @all_or_nothing
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Place or build the polynomials on some points.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
        y : ignored
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        self
        """
        X = self._learn_inputs(X)
        weights = check_weights(sample_weight, len(X))
        check_choice("family", self.family, families.FAMILIES)
        check_number("degree", self.degree, 0, families.MOST_DEGREE, whole=True)
        check_number("norm", 1 if self.norm == np.inf else self.norm, 0, above=True)
        check_number("interactions", self.interactions, 1, whole=True, also=[None])
        bounds = families.bounds_of_inputs(self.bounds, self.encoding)
        work = 200 * X.size
        columns = list(in_threads(partial(families.distinct_points, weights=weights), X.T, work))
        possible = np.minimum([len(points) - 1 for points, _ in columns], self.degree)
        self._letter = LETTERS.get(self.family, "P")
        shape = self.degree, self.norm, self.interactions
        if self.family == "joint":
            terms = term_set(possible, *shape, most=MOST_JOINT_TERMS)
            is_total = self.norm == 1 and self.interactions is None
            self._stage: JointTerms | PolynomialTerms = joint_terms(X, weights, terms, is_total)
        else:
            pairs = zip(columns, bounds, strict=True)
            own = tuple(in_threads(lambda p: self._recurrence(*p[0], p[1]), pairs, work))
            self._stage = PolynomialTerms(
                own, term_set(families.highest_degrees(own), *shape), None
            )
        if (capped := np.flatnonzero(self.degrees_ < possible)).size:
            names = self.encoding.input_names
            stops = ", ".join(f"{names[i]} at {self.degrees_[i]}" for i in capped[:9])
            warnings.warn(
                f"The degree is capped ({stops}): on these points, higher polynomials are "
                "dependent or cannot be evaluated accurately.",
                stacklevel=3,
            )
        return self

    def fit_transform(self, X: Data, y: Data = None, sample_weight: Data = None) -> Floats:
        """``fit`` and then ``transform``.

        Parameters
        ----------
        X, y, sample_weight : as for ``fit``

        Returns
        -------
        ndarray of shape (n_rows, n_terms)
        """
        return self.fit(X, y, sample_weight).transform(X)

    def transform(self, X: Data) -> Floats:
        """Evaluate the polynomials.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows, n_terms)
        """
        rows = self.encode(X)
        return self._stage.apply(rows)

    def get_feature_names_out(self, input_features: Data = None) -> Labels:
        """Name the terms.

        Parameters
        ----------
        input_features : list of str, optional
            The columns' names, if ``fit`` saw none.

        Returns
        -------
        ndarray of str
        """
        self._require_fit()
        encoding = self.encoding.reported
        if input_features is not None:
            if len(input_features) != encoding.n_inputs:
                raise ValueError(f"input_features should have length equal to {encoding.n_inputs}.")
            if encoding.is_named and list(input_features) != encoding.names:
                raise ValueError("input_features is not equal to feature_names_in_.")
            named = (
                replace(c, name=n) for c, n in zip(encoding.columns, input_features, strict=True)
            )
            encoding = replace(encoding, columns=tuple(named))
        return np.array(term_names(self.terms_, encoding.input_names, self._letter), dtype=object)

    @property
    def terms_(self) -> Terms:
        return self._stage.terms

    @property
    def degrees_(self) -> Integers:
        return self.terms_.max(axis=0).astype(np.int64)

    def _numeric_stages(self) -> Stages:
        return (self._stage,)

    def _findings(self) -> BasisFindings:
        return BasisFindings(self._letter)

    def _adopt(self, stages: Stages, findings: BasisFindings, parts: Sequence[object]) -> None:
        assert isinstance(stages[0], JointTerms | PolynomialTerms)
        self._stage, self._letter = stages[0], findings.letter

    def _recurrence(self, points: Floats, masses: Floats, bounds: Floats | None) -> Recurrence:
        if self.family == "data":
            return families.from_points(points, masses, self.degree)
        if bounds is None or self.family == "hermite":
            low, high = families.natural_interval(self.family, points, masses)
        else:
            low, high = bounds.tolist()
        return families.classical(self.family, low, high, self.degree)
