"""Share the forecast among a search's finalists, by greedy selection (Caruana and others, 2004)."""

import math

import numpy as np

from orthoecho.forecast.backtests import score
from orthoecho.forecast.trials import Trial

_MOST_PARTS, _COMPANY = 6, 0.01
# A mean of runs is no run of the system, so a model that follows it this closely is left alone.
_CLOSE = 0.003
_STEPS_A_GROWTH = 6
# The most weights of an equation that a person would read.
_READABLE = 24


def shares_of(finalists: list[Trial]) -> dict[Trial, float]:
    """The best average; or a model that can be read, if that is worse by no more than luck."""
    leader = min(finalists, key=Trial.score)
    margin = leader.problem.margin(leader.n_folds, _persistence(leader))
    simplest = next(one for one in finalists if math.log(one.score() / leader.score()) <= margin)
    first = min(
        (t for t in finalists if t.recipe.method == simplest.recipe.method), key=Trial.score
    )
    parts, least = _average(first, finalists)
    if _is_readable(simplest) and math.log(simplest.score() / min(least, leader.score())) <= margin:
        return {simplest: 1.0}
    return {trial: parts.count(trial) / len(parts) for trial in parts}


def _average(first: Trial, finalists: list[Trial]) -> tuple[list[Trial], float]:
    """Its equal parts, some of which may repeat, and the least score on the way."""
    problem, n_folds = first.problem, first.n_folds
    parts, total, least = [first], first.errors(n_folds), first.score()
    # Runs that no input holds on course are safer in company, even where it shows no gain.
    price = _COMPANY if problem.n_inputs else -_COMPANY

    def score_with(trial: Trial) -> float:
        mean = (total + trial.errors(n_folds)) / (len(parts) + 1)
        return score(mean, is_simulation=problem.is_simulation)

    def gain(trial: Trial) -> float:
        return math.log(least / score_with(trial)) - (_COMPANY if trial in parts else price)

    while problem.is_open and least > _CLOSE and len(parts) < _MOST_PARTS:
        if gain(trial := max(finalists, key=gain)) <= 0:
            break
        total, least = total + trial.errors(n_folds), min(least, score_with(trial))
        parts.append(trial)
    return parts, least


def _is_readable(trial: Trial) -> bool:
    is_plain = trial.recipe.method in ("smoothing", "linear", "sparse polynomial", "given")
    return is_plain and trial.n_weights <= _READABLE * trial.problem.n_outputs


def _persistence(trial: Trial) -> float:
    """For about how many steps its errors last. Those that do not grow are new at every step."""
    squares = np.square(trial.errors(trial.n_folds))
    later = (
        np.nanmean(squares[:, squares.shape[1] // 2 :])
        if np.isfinite(squares[:, -1]).any()
        else np.inf
    )
    return float(_STEPS_A_GROWTH * later / (squares[:, 0].mean() + 1e-300))
