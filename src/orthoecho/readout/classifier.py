"""A linear readout for class labels."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy.fft import dct
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight

from orthoecho.core.arrays import Data, Floats, Labels
from orthoecho.core.blocks import Source
from orthoecho.core.checks import check_choice, check_number, check_weights
from orthoecho.core.threads import serial_blas
from orthoecho.estimator.base import all_or_nothing
from orthoecho.estimator.targets import check_labels
from orthoecho.readout.base import Readout
from orthoecho.solvers.strategies import Task, fit_scores
from orthoecho.stages import Affine, Classes, Stages
from orthoecho.stages.base import start
from orthoecho.stages.classes import CLASS_LINKS, MOST_CLASSES, STRATEGIES
from orthoecho.store.findings.readouts import ClassifierReadoutFindings

_THRESHOLD_FOLDS = 5


class ClassifierReadout(ClassifierMixin, Readout[ClassifierReadoutFindings]):
    """Class probabilities from linear scores of the features.

    Parameters
    ----------
    strategy : {"multinomial", "ova", "ava", "hierarchical"}
        For three classes or more: one softmax; one versus all; all versus all; or each class
        against those after it. With the probit or identity link, "multinomial" shares out the
        odds of one-versus-all scores.
    link : {"logit", "probit", "identity", "auto"}
        "identity" is least squares, with its scores rescaled to [0, 1]: by far the fastest, but
        its probabilities only rank. "auto" is logit, but identity in a classifier of sequences.
    alpha : float or "auto"
        The ridge penalty on the deviance: 1 / C in scikit-learn's terms. "auto" maximises the
        Bayesian evidence or, for the identity link, uses generalised cross-validation.
    threshold : float or "auto"
        With two classes, the probability from which the second is predicted. "auto" maximises
        the cross-validated F1 of the rarer class.
    class_weight : "balanced" or dict, optional
    relabel : bool
        With the identity link, fit −n/n₀ and +n/n₁ instead of ±1, which favours a rare class.
    order : sequence of labels, optional
        Of the hierarchy. By default each step takes the class that is easiest to split off.

    Attributes
    ----------
    classes_ : ndarray
    coef_ : ndarray of shape (n_scores, n_features)
    intercept_ : ndarray of shape (n_scores,)
    threshold_ : float
    order_ : list of int
        The hierarchy, as positions in ``classes_``.

    References
    ----------
    MacKay (1992), "The evidence framework applied to classification networks", Neural Computation
    4, 720.

    Examples
    --------
    >>> X = [[0], [1], [2], [6], [7], [8]]
    >>> ClassifierReadout().fit(X, list("aaabbb")).predict([[1], [9]]).tolist()
    ['a', 'b']
    """

    schema = ClassifierReadoutFindings

    def __init__(
        self,
        strategy: str = "multinomial",
        link: str = "logit",
        alpha: float | str = "auto",
        *,
        threshold: float | str = 0.5,
        class_weight: Mapping[Any, float] | str | None = None,
        relabel: bool = False,
        order: Sequence[Any] | None = None,
    ) -> None:
        self.strategy = strategy
        self.link = link
        self.alpha = alpha
        self.threshold = threshold
        self.class_weight = class_weight
        self.relabel = relabel
        self.order = order

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to labelled rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        self
        """
        X = self._learn_inputs(X)
        source = Source.of(X, check_labels(y, len(X)), check_weights(sample_weight, len(X)))
        return self.fit_blocks(source)._note_spread(X)

    def fit_blocks(self, source: Source) -> Self:
        source = source.cached()
        labels, weights = source.targets_and_weights()
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self._check_settings(len(set(codes[weights > 0])))
        if self.class_weight is not None:
            by_class = compute_class_weight(
                self.class_weight, classes=self.classes_, y=labels, sample_weight=weights
            )
            weights = weights * np.nan_to_num(by_class, posinf=0)[codes]
        source, rotation = _fewest_features(source)
        alpha = None if isinstance(self.alpha, str) else float(self.alpha)
        self.strategy_, self.link_ = self.strategy, "logit" if self.link == "auto" else self.link
        task = Task(source, codes, weights, len(self.classes_), self.link_, alpha, self.relabel)
        slopes, intercepts, self.order_ = fit_scores(task, self.strategy, self._given_order())
        self._keep(slopes if rotation is None else rotation @ slopes, intercepts, intercepts.shape)
        self.threshold_ = (
            _best_threshold(task) if self.threshold == "auto" else float(self.threshold)
        )
        return self

    def predict_proba(self, X: Data) -> Floats:
        """Each class's probability.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``.
        """
        rows = self.encode(X)
        return start(self._numeric_stages()).apply(rows)

    def predict(self, X: Data) -> Labels:
        """The most probable class or, with two, the one on its side of the threshold.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.decide(self.predict_proba(X))

    def decide(self, chances: Floats) -> Labels:
        """Turn probabilities into labels, as ``predict`` does.

        Parameters
        ----------
        chances : ndarray of shape (n_rows, n_classes)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._classes().decide(chances)

    def _numeric_stages(self) -> Stages:
        return self._affine(), self._classes()

    def _findings(self) -> ClassifierReadoutFindings:
        return ClassifierReadoutFindings(self._spread)

    def _adopt(
        self, stages: Stages, findings: ClassifierReadoutFindings, parts: Sequence[object]
    ) -> None:
        affine, classes = stages
        assert isinstance(affine, Affine) and isinstance(classes, Classes)
        self._keep(affine.weights.T, affine.offsets, affine.offsets.shape)
        self.classes_, self.strategy_, self.link_ = classes.labels, classes.strategy, classes.link
        self.order_, self.threshold_ = list(classes.order), classes.threshold
        self._spread = findings.spread

    def _classes(self) -> Classes:
        return Classes(
            self.classes_, self.strategy_, self.link_, tuple(self.order_), self.threshold_
        )

    def _check_settings(self, n_weighted_classes: int) -> None:
        check_choice("strategy", self.strategy, STRATEGIES)
        check_choice("link", self.link, (*CLASS_LINKS, "auto"))
        check_number("alpha", self.alpha, 0, also=["auto"])
        check_number("threshold", self.threshold, 0, 1, also=["auto"])
        if n_weighted_classes < 2:
            raise ValueError("y holds one class only: give rows of at least two.")
        check_number("The number of classes", len(self.classes_), 2, MOST_CLASSES)
        if len(self.classes_) > 2 and self.threshold != 0.5:
            raise ValueError("A threshold needs two classes: with more, use class_weight.")

    def _given_order(self) -> list[int] | None:
        if self.order is None:
            return None
        classes = self.classes_.tolist()
        if len(self.order) != len(classes) or set(self.order) != set(classes):
            raise ValueError(f"order must name each class once: {classes}.")
        return [classes.index(label) for label in self.order]


