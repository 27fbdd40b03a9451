"""Share the forecast among a search's finalists, by greedy selection (Caruana and others, 2004)."""

import math

from orthoecho.forecast.backtests import score
from orthoecho.forecast.trials import Trial

_MOST_PARTS, _COMPANY = 6, 0.01
# A mean of runs is no run of the system, so a model that follows it this closely is left alone.
_CLOSE = 0.003
_READABLE = "smoothing", "linear", "sparse polynomial"


def shares_of(finalists: list[Trial]) -> dict[Trial, float]:
    """The simplest that no other beats by more than luck; and then what improves the mean."""
    problem, n_folds = finalists[0].problem, finalists[0].n_folds
    margin, least = problem.margin(n_folds), min(map(Trial.score, finalists))
    parts = [next(one for one in finalists if math.log(one.score() / least) <= margin)]
    total, best = parts[0].errors(n_folds), parts[0].score()
    # Runs that amplify their own errors are safer in company, even where the windows show no gain.
    is_chaotic = not problem.n_inputs and parts[0].recipe.method not in _READABLE
    price = -_COMPANY if is_chaotic else margin / 2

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
