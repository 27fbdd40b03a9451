"""What each kind of model is to learn, and how it does on the items that are held out."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from orthoecho.core.arrays import Data, Floats, Integers
from orthoecho.core.recordings import as_table, is_several, joined, one_for_each
from orthoecho.estimator.targets import check_labels, check_targets
from orthoecho.models.reservoir_classifier import ReservoirClassifier
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.search.training.examples import Examples, latest, some_of_each, standardised
from orthoecho.search.validation import label_losses
from orthoecho.stages.base import PREDICTION_NOISE, start

type Model = ReservoirRegressor | ReservoirClassifier


@dataclass(frozen=True)
class Series:
    """Recordings with a target for each row. The last rows are held out."""

    examples: Examples
    targets: Floats  # As they were given.

    def held_out_losses(self, model: Model) -> Floats:
        """Each held-out row's squared error, under the model's own fit to the others."""
        assert isinstance(model, ReservoirRegressor)
        examples, cuts = self.examples, self.examples.edges[1:-1]
        columns = examples.rows, self.targets, examples.weights * ~examples.is_held
        recordings, targets, weights = (np.split(values, cuts) for values in columns)
        fitted = clone(model).fit(recordings, targets, weights)
        stages = fitted.expansion_stages() + fitted.readout_stages()
        predicted = np.concatenate(
            [start(stages, PREDICTION_NOISE).apply(one) for one in recordings]
        )
        truth = self.targets.reshape(predicted.shape)
        variances = truth[examples.weights > 0].var(axis=0)
        errors = np.square(predicted - truth)[examples.is_held]
        return (errors / np.where(variances > 0, variances, np.inf)).mean(axis=1)


@dataclass(frozen=True)
class Labelled:
    """Rows or sequences with a class each. Some of each class are held out."""

    examples: Examples
    codes: Integers

    def held_out_losses(self, model: Model) -> Floats:
        """Each held-out item's loss, under the model's own fit to the others."""
        assert isinstance(model, ReservoirClassifier)
        examples = self.examples
        seen, held = np.flatnonzero(~examples.is_held), np.flatnonzero(examples.is_held)
        fitted = clone(model).fit(self._items(seen), self.codes[seen], examples.weights[seen])
        chances = fitted.predict_proba(self._items(held))
        return label_losses(chances, fitted.classes_ == self.codes[held, None])

    def _items(self, places: Integers) -> Data:
        rows, edges = self.examples.rows, self.examples.edges
        if self.examples.n_stretches is None:
            return rows[places]
        return [rows[edges[place] : edges[place + 1]] for place in places]


def lesson_for(
    fitted: Model, X: Data, y: Data, sample_weight: Data, rng: np.random.Generator
) -> Series | Labelled:
    """From the data to which the model was fitted, and which it has therefore checked."""
    is_series = isinstance(fitted, ReservoirRegressor)
    count = len(X) if is_several(X, y=y if is_series else None) else None
    with warnings.catch_warnings(action="ignore"):  # The fit has said what it fills in.
        tables = [fitted.encode(as_table(one)) for one in X] if count else [fitted.encode(X)]
    rows, edges = np.ascontiguousarray(joined(tables)), np.cumsum([0, *map(len, tables)])
    if isinstance(fitted, ReservoirClassifier):
        codes = np.unique(check_labels(y, count or len(rows)), return_inverse=True)[1]
        weights = _weights(sample_weight, len(codes))
        is_held = some_of_each(np.where(weights > 0, codes, -1), rng) & (weights > 0)
        # Of two indicators, one tells all.
        targets = standardised(np.eye(codes.max() + 1)[codes][:, int(codes.max() == 1) :], weights)
        n_stretches = fitted.n_stretches if count else None
        return Labelled(Examples(rows, edges, targets, weights, is_held, n_stretches), codes)
    each, washout = [*map(len, tables)], fitted.washout_
    given = zip(one_for_each("y", y, count), each, strict=True)
    targets = joined([check_targets(own, n_rows, unused_rows=washout) for own, n_rows in given])
    weights = joined(
        [*map(_weights, one_for_each("sample_weight", sample_weight, count), each, strict=True)]
    )
    weights *= np.arange(len(rows)) - edges[:-1].repeat(each) >= washout
    examples = Examples(rows, edges, standardised(targets, weights), weights, latest(weights))
    return Series(examples, np.nan_to_num(targets))


def _weights(given: Data, count: int) -> Floats:
    return np.ones(count) * (1.0 if given is None else np.ravel(given).astype(np.float64))
