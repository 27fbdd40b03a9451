"""What a quick linear fit can tell of a problem before the search begins."""

import warnings
from dataclasses import replace

import numpy as np
from scipy.signal import correlate
from sklearn.base import clone

from orthoecho.forecast.one_step import fit_linear
from orthoecho.forecast.problem import Problem
from orthoecho.forecast.trials import Trial
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.polynomial.fitting.outliers import OutlierWarning
from orthoecho.store.findings.forecasters import Recipe

_LAGS = 4
# A simulation with this score has run away, and the length of the runs that judge its system.
_RUNAWAY, _SHORT_RUN = 100.0, 5
# A residual of so many times the median size is worth a closer look.
_WILD = 20.0
_NAMED = 5


def screened(problem: Problem) -> Problem:
    """Without wild values if the model is robust, and judged by short runs if it is unstable."""
    if isinstance(problem.model, PolynomialRegressor) and problem.model.robust:
        problem = _without_wild_values(problem)
    recipe = Recipe("linear", min(_LAGS, problem.most_lag))
    if not (problem.is_simulation and Trial(problem, recipe, None).score(1) > _RUNAWAY):
        return problem
    warnings.warn(
        "The system seems unstable without its feedback, so its models were judged, and their "
        f"errors taken, on runs of {_SHORT_RUN} steps. A whole simulation will run away.",
        stacklevel=5,
    )
    return replace(problem, horizon=_SHORT_RUN)


def dead_time(problem: Problem) -> int:
    """The lag at which some input's changes go most closely with some output's."""
    changes = np.diff(max(problem.recordings, key=len), axis=0)
    changes = (changes - changes.mean(axis=0)) / np.maximum(changes.std(axis=0), 1e-300)
    outputs, inputs = np.split(changes.T, [problem.n_outputs])
    lags = slice(len(changes) - 1, len(changes) + problem.most_lag)
    sizes = [np.abs(correlate(y, u, method="fft")[lags]) for y in outputs for u in inputs]
    return int(np.max(sizes, axis=0).argmax())


def _without_wild_values(problem: Problem) -> Problem:
    """A wild value spoils several rows of lags, so it is replaced and not set aside."""
    count, lags = problem.n_outputs, problem.lags(problem.n_outputs, min(_LAGS, problem.most_lag))
    X = np.concatenate([lags.rows(series) for series in problem.recordings])
    y = np.concatenate([series[lags.max_lag :, :count] for series in problem.recordings])
    sizes = np.abs(fit_linear(X, y)[0].apply(X) - y) / problem.deviation
    if not np.any(sizes > np.maximum(_WILD * np.median(sizes, axis=0), 1.0)):
        return problem
    with warnings.catch_warnings(action="ignore", category=OutlierWarning):
        judge = clone(problem.model).fit(X, y)
    assert isinstance(judge, PolynomialRegressor)
    aside = judge.outliers_
    if not len(firsts := aside[np.diff(aside, prepend=-lags.max_lag - 1) > lags.max_lag]):
        return problem
    ends = np.cumsum([len(series) for series in problem.recordings])
    rows = np.concatenate(
        [
            np.arange(end - len(one) + lags.max_lag, end)
            for one, end in zip(problem.recordings, ends, strict=True)
        ]
    )[firsts]
    cleaned = np.concatenate(problem.recordings)
    cleaned[rows, :count] = judge.predict(X[firsts])
    named = ", ".join(map(str, rows[:_NAMED])) + ", …" * (len(rows) > _NAMED)
    warnings.warn(
        f"Replaced {len(rows)} wild value(s), at row {named}, by what the others predict. To keep "
        "them, set robust=False.",
        OutlierWarning,
        stacklevel=6,
    )
    return replace(problem, recordings=np.split(cleaned, ends[:-1]))
