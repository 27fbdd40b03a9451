"""A classifier on a few orthogonal polynomial terms."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.blocks import Source
from orthoecho.core.checks import (
    all_or_nothing,
    check_inputs,
    check_labels,
    check_number,
    check_weights,
)
from orthoecho.models.classifier_base import ExpandingClassifier
from orthoecho.models.parts import fit_readout
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.polynomial import terms as sets
from orthoecho.polynomial.families import highest_degrees
from orthoecho.polynomial.series import Series
from orthoecho.readout.classifier import MOST_CLASSES, ClassifierReadout

# Least squares spends ever more terms on the sharp edges that the readout's link gives for free.
_MOST_TERMS = 150


class PolynomialClassifier(ExpandingClassifier):
    """Class probabilities from the polynomial terms that best explain the classes' indicators.

    Choose it for a table of independent rows. Each input's linear term is always included.

    Parameters
    ----------
    family, degree, n_terms : as in ``PolynomialRegressor``
    readout : classifier, default ClassifierReadout()

    Attributes
    ----------
    series_ : Series
        The terms that the readout sees.
    n_terms_ : int
    readout_ : the fitted readout

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    >>> model = PolynomialClassifier().fit(X, np.where(X[:, 0] * X[:, 1] > 0, "same", "differ"))
    >>> model.predict([[0.5, 0.5], [0.5, -0.5]]).tolist()
    ['same', 'differ']
    """

    _default_parts: ClassVar = {"readout": ClassifierReadout}

    def __init__(
        self,
        family: str = "auto",
        degree: int | str = "auto",
        readout: Any = None,
        *,
        n_terms: int | str = "auto",
    ) -> None:
        self.family = family
        self.degree = degree
        self.readout = readout
        self.n_terms = n_terms

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to X, of shape (n_rows, n_inputs), and a label for each row."""
        X = check_inputs(self, X, reset=True)
        labels, weights = check_labels(y, len(X)), check_weights(sample_weight, len(X))
        classes, codes = np.unique(labels, return_inverse=True)
        check_number("The number of classes", len(classes), 1, MOST_CLASSES)
        indicators = np.eye(len(classes))[codes][:, int(len(classes) == 2) :]
        search = PolynomialRegressor(self.family, self.degree, n_terms=self.n_terms)
        search._most_automatic_terms = _MOST_TERMS
        series = search.fit(X, indicators, weights).series_
        terms = series.terms[1:]
        if self.n_terms == "auto" or len(terms) == 0:
            caps = highest_degrees(series.recurrences)
            terms = sets.distinct(terms, sets.term_set(caps, 1)[int(caps.any()) :])
        self.series_: Series = replace(
            series, terms=terms, weights=np.zeros((len(terms), 0)), output_limits=None
        )
        self.n_terms_ = 1 + len(terms)
        self.readout_ = fit_readout(self.part("readout"), self._expand(X, labels, weights))
        return self

    def _features(self, X: Data) -> Source:
        X = check_inputs(self, X, reset=False)
        return self._expand(X, np.zeros(len(X)), None)

    def _expand(self, X: Floats, labels: Any, weights: Floats | None) -> Source:
        return Source.of(X, labels, weights).map(self.series_.features, len(self.series_.terms))
