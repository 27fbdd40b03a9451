"""A classifier on orthogonal polynomial terms."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.blocks import Block, Source
from orthoecho.core.checks import check_choice, check_number, check_weights
from orthoecho.estimator.base import all_or_nothing
from orthoecho.estimator.parts import fit_readout, saved_part
from orthoecho.estimator.protocols import Classifier
from orthoecho.estimator.targets import check_labels
from orthoecho.models.classifier_base import ExpandingClassifier
from orthoecho.polynomial import terms as sets
from orthoecho.polynomial.families import FAMILIES, highest_degrees
from orthoecho.polynomial.fitting.classifying import shrunk_terms
from orthoecho.polynomial.fitting.regression import (
    DEFAULT_MEGABYTES,
    MOST_INPUTS,
    Options,
    checked_request,
    distinct_rows,
    fit_polynomial,
)
from orthoecho.polynomial.fitting.selecting import Request
from orthoecho.readout.classifier import ClassifierReadout
from orthoecho.stages import PolynomialTerms, Stages
from orthoecho.stages.base import ArrayStage
from orthoecho.stages.classes import MOST_CLASSES
from orthoecho.store.findings.models import PolynomialClassifierFindings

# Least squares spends ever more terms on the sharp edges that the readout's link gives for free.
_MOST_SELECTED = 150


class PolynomialClassifier(ExpandingClassifier[PolynomialClassifierFindings]):
    """P(class) = softmax(Σ wₜ Πᵢ φ(xᵢ)): many polynomial terms, each shrunk by a learned prior.

    Choose it for a table of independent rows. It needs no settings: the labels' evidence sets how
    much each input matters and how smooth it is. Each input's linear term is always included.

    Parameters
    ----------
    family, degree : as in ``PolynomialRegressor``
    readout : classifier, default ClassifierReadout()
        It sees each term times the prior deviation of its weight, so that a ridge penalty of 1 is
        the prior. With the logit link, that is what ``alpha="auto"`` becomes. With the identity
        link, the terms are selected by least squares instead, and have no prior.
    n_terms : int, "auto" or "all"
        A number of terms, the constant included, is selected by least squares on the classes'
        indicators. Those have no prior, and nor have "all" the terms of the given degree.
    transforms : bool
        Whether inputs may go through a monotone curve, where that validates better. They
        never do if ``family``, ``degree`` or ``n_terms`` is given.

    Attributes
    ----------
    series_ : PolynomialTerms
        The stage of the terms that the readout sees, in the units of any transforms.
    n_terms_ : int
    readout_ : the fitted readout

    References
    ----------
    MacKay (1992), "The evidence framework applied to classification networks", Neural Computation
    4, 720.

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
        transforms: bool = True,
    ) -> None:
        self.family = family
        self.degree = degree
        self.readout = readout
        self.n_terms = n_terms
        self.transforms = transforms

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Choose the terms, and fit the readout to them.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            A DataFrame may hold text, categories and gaps.
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Only their ratios matter.

        Returns
        -------
        self
        """
        X = self._learn_inputs(X)
        labels, weights = check_labels(y, len(X)), check_weights(sample_weight, len(X))
        classes, codes = np.unique(labels, return_inverse=True)
        check_number("The number of classes", len(classes), 1, MOST_CLASSES)
        request = checked_request(self.degree, self.n_terms, DEFAULT_MEGABYTES, _MOST_SELECTED)
        check_choice("family", self.family, ("auto", *FAMILIES))
        check_number("The number of inputs", X.shape[1], 1, MOST_INPUTS)
        rows = distinct_rows(Block(X, codes.astype(np.float64), weights))[0]
        rows, readout = rows._replace(targets=rows.targets[:, 0]), self.part("readout")
        link = readout.link if isinstance(readout, ClassifierReadout) else None
        is_open = self.n_terms == "auto" and self.degree != 0 and self.family != "joint"
        self._stages: Stages = ()
        if is_open and link != "identity":
            self._stages = shrunk_terms(
                rows, self.family, request.degree, transforms=self.transforms
            )
        if not self._stages:
            self._stages = (_selected_terms(rows, request, self.family),)
        elif link in ("logit", "auto") and readout.alpha == "auto":  # The prior is of log odds.
            readout.set_params(alpha=1.0)
        source = Source.of(rows.features, classes[rows.targets.astype(np.int64)], rows.weights)
        self.readout_ = fit_readout(readout, source.map(self._expanded, self.series_.n_outputs))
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

    def _expanded(self, rows: Floats) -> Floats:
        for stage in self._stages:
            assert isinstance(stage, ArrayStage)
            rows = stage.apply(rows)
        return rows


def _selected_terms(rows: Block, request: Request, family: str) -> PolynomialTerms:
    """The terms that best explain the classes' indicators, by least squares."""
    n_classes = int(rows.targets.max()) + 1
    indicators = np.eye(n_classes)[rows.targets.astype(np.int64)][:, int(n_classes == 2) :]
    options = Options(family, transforms=False, is_robust=False)
    chosen = fit_polynomial(rows._replace(targets=indicators), request, options)[0].polynomial
    terms = chosen.terms[1:]
    if request.n_terms == "auto" or len(terms) == 0:
        caps = highest_degrees(chosen.recurrences)
        terms = sets.distinct(terms, sets.term_set(caps, 1)[int(caps.any()) :])
    return PolynomialTerms(chosen.recurrences, terms, chosen.input_limits)
