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
    """The simplest that no other beats by more than luck; and then what improves the mean."""
    problem, n_folds = finalists[0].problem, finalists[0].n_folds
    leader = min(finalists, key=Trial.score)
    margin, least = problem.margin(n_folds, _persistence(leader)), leader.score()
    first = next(one for one in finalists if math.log(one.score() / least) <= margin)
    method = first.recipe.method
    is_plain = method in ("smoothing", "linear", "sparse polynomial", "given")
    if is_plain and first.n_weights <= _READABLE * problem.n_outputs:
        best, price = least, margin  # It is worth keeping alone.
    else:
        first = min((one for one in finalists if one.recipe.method == method), key=Trial.score)
        # Runs that amplify their own errors are safer in company, even with no gain on the windows.
        is_chaotic = not (problem.n_inputs or is_plain)
        best, price = first.score(), -_COMPANY if is_chaotic else _COMPANY
    parts, total = [first], first.errors(n_folds)

    def score_with(trial: Trial) -> float:
        mean = (total + trial.errors(n_folds)) / (len(parts) + 1)
        return score(mean, is_simulation=problem.is_simulation)

    def gain(trial: Trial) -> float:
        return math.log(best / score_with(trial)) - (
            max(price, _COMPANY) if trial in parts else price
        )

    while problem.is_open and best > _CLOSE and len(parts) < _MOST_PARTS:
        if gain(trial := max(finalists, key=gain)) <= 0:
            break
        total, best = total + trial.errors(n_folds), min(best, score_with(trial))
        parts.append(trial)
    return {trial: parts.count(trial) / len(parts) for trial in parts}


def _persistence(trial: Trial) -> float:
    """For about how many steps its errors last. Those that do not grow are new at every step."""
    squares = np.square(trial.errors(trial.n_folds))
    later = (
        np.nanmean(squares[:, squares.shape[1] // 2 :])
        if np.isfinite(squares[:, -1]).any()
        else np.inf
    )
    return float(_STEPS_A_GROWTH * later / (squares[:, 0].mean() + 1e-300))