def _fewest_features(source: Source) -> tuple[Source, Floats | None]:
    """With fewer rows than features, rotate into the rows' span, where the weights lie."""
    if source.n_rows >= source.n_features:
        return source, None
    X = source.gather().features
    spread = np.ptp(X, axis=0)
    if spread.max() > 1e4 * spread[spread > 0].min(initial=np.inf):
        return source, None  # Different units: see `column_scale`.
    with serial_blas():
        centred = X - X.mean(axis=0)
        squares, vectors = np.linalg.eigh(centred @ centred.T)
        if not (is_real := squares > 1e-12 * squares[-1]).any():
            return source, None
        # The cosine transform evens out the new columns, lest they seem to be in different units.
        rotation = centred.T @ dct(vectors[:, is_real] / np.sqrt(squares[is_real]), norm="ortho")
        return source.map(lambda rows: rows @ rotation, rotation.shape[1]).cached(), rotation


def _best_threshold(task: Task) -> float:
    from sklearn.metrics import precision_recall_curve  # These two are slow to import.
    from sklearn.model_selection import StratifiedKFold

    counts = np.bincount(task.codes)
    if counts.min() < 2:
        return 0.5
    chances = np.empty(len(task.codes))
    folds = StratifiedKFold(min(_THRESHOLD_FOLDS, counts.min()))
    for _, held_out in folds.split(task.codes, task.codes):
        weights = task.weights.copy()
        weights[held_out] = 0
        slopes, intercepts, order = fit_scores(task._replace(weights=weights), "ova", None)
        scores = np.vstack([block.features @ slopes + intercepts for block in task.source])
        chances[held_out] = Classes(np.arange(2), "ova", task.link, tuple(order), 0.5).apply(
            scores[held_out]
        )[:, 1]
    sign = 1 if counts[1] <= counts[0] else -1
    precision, recall, cuts = precision_recall_curve(task.codes == (sign == 1), sign * chances)
    best = int(np.argmax((precision * recall / (precision + recall).clip(1e-12))[:-1]))
    return float(sign * (cuts[best] + cuts[max(best - 1, 0)]) / 2)
