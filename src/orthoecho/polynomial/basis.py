"""Orthogonal polynomials as a transformer."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.blocks import spans
from orthoecho.core.checks import (
    all_or_nothing,
    check_choice,
    check_inputs,
    check_number,
    check_weights,
    input_names,
)
from orthoecho.core.threads import in_threads
from orthoecho.polynomial import families
from orthoecho.polynomial.joint import MOST_JOINT_TERMS, JointBasis
from orthoecho.polynomial.kernels import expand
from orthoecho.polynomial.terms import LETTERS, term_names, term_set


class PolynomialBasis(TransformerMixin, BaseEstimator):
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
    bounds : (low, high), or one pair for each input, optional
        The interval of Chebyshev and Legendre polynomials. By default it is the training range,
        or the interval whose Chebyshev zeros the points are.

    Attributes
    ----------
    terms_ : ndarray of shape (n_terms, n_inputs)
        Each polynomial's degree in each input; for "joint", its leading term's.
    degrees_ : ndarray of shape (n_inputs,)
        The degree reached in each input. A data-built basis stops where its points run out, and
        stops with a warning where evaluating it would lose accuracy.

    Examples
    --------
    >>> basis = PolynomialBasis("legendre", degree=2).fit([[0, 0], [1, 2]])
    >>> basis.get_feature_names_out().tolist()
    ['1', 'P1(x0)', 'P1(x1)', 'P2(x0)', 'P1(x0) P1(x1)', 'P2(x1)']
    """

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
        """Place or build the polynomials on X, of shape (n_rows, n_inputs)."""
        X = check_inputs(self, X, reset=True)
        weights = check_weights(sample_weight, len(X))
        check_choice("family", self.family, families.FAMILIES)
        check_number("degree", self.degree, 0, families.MOST_DEGREE, whole=True)
        check_number("norm", 1 if self.norm == np.inf else self.norm, 0, above=True)
        check_number("interactions", self.interactions, 1, whole=True, also=[None])
        bounds = families.check_bounds(self.bounds, X.shape[1])
        work = 200 * X.size
        columns = list(in_threads(partial(families.distinct_points, weights=weights), X.T, work))
        possible = np.minimum([len(points) - 1 for points, _ in columns], self.degree)
        self.recurrences_, self.joint_, self.letter_ = [], None, LETTERS.get(self.family, "P")
        shape = self.degree, self.norm, self.interactions
        if self.family == "joint":
            terms = term_set(possible, *shape, most=MOST_JOINT_TERMS)
            is_total = self.norm == 1 and self.interactions is None
            self.joint_ = JointBasis.build(X, weights, terms, is_total)
            self.terms_ = self.joint_.terms
        else:
            pairs = zip(columns, bounds, strict=True)
            self.recurrences_ = list(
                in_threads(lambda p: self._recurrence(*p[0], p[1]), pairs, work)
            )
            self.terms_ = term_set(families.highest_degrees(self.recurrences_), *shape)
        self.degrees_ = self.terms_.max(axis=0).astype(np.int64)
        if (capped := np.flatnonzero(self.degrees_ < possible)).size:
            stops = ", ".join(f"{input_names(self)[i]} at {self.degrees_[i]}" for i in capped[:9])
            warnings.warn(
                f"The degree is capped ({stops}): on these points, higher polynomials are "
                "dependent or cannot be evaluated accurately.",
                stacklevel=3,
            )
        return self

    def fit_transform(self, X: Data, y: Data = None, sample_weight: Data = None) -> Floats:
        """``fit`` and then ``transform``."""
        return self.fit(X, y, sample_weight).transform(X)

    def transform(self, X: Data) -> Floats:
        """Evaluate the polynomials: shape (n_rows, n_terms)."""
        check_is_fitted(self)
        X = check_inputs(self, X, reset=False)
        if self.joint_ is None:
            return expand(self.recurrences_, self.terms_, X)
        values = np.empty((len(X), len(self.terms_)), order="F")
        for span in spans(0, *values.shape):
            values[span] = self.joint_.evaluate(X[span])
        return values

    def get_feature_names_out(self, input_features: Data = None) -> Any:
        """Each term's name, in the names of the inputs."""
        check_is_fitted(self)
        names = input_names(self) if input_features is None else list(input_features)
        if len(names) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        if names != list(getattr(self, "feature_names_in_", names)):
            raise ValueError("input_features is not equal to feature_names_in_.")
        return np.array(term_names(self.terms_, names, self.letter_), dtype=object)

    def _recurrence(self, points: Floats, masses: Floats, bounds: Any) -> families.Recurrence:
        if self.family == "data":
            return families.from_points(points, masses, self.degree)
        if bounds is None or self.family == "hermite":
            bounds = families.natural_interval(self.family, points, masses)
        return families.classical(self.family, float(bounds[0]), float(bounds[1]), self.degree)
