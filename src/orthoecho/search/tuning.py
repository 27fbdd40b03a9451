"""Tune a model's settings with Optuna."""

import math
import sys
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice, takewhile
from typing import Any

import numpy as np
import optuna
from sklearn.base import BaseEstimator, clone, is_classifier

from orthoecho.core.arrays import Data, Floats, Seed, is_frame
from orthoecho.core.checks import check_number, draw_seed
from orthoecho.core.progress import progress_bar
from orthoecho.core.recordings import as_table, is_several
from orthoecho.estimator.encoding import plan_for_frames
from orthoecho.estimator.parts import Composite, full_name, seeded
from orthoecho.forecast.candidates import ReservoirCandidate
from orthoecho.forecast.forecaster import Forecaster
from orthoecho.forecast.series_format import encoded, plan_outside_inputs, read_series
from orthoecho.models.reservoir_classifier import ReservoirClassifier
from orthoecho.search.grid import Settings
from orthoecho.search.spaces import Chooser, first_trials, suggest
from orthoecho.search.validation import Sample, is_better, quick_error, window_errors

# (low, high), (low, high, "log") or a list of options.
type Range = Sequence[Any]

_DEFAULT_TRIALS, _N_WINDOWS = 60, 4
# In standard errors, a gain that counts.
_DOUBT = 0.5
# Smaller errors are all alike.
_EXACT = 1e-20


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
    ones from rest, and all their rows count. A trial that leads is then fitted afresh for each of
    four windows. Unless it beats the model as given there too, it counts as no better than that.

    A delay reservoir whose θ, delay or integration is not the default, such as a ``Setup``'s twin,
    keeps them, and gets no delayed inputs.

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
        Whether to show a bar on a terminal, and to say on standard error what was changed.
    random_state : int, optional
        Seeds the search, and the model if it has no seed.

    Returns
    -------
    estimator
        A fitted copy. Its ``tuning_`` holds the ``settings`` that were changed, their ``error``,
        and the ``errors`` of all trials.
    """
    check_number("trials", trials, 1, 100_000, whole=True, also=[None])
    check_number("seconds", seconds, 0, above=True, also=[None])
    trials = trials or (100_000 if seconds else _DEFAULT_TRIALS)
    seed = draw_seed(random_state)
    whole = seeded(model, seed)
    model = _reservoir_alone(whole, seed)
    n_inputs = _count_inputs(model, X, y)
    has_memory = not isinstance(model, ReservoirClassifier) or is_several(X)
    started, data = time.monotonic(), Sample(X, y, sample_weight)

    def share_done() -> float:
        return max(len(errors) / trials, (time.monotonic() - started) / (seconds or math.inf))

    errors = [quick_error(model, data, seed)]  # Bad data or settings fail here, and say why.
    best: Settings = {}
    with _quietly(), progress_bar(progress) as bar:
        task, judge = bar.add_task("Tuning", total=1.0), _Judge(model, data, seed)
        sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True)
        study = optuna.create_study(sampler=sampler)
        for start in first_trials() if space is None else []:
            study.enqueue_trial(start)
        while (done := share_done()) < 1:
            bar.update(task, completed=done, description=f"Tuning, best error {min(errors):.3g}")
            choose = Chooser(study.ask(), n_inputs, has_memory)
            settings = _settings(model, space, choose)
            candidate = clone(model).set_params(**settings)
            try:
                error = quick_error(candidate, data, seed)
            except ValueError:  # Such as states that diverge.
                error = math.inf
            error = math.inf if math.isnan(error) else error
            study.tell(choose.trial, error)
            if error < min(errors):
                best, error = (settings, error) if judge.accepts(candidate) else (best, errors[0])
            errors.append(error)
    given = {name: _value(model, name) for name in best}
    best = {name: value for name, value in best.items() if repr(value) != repr(given[name])}
    if progress:
        changes = ", ".join(_changes(given, best)) or "nothing: no trial beat the model as given"
        print(f"Tuning changed {changes}.", file=sys.stderr)
    tuned = clone(whole).set_params(**best)
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    tuned.fit(X=X, y=y, **weights)
    error = min(errors) if model is whole else tuned.backtest_score_
    tuned.tuning_ = {"settings": best, "error": error, "errors": np.array(errors)}
    return tuned


def _reservoir_alone(model: BaseEstimator, seed: int) -> BaseEstimator:
    """In a forecaster's open search, settings change only the delay reservoir that competes."""
    if isinstance(model, Forecaster) and isinstance(
        part := model.part("model"), ReservoirCandidate
    ):
        return clone(model).set_params(model=part.regressor(seed))
    return model


class _Judge:
    """The best of many trials has had luck, so it must win again on several windows."""

    def __init__(self, model: BaseEstimator, data: Sample, seed: int) -> None:
        self._data, self._seed = data, (seed + 1) % 2**32
        self._given = self._best = self._errors(model)

    def accepts(self, model: BaseEstimator) -> bool:
        """Whether it is better than the model as given, and than the last that was accepted."""
        errors = self._errors(model)[: len(self._given)]
        if len(errors) < len(self._given) or errors.mean() >= self._best.mean():
            return False
        if not is_better(np.log(errors + _EXACT), np.log(self._given + _EXACT), _DOUBT):
            return False
        self._best = errors
        return True

    def _errors(self, model: BaseEstimator) -> Floats:
        errors: list[float] = []
        with suppress(ValueError):  # The rows have run out, or the states diverge.
            for error in islice(window_errors(model, self._data, self._seed), _N_WINDOWS):
                errors.append(error)
        return np.array([*takewhile(math.isfinite, errors)])


def _value(model: BaseEstimator, name: str) -> object:
    *parts, last = name.split("__")
    for part in parts:
        model = model.part(part) if isinstance(model, Composite) else model.get_params()[part]
    return model.get_params(deep=False)[last]


def _changes(given: Settings, best: Settings) -> Iterator[str]:
    def shown(value: object) -> str:
        return f"{value:.3g}" if isinstance(value, float) else repr(value)

    for full, value in best.items():
        name = full.rpartition("__")[2]
        if name == "layers":
            for index, (old, new) in enumerate(zip(given[full], value, strict=False), 1):
                within = _changes(old.get_params(deep=False), new.get_params(deep=False))
                yield from (f"layer {index}'s {change}" for change in within)
        elif repr(value) != repr(given[full]):
            yield f"{name} from {shown(given[full])} to {shown(value)}"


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
