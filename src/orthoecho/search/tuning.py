"""Tune a model's settings with Optuna."""

import math
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import optuna
from sklearn.base import BaseEstimator, clone, is_classifier

from orthoecho.core.arrays import Data, Seed, is_frame
from orthoecho.core.checks import check_number, draw_seed
from orthoecho.core.recordings import as_table, is_several
from orthoecho.estimator.encoding import plan_for_frames
from orthoecho.estimator.parts import full_name, seeded
from orthoecho.forecast.forecaster import Forecaster
from orthoecho.forecast.series_format import encoded, plan_outside_inputs, read_series
from orthoecho.models.reservoir_classifier import ReservoirClassifier
from orthoecho.search.progress import progress_bar
from orthoecho.search.spaces import Chooser, first_trials, suggest
from orthoecho.search.validation import validation_error

# (low, high), (low, high, "log") or a list of options.
type Range = Sequence[Any]

_DEFAULT_TRIALS = 60


def tune(
    model: BaseEstimator,
    X: Data,
    y: Data,
    *,
    trials: int | None = None,
    seconds: float | None = None,
    space: Mapping[str, Range] | None = None,
    sample_weight: Data = None,
    progress: bool = True,
    random_state: Seed = None,
) -> BaseEstimator:
    """Search for the settings with the least validation error, and return that model, refitted.

    The model as given is the first trial. A model of a series is validated only on rows later
    than those it was fitted to. Of several recordings, a ``ReservoirRegressor`` predicts the last
    ones from rest, and all their rows count.

    Parameters
    ----------
    model : estimator
        It is copied, not changed.
    X, y : as for the model's ``fit``
        For a ``Forecaster``, X is None or the outside inputs.
    trials, seconds : optional
        The search ends at whichever limit comes first; with neither, after 60 trials. A limit in
        trials alone gives the same result for the same seed.
    space : dict, optional
        Replaces the built-in space. It maps names such as ``"beta"`` to ``(low, high)``,
        ``(low, high, "log")`` or a list of options.
    sample_weight : array-like, optional
        For a ``ReservoirRegressor``.
    progress : bool
        Whether to show a bar, on a terminal.
    random_state : int, optional
        Seeds the search, and the model if it has no seed.

    Returns
    -------
    estimator
        A fitted copy. Its ``tuning_`` holds the best ``settings``, their ``error``, and the
        ``errors`` of all trials.
    """
    check_number("trials", trials, 1, 100_000, whole=True, also=[None])
    check_number("seconds", seconds, 0, above=True, also=[None])
    trials = trials or (100_000 if seconds else _DEFAULT_TRIALS)
    seed = draw_seed(random_state)
    model = seeded(model, seed)
    n_inputs = _count_inputs(model, X, y)
    has_memory = not isinstance(model, ReservoirClassifier) or is_several(X)
    started = time.monotonic()

    def error_of(settings: dict[str, Any]) -> float:
        return validation_error(clone(model).set_params(**settings), X, y, seed, sample_weight)

    def share_done() -> float:
        return max(len(errors) / trials, (time.monotonic() - started) / (seconds or math.inf))

    errors = [error_of({})]  # Bad data or settings fail here, with their own message.
    best: dict[str, Any] = {}
    with _quietly(), progress_bar(progress) as bar:
        task = bar.add_task("Tuning", total=1.0)
        sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True)
        study = optuna.create_study(sampler=sampler)
        for start in first_trials() if space is None else []:
            study.enqueue_trial(start)
        while (done := share_done()) < 1:
            bar.update(task, completed=done, description=f"Tuning, best error {min(errors):.3g}")
            choose = Chooser(study.ask(), n_inputs, has_memory)
            settings = _settings(model, space, choose)
            try:
                error = error_of(settings)
            except ValueError:  # Such as states that diverge.
                error = math.inf
            error = math.inf if math.isnan(error) else error
            study.tell(choose.trial, error)
            best = settings if error < min(errors) else best
            errors.append(error)
    tuned = clone(model).set_params(**best)
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    tuned.fit(X=X, y=y, **weights)
    tuned.tuning_ = {"settings": best, "error": min(errors), "errors": np.array(errors)}
    return tuned


def _count_inputs(model: BaseEstimator, X: Data, y: Data) -> int:
    if isinstance(model, Forecaster):
        with _quietly():
            inputs = encoded(plan_outside_inputs(X), X, fills_gaps=True)
        return read_series(y, inputs, [])[1][0].shape[1]
    tables = X if is_several(X, y=None if is_classifier(model) else y) else [X]
    if not all(map(is_frame, tables)):
        return np.shape(as_table(tables[0]))[-1]
    with _quietly():  # The fits say what they make of the columns.
        return plan_for_frames(tables, in_time_order=False).n_outputs


def _settings(
    model: BaseEstimator, space: Mapping[str, Range] | None, choose: Chooser
) -> dict[str, Any]:
    if space is None:
        return suggest(model, choose)
    return {
        full_name(model, name): choose.number(name, *given[:2], log=given[2:] == ("log",))
        if isinstance(given, tuple)
        else choose.one_of(name, list(given))
        for name, given in space.items()
    }


@contextmanager
def _quietly() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        optuna.logging.set_verbosity(level)
