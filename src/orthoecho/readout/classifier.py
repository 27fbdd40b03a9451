"""A linear readout for class labels."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.fft import dct
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.blocks import Source
from orthoecho.core.checks import (
    all_or_nothing,
    check_choice,
    check_inputs,
    check_labels,
    check_number,
    check_weights,
)
from orthoecho.core.threads import serial_blas
from orthoecho.solvers.strategies import CLASS_LINKS, STRATEGIES, Task, fit_scores, probabilities

MOST_CLASSES = 200
_THRESHOLD_FOLDS = 5


class ClassifierReadout(ClassifierMixin, BaseEstimator):
    """Class probabilities from linear scores of the features.

    Parameters
    ----------
    strategy : {"multinomial", "ova", "ava", "hierarchical"}
        For three classes or more: one softmax; one versus all; all versus all; or each class
        against those after it. With the probit or identity link, "multinomial" shares out the
        odds of one-versus-all scores.
    link : {"logit", "probit", "identity"}
        "identity" is least squares, with its scores rescaled to [0, 1]: by far the fastest, but
        its probabilities only rank.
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

    Examples
    --------
    >>> X = [[0], [1], [2], [6], [7], [8]]
    >>> ClassifierReadout().fit(X, list("aaabbb")).predict([[1], [9]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        strategy: str = "multinomial",
        link: str = "logit",
        alpha: float | str = "auto",
        *,
        threshold: float | str = 0.5,
        class_weight: Any = None,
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
        """Fit to X, of shape (n_rows, n_features), and a label for each row."""
        X = check_inputs(self, X, reset=True)
        return self.fit_blocks(
            Source.of(X, check_labels(y, len(X)), check_weights(sample_weight, len(X)))
        )

    def fit_blocks(self, source: Source) -> Self:
        """Fit to checked blocks of rows, whose targets are labels."""
        self.n_features_in_, source = source.n_features, source.cached()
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
        task = Task(source, codes, weights, len(self.classes_), self.link, alpha, self.relabel)
        slopes, self.intercept_, self.order_ = fit_scores(task, self.strategy, self._given_order())
        self.coef_ = (slopes if rotation is None else rotation @ slopes).T.copy()
        self.strategy_, self.link_ = self.strategy, self.link
        self.threshold_ = (
            _best_threshold(task) if self.threshold == "auto" else float(self.threshold)
        )
        return self

    def predict_proba(self, X: Data) -> Floats:
        """Each class's probability, in the order of ``classes_``."""
        check_is_fitted(self)
        scores = check_inputs(self, X, reset=False) @ self.coef_.T + self.intercept_
        return probabilities(scores, self.strategy_, self.link_, self.order_)

    def predict(self, X: Data) -> Any:
        """The most probable class or, with two, the one on its side of the threshold."""
        return self.decide(self.predict_proba(X))

    def decide(self, chances: Floats) -> Any:
        """Turn probabilities into labels."""
        if len(self.classes_) == 2:
            return self.classes_[(chances[:, 1] > self.threshold_).astype(np.int64)]
        return self.classes_[chances.argmax(axis=1)]

    def _check_settings(self, n_weighted_classes: int) -> None:
        check_choice("strategy", self.strategy, STRATEGIES)
        check_choice("link", self.link, CLASS_LINKS)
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
        chances[held_out] = probabilities(scores[held_out], "ova", task.link, order)[:, 1]
    sign = 1 if counts[1] <= counts[0] else -1
    precision, recall, cuts = precision_recall_curve(task.codes == (sign == 1), sign * chances)
    best = int(np.argmax((precision * recall / (precision + recall).clip(1e-12))[:-1]))
    return float(sign * (cuts[best] + cuts[max(best - 1, 0)]) / 2)
