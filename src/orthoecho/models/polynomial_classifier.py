"""A classifier on a few orthogonal polynomial terms."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from orthoecho.core.arrays import Data
from orthoecho.core.blocks import Block, Source
from orthoecho.core.checks import check_number, check_weights
from orthoecho.estimator.base import all_or_nothing
from orthoecho.estimator.parts import fit_readout, saved_part
from orthoecho.estimator.protocols import Classifier
from orthoecho.estimator.targets import check_labels
from orthoecho.models.classifier_base import ExpandingClassifier
from orthoecho.polynomial import terms as sets
from orthoecho.polynomial.families import highest_degrees
from orthoecho.polynomial.regression import (
    DEFAULT_MEGABYTES,
    Options,
    checked_request,
    fit_polynomial,
)
from orthoecho.readout.classifier import ClassifierReadout
from orthoecho.stages import PolynomialTerms, Stages
from orthoecho.stages.classes import MOST_CLASSES
from orthoecho.store.findings.models import PolynomialClassifierFindings

# Least squares spends ever more terms on the sharp edges that the readout's link gives for free.
_MOST_TERMS = 150


class PolynomialClassifier(ExpandingClassifier[PolynomialClassifierFindings]):
    """Class probabilities from the polynomial terms that best explain the classes' indicators.

    Choose it for a table of independent rows. Each input's linear term is always included.

    Parameters
    ----------
    family, degree, n_terms : as in ``PolynomialRegressor``
    readout : classifier, default ClassifierReadout()

    Attributes
    ----------
    series_ : PolynomialTerms
        The stage of the terms that the readout sees.
    n_terms_ : int
    readout_ : the fitted readout

    References
    ----------
    Chen, Billings and Luo (1989), "Orthogonal least squares methods and their application to non-
    linear system identification", International Journal of Control 50, 1873.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    >>> model = PolynomialClassifier().fit(X, np.where(X[:, 0] * X[:, 1] > 0, "same", "differ"))
    >>> model.predict([[0.5, 0.5], [0.5, -0.5]]).tolist()
    ['same', 'differ']
    """

    schema = PolynomialClassifierFindings
    default_parts: ClassVar = {"readout": ClassifierReadout}

    def __init__(
        self,
        family: str = "auto",
        degree: int | str = "auto",
        readout: Classifier | None = None,
        *,
        n_terms: int | str = "auto",
    ) -> None:
        self.family = family
        self.degree = degree
        self.readout = readout
        self.n_terms = n_terms

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Choose the terms, and fit the readout to them.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            A DataFrame may hold text, categories and gaps.
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        self
        """
        X = self._learn_inputs(X)
        labels, weights = check_labels(y, len(X)), check_weights(sample_weight, len(X))
        classes, codes = np.unique(labels, return_inverse=True)
        check_number("The number of classes", len(classes), 1, MOST_CLASSES)
        indicators = np.eye(len(classes))[codes][:, int(len(classes) == 2) :]
        request = checked_request(self.degree, self.n_terms, DEFAULT_MEGABYTES, _MOST_TERMS)
        chosen = fit_polynomial(
            Block(X, indicators, weights),
            request,
            Options(self.family, transforms=False, is_robust=False),
        )[0].polynomial
        terms = chosen.terms[1:]
        if self.n_terms == "auto" or len(terms) == 0:
            caps = highest_degrees(chosen.recurrences)
            terms = sets.distinct(terms, sets.term_set(caps, 1)[int(caps.any()) :])
        self._stages: Stages = (PolynomialTerms(chosen.recurrences, terms, chosen.input_limits),)
        source = Source.of(X, labels, weights).map(self.series_.apply, len(terms))
        self.readout_ = fit_readout(self.part("readout"), source)
        return self

    @property
    def series_(self) -> PolynomialTerms:
        assert isinstance(self._stages[-1], PolynomialTerms)
        return self._stages[-1]

    @property
    def n_terms_(self) -> int:
        return 1 + self.series_.n_outputs

    def _findings(self) -> PolynomialClassifierFindings:
        return PolynomialClassifierFindings(saved_part(self.readout_))

    def _adopt(
        self, stages: Stages, findings: PolynomialClassifierFindings, parts: Sequence[Classifier]
    ) -> None:
        self._stages, (self.readout_,) = findings.expansion(stages), parts

    def _expansion(self) -> Stages:
        return self._stages
